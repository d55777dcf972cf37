"""The solver's error does not depend on the law of the matrix entries."""

from dataclasses import replace
from functools import partial

import numpy as np

from ampverify.gate.checks.check import Check, CheckContext, combine_results
from ampverify.isolation.worker_pool import MalformedResultError, TargetRaisedError
from ampverify.models.experiment import SolverExperiment
from ampverify.stats.confirmation import ReplicateCache
from ampverify.stats.results import CheckResult, combine_verdicts
from ampverify.stats.staged import Band

_LAWS = ("rademacher", "skewed")
_STEP_COUNT = 3  # the errors of later steps vary too much
# The margins of the log error ratio were measured on the zoo, at this many real coordinates.
_ALLOWED, _DETECTABLE, _REFERENCE_DIMENSION = 0.1, 0.35, 800
# The fewest replicates with which a sign test reaches half the miss probability. They rule out only
# a large ratio, so they decide only if their median is as small as that of a correct solver.
_INITIAL_COUNT, _INITIAL_DETECTABLE, _MAX_INITIAL_MEDIAN = 11, 1.0, 0.25


def _sample_log_error_ratios(
    experiment: SolverExperiment, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Return one ratio to the Gaussian error per law, for the same signal and noise."""
    signal, seed = experiment.model.sample_signal(n, rng), rng.integers(2**63)
    trajectories = [
        experiment.sample_trajectory(n, np.random.default_rng(seed), law, signal)
        for law in ("gaussian", *_LAWS)
    ]
    with np.errstate(all="ignore"):
        errors = [experiment.model.compute_errors(each)[:_STEP_COUNT] for each in trajectories]
        log_errors = np.log(errors).mean(axis=1)
        return log_errors[1:] - log_errors[0]


def _test_laws(context: CheckContext, step_count: int) -> CheckResult:
    experiment = replace(context.experiment, step_count=step_count)
    sample_ratios = partial(_sample_log_error_ratios, experiment)
    replicates = ReplicateCache(sample_ratios, context.runner, context.stream.child("laws"))
    dimension = context.small_sizes.screening * experiment.model.component_count
    scale = max(1, _REFERENCE_DIMENSION / dimension)
    names = [f"log of the error with {law} over Gaussian entries" for law in _LAWS]
    budget = replace(context.test.budget, miss=context.test.budget.miss / 2)

    ratios = np.array(replicates.get_replicates(_INITIAL_COUNT, context.small_sizes.screening))
    results = [
        Band(name, _ALLOWED * scale, _INITIAL_DETECTABLE * scale).classify_median(
            column, false_alarm=0, miss=budget.miss
        )
        for name, column in zip(names, ratios.T, strict=True)
    ]
    is_typical = np.abs(np.median(ratios, axis=0)).max() < _MAX_INITIAL_MEDIAN * scale
    if not (is_typical and combine_verdicts(results) == "pass"):
        bands = [Band(name, _ALLOWED * scale, _DETECTABLE * scale) for name in names]
        test = replace(context.test, budget=budget)
        results = test.run(replicates, context.small_sizes, np.asarray, bands)
    return combine_results(CHECK.id, results)


def check_universality(context: CheckContext) -> CheckResult:
    """Request only the steps that are read, unless the solver refuses so short a run."""
    try:
        return _test_laws(context, min(_STEP_COUNT, context.experiment.step_count))
    except TargetRaisedError, MalformedResultError:
        return _test_laws(context, context.experiment.step_count)


CHECK = Check("laws", check_universality)

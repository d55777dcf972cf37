"""On the same problems, the last error is no worse than Bayes-optimal AMP's or another solver's."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ampverify.errors import InputError, TargetError
from ampverify.gate.checks.check import Check, CheckContext
from ampverify.gate.settings import BAYES_REFERENCE
from ampverify.isolation.worker_pool import MalformedResultError
from ampverify.models.experiment import SolverExperiment, run_solver
from ampverify.models.problem import Problem, Trajectory
from ampverify.stats.confirmation import ReplicateCache
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band

# Both errors are raised by this fraction of the signal's energy (-60 dB). The ratio of two smaller
# errors shows rounding, clipping and stopping rules, and not the quality of the estimates.
_ERROR_FLOOR = 1e-6
_DETECTABLE_FACTOR = 2  # a pass rules out this multiple of the margin


def _compute_bayes_error(experiment: SolverExperiment, problem: Problem) -> float | None:
    with np.errstate(all="ignore"):
        estimate = experiment.model.compute_bayes_estimate(problem, experiment.step_count)
        if estimate is None:
            return None
        history = np.array([np.zeros_like(estimate), estimate]).reshape(2, -1)
        return experiment.model.compute_errors(Trajectory(problem, history))[-1]


def _compute_reference_error(
    experiment: SolverExperiment, is_bayes: bool, problem: Problem
) -> float:
    if is_bayes:
        if (error := _compute_bayes_error(experiment, problem)) is None:
            raise InputError(
                f"reference={BAYES_REFERENCE!r} is unknown for this problem, whose y is not "
                "A signal + weak noise; give the TARGET of another solver"
            )
        return error
    model = experiment.model
    try:
        trajectory = run_solver(experiment.pool, model, problem, experiment.step_count, "reference")
    except MalformedResultError as malformed:  # it must not fail the solver
        raise TargetError(f"the result of the reference is invalid: {malformed}") from None
    with np.errstate(all="ignore"):
        return model.compute_errors(trajectory)[-1]


def _sample_errors(
    experiment: SolverExperiment, is_bayes: bool, n: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the last error of the solver and of the reference, on one problem."""
    trajectory = experiment.sample_trajectory(n, rng)
    with np.errstate(all="ignore"):  # a diverging solver overflows
        error = experiment.model.compute_errors(trajectory)[-1]
    return error, _compute_reference_error(experiment, is_bayes, trajectory.problem)


def _compute_ratio(errors: tuple[float, float]) -> float:
    actual, expected = errors
    return (actual + _ERROR_FLOOR) / (expected + _ERROR_FLOOR)


def describe_bayes_ratio(context: CheckContext) -> str | None:
    """Return a note that compares the solver with Bayes-optimal AMP, if the prior is known."""
    experiment, example = context.experiment, context.get_example()
    prior = experiment.model.describe_prior(example.problem)
    if context.reference == BAYES_REFERENCE or prior is None or not prior.is_exact:
        return None
    expected = _compute_bayes_error(experiment, example.problem)
    with np.errstate(all="ignore"):
        actual = experiment.model.compute_errors(example)[-1]
        ratio = math.nan if expected is None else _compute_ratio((actual, expected))
    if not math.isfinite(ratio):
        return None
    return f"on one problem it is {ratio:.3g} times the error of Bayes-optimal AMP"


def check_reference(context: CheckContext) -> CheckResult:
    if context.get_example().problem.signal is None:
        raise InputError("reference needs a problem with the key 'signal'")
    is_bayes, margin = context.reference == BAYES_REFERENCE, context.reference_margin
    sample_errors = partial(_sample_errors, context.experiment, is_bayes)
    replicates = ReplicateCache(sample_errors, context.runner, context.stream.child("reference"))
    band = Band(CHECK.id, margin, _DETECTABLE_FACTOR * margin, centre=1, upper_only=True)
    [result] = context.test.run(
        replicates, context.sizes, lambda errors: [_compute_ratio(errors)], [band]
    )
    actual, expected = np.median(replicates.results[max(replicates.results)], axis=0)
    name = "Bayes-optimal AMP's" if is_bayes else "the reference's"
    conclusions = {
        "pass": f"a ratio of {1 + band.detectable:.3g} or more is ruled out",
        "fail": f"the limit is {1 + band.allowed:.3g}",
        "inconclusive": f"too noisy to rule out a ratio of {1 + band.detectable:.3g}",
    }
    summary = (
        f"the error after {context.experiment.step_count} steps is {result.estimate:.3g} times "
        f"{name} on the same problems ({actual:.3g} against {expected:.3g}); "
        f"{conclusions[result.verdict]}"
    )
    if max(actual, expected) < _ERROR_FLOOR:
        summary += f"; errors below {_ERROR_FLOOR:g} count as equal"
    return replace(result, summary=summary)


CHECK = Check("reference", check_reference, required_role="reference")

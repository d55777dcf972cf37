"""At the model's stress levels, the solver raises no exception and every estimate is finite."""

from dataclasses import replace
from functools import partial

import attrs
import numpy as np

from ampverify.gate.checks.check import Check, CheckContext
from ampverify.isolation.worker_pool import MalformedResultError, TargetRaisedError
from ampverify.models.experiment import SolverExperiment
from ampverify.stats.results import CheckResult

_RUNS_PER_LEVEL = 2
_STEP_COUNT = 25  # at low noise a solver needs many steps before its variances become small
_STREAM = "extremes"  # this label determines the seeds


def _run_solver(experiment: SolverExperiment, n: int, rng: np.random.Generator) -> None:
    experiment.sample_trajectory(n, rng, "rademacher")


def _choose_step_count(context: CheckContext) -> int:
    """Return `_STEP_COUNT` or more, unless the solver has a shorter schedule."""
    experiment = context.experiment
    if experiment.step_count < _STEP_COUNT:
        rng = context.stream.child(_STREAM).create_generator()
        try:
            _run_solver(
                replace(experiment, step_count=_STEP_COUNT), context.small_sizes.screening, rng
            )
        except TargetRaisedError, MalformedResultError:
            return experiment.step_count
    return max(experiment.step_count, _STEP_COUNT)


def check_extreme_snr(context: CheckContext) -> CheckResult:
    """An estimate that is not finite raises `NonFiniteEstimateError`."""
    model, step_count = context.experiment.model, _choose_step_count(context)
    levels, n = model.list_stress_levels(), context.small_sizes.screening
    values: dict[str, list[str]] = {}
    for level in levels:
        change = {level.setting: level.value}
        experiment = replace(
            context.experiment, model=attrs.evolve(model, **change), step_count=step_count
        )
        stream = context.stream.child(_STREAM, change | {"iterations": step_count})
        try:
            context.runner.map(partial(_run_solver, experiment, n), stream, range(_RUNS_PER_LEVEL))
        except TargetRaisedError as error:
            summary = f"at {level.setting}={level.value:g} and n={n} it raised {error.description}"
            return CheckResult(CHECK.id, "fail", summary)
        values.setdefault(level.setting, []).append(f"{level.value:g}")
    listed = " and ".join(f"{name}={', '.join(texts)}" for name, texts in values.items())
    summary = f"finite for {step_count} steps at {listed}"
    return CheckResult(CHECK.id, "pass", summary, replicates=_RUNS_PER_LEVEL * len(levels))


CHECK = Check(
    "extreme-snr",
    check_extreme_snr,
    is_statistical=False,
    applies_to=lambda model: bool(model.list_stress_levels()),
)

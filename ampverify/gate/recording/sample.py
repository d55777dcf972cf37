"""The main sample under record and replay, and the choice between it and the inferred sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ampverify.gate.checks.check import CheckContext
from ampverify.gate.diagnosis import Diagnosis
from ampverify.gate.recording.decision import (
    SCREENING_COUNTS,
    ConfirmationRequest,
    RunSource,
    decide,
)
from ampverify.gate.recording.runs import MeasuredRun, measure_run
from ampverify.gate.recording.summary import summarize_decision
from ampverify.models.experiment import SolverExperiment
from ampverify.stats.confirmation import ReplicateCache
from ampverify.stats.results import CheckResult
from ampverify.worker.recording import request
from ampverify.worker.recording.measurement import Plan

_MAX_ERROR = 0.95  # an estimate of zero has error 1
_NOISE_STEP_COUNT = 3
_ESTIMATES_ONLY = "judged from its estimates alone"
# What the verdict adds when record and replay does not apply.
_OBSTACLE_NOTES = {
    request.NO_PRODUCTS: (
        f"{_ESTIMATES_ONLY}, since no product with A was seen; for a sharper verdict, multiply by "
        "the A that is passed in, as a dense array, with NumPy's @, dot or einsum"
    ),
    request.NOT_REPEATABLE: (
        f"{_ESTIMATES_ONLY}, since two runs from one seed differ; for a sharper verdict, take "
        "`rng` or use np.random for every random draw, and keep no state between calls"
    ),
    request.NO_RECURSION: (
        f"{_ESTIMATES_ONLY}, since the products with A that were seen do not form an AMP "
        "recursion; for a sharper verdict, compute every product with the A that is passed in"
    ),
}


def _sample_run(
    experiment: SolverExperiment, plan: Any, n: int, rng: np.random.Generator
) -> MeasuredRun:
    return measure_run(experiment, plan, n, rng)[0]


class _PlainRun(NamedTuple):
    errors: np.ndarray


def _sample_plain_run(experiment: SolverExperiment, n: int, rng: np.random.Generator) -> _PlainRun:
    return _PlainRun(experiment.compute_errors(experiment.sample_trajectory(n, rng)))


@dataclass(frozen=True)
class RecordedSample:
    """`first_run` fixed the plan of the other runs, and is itself the first screening run."""

    experiment: SolverExperiment
    first_run: MeasuredRun
    replicates: ReplicateCache
    n: int

    def _get_first_runs(self) -> list[MeasuredRun]:
        return self.replicates.get_replicates(SCREENING_COUNTS[0], self.n)

    @cached_property
    def error_replicates(self) -> ReplicateCache:
        return self.replicates.continue_with(partial(_sample_plain_run, self.experiment))

    @property
    def fits_recursion(self) -> bool:
        """A solver for another model has a recursion too, but makes no progress with it."""
        return not np.median([run.errors[-1] for run in self._get_first_runs()]) > _MAX_ERROR

    def list_noise_steps(self) -> list[int] | None:
        runs = self._get_first_runs()
        steps = [step for run in runs for step in run.noise]
        usual = sorted({step for step in steps if steps.count(step) > 0.9 * len(runs)})
        return usual[:_NOISE_STEP_COUNT] or None

    def _create_confirmation(
        self, context: CheckContext, confirmation: ConfirmationRequest
    ) -> Callable[[int], list[MeasuredRun]]:
        experiment, step_count = self.experiment, confirmation.step_count
        if step_count:
            experiment = replace(experiment, step_count=min(step_count, experiment.step_count))
        stream = context.stream.child("confirmation", confirmation.round_index)
        plan = Plan(*self.first_run.plan)._replace(needs_fixed_point=confirmation.needs_fixed_point)
        sample = partial(_sample_run, experiment, plan)
        replicates = ReplicateCache(sample, context.runner, stream)
        return partial(replicates.get_replicates, n=context.sizes[confirmation.is_larger])

    def test_coefficients(self, context: CheckContext) -> tuple[CheckResult, Diagnosis | None]:
        source = RunSource(
            partial(self.replicates.get_replicates, n=self.n),
            partial(self._create_confirmation, context),
            context.sizes,
        )
        # A solver that no first run brings below the error of zeros will fail `progress` anyway.
        makes_no_progress = all(run.errors[-1] > _MAX_ERROR for run in self._get_first_runs())
        return summarize_decision("onsager", decide(source, context.test.budget, makes_no_progress))


def is_measurable(run: MeasuredRun) -> bool:
    """Whether the first run has a coefficient that was read."""
    return any(np.isfinite(reading.error) for reading in run.readings.values())


def describe_obstacle(run: MeasuredRun, is_program: bool) -> str:
    """Return why `run` could not be measured, and how to get the sharper verdict."""
    if is_program:
        return f"{_ESTIMATES_ONLY}, since a program's products cannot be recorded"
    return _OBSTACLE_NOTES[run.obstacle or request.NO_RECURSION]


def create_recorded_sample(context: CheckContext, first_run: MeasuredRun) -> RecordedSample:
    sample = partial(_sample_run, context.experiment, first_run.plan)
    replicates = ReplicateCache(sample, context.runner, context.stream.child("recorded"))
    replicates.results[context.sizes.screening] = [first_run]
    return RecordedSample(context.experiment, first_run, replicates, context.sizes.screening)

"""The main sample when coefficients are inferred from the estimates alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ampverify.gate.calibration import Calibration, Pilot, estimate_all_coefficients
from ampverify.gate.checks.check import CheckContext
from ampverify.gate.coefficients import RunEstimates, pad_estimates
from ampverify.gate.diagnosis import Diagnosis
from ampverify.gate.estimators.coefficient_test import judge_coefficients
from ampverify.gate.estimators.protocol import Estimator
from ampverify.models.experiment import SolverExperiment
from ampverify.stats.confirmation import ReplicateCache
from ampverify.stats.results import CheckResult

_NOISE_STEP_COUNT = 3  # later steps add runs and little power
_STREAM = "survey"  # this label determines the seeds


class RunStatistics(NamedTuple):
    errors: np.ndarray  # the model's error after each step, whichever estimator ran
    estimates: RunEstimates
    noise: dict[int, tuple[float, float]]  # see `MainSample`


@dataclass(frozen=True)
class InferredSample:
    """A calibration, and replicates of `RunStatistics` that are independent of its pilot runs."""

    calibration: Calibration
    replicates: ReplicateCache
    note: str  # why record and replay does not apply, and what would make it apply

    @property
    def error_replicates(self) -> ReplicateCache:
        return self.replicates

    @property
    def fits_recursion(self) -> bool:
        return self.calibration.is_separable and bool(self.calibration.tested_indices)

    def list_noise_steps(self) -> list[int] | None:
        """Only the fitted, undamped recursion gives pseudo-data whose noise has a known law."""
        calibration = self.calibration
        indices = calibration.tested_indices[:_NOISE_STEP_COUNT]
        steps = [calibration.coefficients[index].step for index in indices]
        if not steps or calibration.find_excuse(steps[-1], error=np.inf):
            return None
        return steps

    def test_coefficients(self, context: CheckContext) -> tuple[CheckResult, Diagnosis | None]:
        result, diagnosis = judge_coefficients(context, self)
        return replace(result, summary=f"{result.summary}; {self.note}"), diagnosis

    def get_deciding_runs(self) -> list[RunEstimates]:
        """Return the estimates at the largest size that was sampled."""
        results = self.replicates.results
        return [run.estimates for run in results[max(results)]]


def _measure_run(
    experiment: SolverExperiment, calibration: Calibration, n: int, rng: np.random.Generator
) -> RunStatistics:
    trajectory = experiment.sample_trajectory(n, rng)
    errors = experiment.compute_errors(trajectory)
    coefficients = calibration.coefficients
    estimates = pad_estimates([], len(coefficients))
    if calibration.is_decidable:
        last_step = coefficients[calibration.tested_indices[-1]].step
        estimates = estimate_all_coefficients(
            calibration.estimator, trajectory, experiment.step_count, last_step
        )
    noise = {
        coefficient.step: (estimate.noise_variance_error, estimate.noise_kurtosis)
        for coefficient, estimate in zip(coefficients, estimates, strict=True)
    }
    return RunStatistics(errors, estimates, noise)


def create_inferred_sample(estimator: Estimator, pilot: Pilot, note: str) -> InferredSample:
    """Calibrate `estimator`. The sample's own runs are made when a check requests them."""
    calibration = estimator.calibrate(pilot)
    measure = partial(_measure_run, pilot.experiment, calibration)
    return InferredSample(
        calibration, ReplicateCache(measure, pilot.runner, pilot.stream.child(_STREAM)), note
    )

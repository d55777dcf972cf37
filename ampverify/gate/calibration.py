"""Pilot runs, which fix the estimator, the tested coefficients and their margins.

Verdicts come from other runs, so these choices do not affect the false-alarm rate.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ampverify.gate.coefficients import (
    Coefficient,
    RunEstimates,
    compute_column_medians,
    pad_estimates,
    stack_field,
)
from ampverify.models.experiment import SolverExperiment
from ampverify.models.problem import Trajectory
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

if TYPE_CHECKING:
    from ampverify.gate.estimators.protocol import Estimator

INITIAL_PILOT_COUNT = 12
EXTENDED_PILOT_COUNT = 40  # enough to estimate a standard deviation that sets a margin
MAX_ROBUST_STD = 0.6  # a coefficient whose error varies more cannot be tested in the run limit
# A solver has converged once each step changes its estimate by less than this fraction of its
# squared error. Stein regression, the least sensitive estimator, reads the steps up to there.
CONVERGED_CHANGE = 0.05
_NEGLIGIBLE_CHANGE = 0.002  # later steps are not fitted, which would be slow and inaccurate
_MIN_FITTED_STEP_COUNT = 4
_MIN_RELATIVE_ERROR = 1e-4  # of the estimate's energy; below it, float32 products hide a change
_NEGLIGIBLE_STD = 0.01  # below it the margins hardly depend on the standard deviation
_MIN_UNDAMPED_WEIGHT = 0.998  # the estimators resolve a damping weight to about 0.002
_STD_QUANTILE, _NORMAL_QUANTILE = 0.8, 1.28  # P(|N(0, 1)| < 1.28) = 0.8
_INITIAL_STREAM, _EXTENDED_STREAM = "first look", "pilot"  # these labels determine the seeds


class Obstacle(NamedTuple):
    """A limit of an estimator that applies from `step` on."""

    step: int
    reason: str


@dataclass(frozen=True)
class Calibration:
    """The outcome of the pilot runs.

    `tested_indices` and `robust_stds` refer to `coefficients`. `is_separable` says that the
    estimator fitted a coordinatewise denoiser, which makes it nearly unbiased.

    `unread` is the first step before convergence that cannot be tested, which prevents a pass.
    `caveat` is the first step at which the solver does not meet the estimator's assumptions, which
    prevents a failure. `excess_caveat` prevents a failure only for too large a coefficient.
    `backprojection_weight` is the weight of A'r, if it is not 1 and damping does not explain it.
    """

    estimator: Estimator
    coefficients: list[Coefficient]
    tested_indices: list[int]
    robust_stds: np.ndarray = field(repr=False)
    is_separable: bool = True
    damping: float = 1.0
    residual_damping: float = 1.0
    unread: Obstacle | None = None
    caveat: Obstacle | None = None
    excess_caveat: str | None = None
    backprojection_weight: float | None = None

    def add_caveat(self, caveat: Obstacle | None) -> Self:
        """Return a copy with the earlier of the two caveats, or the new one if they are tied."""
        if caveat is None or (self.caveat and self.caveat.step < caveat.step):
            return self
        return replace(self, caveat=caveat)

    def find_excuse(self, step: int, error: float = 0.0) -> str | None:
        """Return why a measured `error` at `step` does not prove a fault, if it does not.

        Where damping begins it looks like a wrong coefficient, and only the next step shows it.
        """
        if self.caveat and self.caveat.step <= step + 1:
            return self.caveat.reason
        return self.excess_caveat if error > 0 else None

    @property
    def is_decidable(self) -> bool:
        """Whether a test of the coefficients could end in a pass or in a failure."""
        if not self.tested_indices:
            return False
        first_step = self.coefficients[self.tested_indices[0]].step
        return not (self.unread and self.find_excuse(first_step))

    @property
    def damping_weights(self) -> dict[str, float]:
        """The weight of each quantity that the solver damps."""
        weights = {"estimates": self.damping, "residuals": self.residual_damping}
        return {name: weight for name, weight in weights.items() if weight < _MIN_UNDAMPED_WEIGHT}


def compute_remaining_changes(trajectory: Trajectory) -> np.ndarray:
    """Return, for each step, the largest squared change of the estimate at that or a later step.

    A change is relative to the squared distance of the estimate from the line through the signal,
    which does not depend on a scale or sign that the problem leaves open.
    """
    x, signal = trajectory.estimates.view(float), trajectory.problem.get_signal().view(float)
    energies = np.sum(x[1:] ** 2, axis=1)
    errors = energies - (x[1:] @ signal) ** 2 / (signal @ signal)
    changes = np.sum(np.diff(x, axis=0) ** 2, axis=1)
    relative = np.where(changes == 0, 0, changes / (errors + _MIN_RELATIVE_ERROR * energies))
    return np.maximum.accumulate(np.nan_to_num(relative, nan=np.inf)[::-1])[::-1]


def _truncate(trajectory: Trajectory, step_count: int) -> Trajectory:
    names = ("estimates", "pseudo_data", "left_estimates")
    histories = {name: getattr(trajectory, name) for name in names}
    prefixes = {
        name: rows[: step_count + 1] for name, rows in histories.items() if rows is not None
    }
    return replace(trajectory, **prefixes)


def estimate_all_coefficients(
    estimator: Estimator, trajectory: Trajectory, step_count: int, last_step: int | None = None
) -> RunEstimates:
    """Return one estimate for each of the estimator's coefficients.

    Those after `last_step` are unknown. By default it is where the estimate stops changing.
    """
    if not (coefficients := estimator.list_coefficients(step_count)):
        return []
    with np.errstate(all="ignore"):  # a diverging solver overflows, and its estimates become NaN
        changes = compute_remaining_changes(trajectory)
        if last_step is None:
            last_step = int(np.sum(changes > _NEGLIGIBLE_CHANGE))
        prefix = _truncate(trajectory, max(last_step, _MIN_FITTED_STEP_COUNT))
        estimates = pad_estimates(estimator.estimate_coefficients(prefix), len(coefficients))
    return [
        replace(estimate, remaining_change=changes[coefficient.step - 1])
        for coefficient, estimate in zip(coefficients, estimates, strict=True)
    ]


def estimate_robust_stds(table: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, from a quantile so that outliers do not count."""
    stds = np.full(table.shape[1], np.inf)
    for index, distances in enumerate(np.abs(table - compute_column_medians(table)).T):
        if (known := distances[~np.isnan(distances)]).size:
            stds[index] = np.quantile(known, _STD_QUANTILE, method="lower") / _NORMAL_QUANTILE
    return stds


@dataclass(frozen=True)
class Pilot:
    """The source of pilot runs at size `n`. `declared_damping` is the `damping` setting."""

    experiment: SolverExperiment
    n: int
    runner: Runner
    stream: Stream
    declared_damping: float | None = None

    @property
    def step_count(self) -> int:
        return self.experiment.step_count

    def _run[T](self, measure: Callable[[Trajectory], T], label: str, indices: range) -> list[T]:
        def run_replicate(rng: np.random.Generator) -> T:
            return measure(self.experiment.sample_trajectory(self.n, rng))

        return self.runner.map(run_replicate, self.stream.child(label), indices)

    def run_initial[T](self, measure: Callable[[Trajectory], T]) -> list[T]:
        """Return `measure` of each of the first few runs."""
        return self._run(measure, _INITIAL_STREAM, range(INITIAL_PILOT_COUNT))

    def extend(self, estimator: Estimator, runs: list[RunEstimates]) -> list[RunEstimates]:
        """Return `runs` and further ones, unless the first coefficient's error hardly varies."""
        if runs:
            first_std = estimate_robust_stds(stack_field(runs, "error"))[0]
            if not _NEGLIGIBLE_STD < first_std < np.inf:
                return runs
        return runs + self._run(
            lambda trajectory: estimate_all_coefficients(estimator, trajectory, self.step_count),
            _EXTENDED_STREAM,
            range(len(runs), EXTENDED_PILOT_COUNT),
        )

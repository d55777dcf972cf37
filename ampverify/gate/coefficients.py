"""The coefficients of a recursion, and their estimates from one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ampverify.stats.sign_test import compute_nanmedian

ONSAGER = "Onsager coefficient"
_MIN_ERROR_SCALE = 0.25  # the error of a smaller coefficient is relative to this value


class Coefficient(NamedTuple):
    """A coefficient that enters the estimate of `step`."""

    step: int
    name: str


@dataclass(frozen=True)
class CoefficientEstimate:
    """What one run shows about one coefficient. A field is NaN where it is unknown.

    Under damping, `actual` and `expected` are the closest pair among the valid conventions.
    """

    actual: float = np.nan
    expected: float = np.nan
    previous_residual_weight: float = np.nan  # `actual` before any allowance for damping
    residual_damping: float = np.nan  # the weight of y - A x in the residual; 1 if undamped
    damping: float = np.nan  # the weight of the denoiser's output in the estimate; 1 if undamped
    term_lag_weight: float = np.nan  # of the previous y - A x, if the Onsager term is damped
    unmodeled_lag_weight: float = np.nan  # of an older estimate in the pseudo-data
    noise_variance_error: float = np.nan  # of the effective noise, relative to |r|^2/m
    noise_kurtosis: float = np.nan  # the excess kurtosis of the effective noise
    estimate_l1_norm: float = np.nan  # over m; some solvers mistake it for the support size
    previous_residual_variance: float = np.nan  # the noise variance of the last denoising step
    remaining_change: float = np.nan  # see `calibration.compute_remaining_changes`
    is_unconstrained: bool = False  # whether any value is valid, or the step has no such term

    @property
    def error(self) -> float:
        return (self.actual - self.expected) / max(abs(self.expected), _MIN_ERROR_SCALE)


type RunEstimates = list[CoefficientEstimate]  # one per coefficient


def pad_estimates(estimates: RunEstimates, coefficient_count: int) -> RunEstimates:
    """Return `estimates`, extended with unknown ones to `coefficient_count`."""
    return estimates + [CoefficientEstimate()] * (coefficient_count - len(estimates))


def stack_field(runs: Sequence[RunEstimates], field: str) -> np.ndarray:
    """Return `field` as a table with one row per run and one column per coefficient."""
    return np.array([[getattr(estimate, field) for estimate in run] for run in runs])


def compute_column_medians(table: np.ndarray) -> np.ndarray:
    return np.array([compute_nanmedian(column) for column in table.T])


def compute_field_medians(runs: Sequence[RunEstimates], field: str) -> np.ndarray:
    """Return the median of `field` over `runs`, for each coefficient."""
    return compute_column_medians(stack_field(runs, field))


def list_onsager_coefficients(step_count: int) -> list[Coefficient]:
    """Return the coefficients of a recursion with one Onsager term in each step after the first."""
    return [Coefficient(step, ONSAGER) for step in range(2, step_count + 1)]


def select_damping_convention(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Return the (actual, expected) pair that differs least.

    If the differences have both signs, a convention between them is exact.
    """
    actual, expected = min(pairs, key=lambda pair: abs(pair[0] - pair[1]))
    differences = [first - second for first, second in pairs]
    if min(differences) < 0 < max(differences):
        return expected, expected
    return actual, expected

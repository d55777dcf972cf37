"""Exponents of power laws in n."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ampverify.errors import InputError

_MAX_LOG_SIZE = 700  # math.exp overflows above 709
# How far further terms may move an exponent, relative to the first correction. At 2/3, intervals
# cover fewer than 90% of the standard report's known exponents.
_REMAINDER_SHARE = 0.8
_MIN_RELATIVE_ERROR = 1e-12  # gives exact values a finite weight


@dataclass(frozen=True)
class PowerLaw:
    """The fit log value = `level` + `exponent` (log n - `centre`).

    The estimates of `exponent` and `level` are independent, and `half_widths` belongs to their 95%
    intervals. `limit` estimates the exponent as n grows, and `interval` covers that. It differs
    from `exponent` only if the points are significantly curved, since a corrected slope is noisier.
    """

    exponent: float
    level: float
    centre: float
    half_widths: tuple[float, float]
    limit: float
    interval: tuple[float, float]

    def compute_confidence_band(
        self, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fitted values, and their lower and upper ends."""
        offsets = np.log(sizes) - self.centre
        middle, half_widths = (
            self.level + self.exponent * offsets,
            np.hypot(self.half_widths[0] * offsets, self.half_widths[1]),
        )
        return np.exp(middle), np.exp(middle - half_widths), np.exp(middle + half_widths)

    def solve_for_size(self, value: float) -> float:
        return math.exp(
            min(_MAX_LOG_SIZE, self.centre + (math.log(value) - self.level) / self.exponent)
        )


def fit_log_log_slopes(sizes: Sequence[int], values: np.ndarray) -> np.ndarray:
    """The least-squares slope of log |value| against log n, along the last axis."""
    if len(set(sizes)) < 2:
        raise InputError(f"sizes={list(sizes)} must hold at least two different sizes")
    centred = np.log(sizes) - np.mean(np.log(sizes))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.abs(values)) @ centred / (centred @ centred)


def _fit_weighted_regression(
    design: np.ndarray, logs: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """Weighted estimates, and their 95% half-widths, which grow with the residuals."""
    inverse = np.linalg.pinv(design / errors[:, None])
    estimates = inverse @ (logs / errors)
    reduced_chi_square = np.sum(((logs - design @ estimates) / errors) ** 2) / (
        len(logs) - len(estimates)
    )
    return np.array(
        [estimates, 2 * np.sqrt(max(reduced_chi_square, 1) * np.sum(inverse**2, axis=1))]
    )


def fit_power_law(
    sizes: np.ndarray, values: np.ndarray, errors: np.ndarray, correction_power: float = 1
) -> PowerLaw:
    """Least squares on logarithms, for three or more independent, positive estimates.

    A correction of relative size n^-`correction_power` tilts a line through small sizes. From four
    sizes up, the interval comes from a fit with such a term. Further terms move the exponent
    in the same direction, so the interval is extended on that side.
    """
    relative = np.maximum(errors / values, _MIN_RELATIVE_ERROR)
    logs = np.log(values) + relative**2 / 2  # a logarithm is biased low
    centre = float(np.average(np.log(sizes), weights=relative**-2))
    correction = (sizes[0] / sizes) ** correction_power
    design = np.column_stack([np.log(sizes) - centre, np.ones(len(sizes)), correction])
    line, corrected_fit = (
        _fit_weighted_regression(design[:, :count], logs, relative)
        for count in (2, min(3, len(sizes) - 1))
    )
    (exponent, level), half_widths = line.tolist()
    corrected, half_width = corrected_fit[:, 0].tolist()
    shift = corrected - exponent
    interval = (
        corrected - math.hypot(half_width, _REMAINDER_SHARE * min(shift, 0)),
        corrected + math.hypot(half_width, _REMAINDER_SHARE * max(shift, 0)),
    )
    limit = exponent if abs(shift) < half_width else corrected
    return PowerLaw(exponent, level, centre, tuple(half_widths), limit, interval)

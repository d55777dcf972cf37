"""The statistics of a sample of measured runs, and their margins.

There is one statistic for each coefficient, and one for the mean error of a quantity over all
steps. Correct code is a class (Corollary 2.10): a scheduled or probed coefficient scatters about
the sample divergence, so each margin grows with the scatter that the sample shows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ampverify.gate.recording.runs import CoefficientId, MeasuredRun
from ampverify.stats.sign_test import compute_nanmedian
from ampverify.worker.recording.fixed_point import EARLIER
from ampverify.worker.recording.readings import (
    DIVERGENCE,
    FIXED_POINT,
    LINEAR_STEP,
    MEMORY,
    ONSAGER,
)

ALL_STEPS = -1  # in place of a step number, for the mean error

# An exact reading is allowed this many coordinates of n, as for n - 1 in place of n.
# VAMP averages over n alone, and never over the fewer rows, so it needs half as many.
_EXACT_COORDINATE_COUNT, _EXTRINSIC_COORDINATE_COUNT = 4, 2
# No finite-size bias reaches this many coordinates of n, plus this multiple of the scatter.
_MAX_BIAS_COORDINATE_COUNT, _MAX_BIAS_PER_SCATTER = 20, 4.0
_MIN_MARGIN = 0.001
# The scatter is the 40% quantile of the absolute deviations, so a faulty minority does not count.
_SCATTER_QUANTILE, _NORMAL_QUANTILE = 0.4, 0.524
_NEIGHBOUR_STEP_COUNT = 3  # a step's scatter is at least the median of those this close
_MAX_SCATTER = 0.4  # a coefficient that varies more does not converge to any value
# One reading of a Jacobian of low rank is skewed, and its median is within this of its mean.
_SKEW_PER_SCATTER = 0.7
_BIAS_PER_SCATTER = 0.3  # of a scheduled or probed coefficient; measured on the zoo
# What a pass rules out, in units of the scatter, beyond the margin for exact readings.
_DETECTABLE_SCATTERS, _POOLED_DETECTABLE_SCATTERS = 4.0, 0.85
_FIXED_POINT_DETECTABLE_SCATTERS = 2.0
# Tuning r parameters adds O(r/n) to a trace, and about sqrt(r) times less to its scatter.
_TUNING_BIAS_PER_SCATTER = 4.0
# A function that couples rows may differ at its boundary, which a correct divergence can ignore.
# Its scatter counts as at least this many coordinates of n, so that such a bias is allowed for.
_NON_SEPARABLE_SCATTER_COORDINATE_COUNT = 5
# A bias of order 1/n halves when n doubles, and a fault does not.
_MIN_SHRINKAGE, _SHRINKAGE = 0.6, 0.7
_MIN_DETECTABLE_RATIO = 1.2  # to the margin; below 1 / _SHRINKAGE, so that a fault cannot pass
_DRIFT_FACTOR = (
    2.0  # the remaining approach to the fixed point, over that since the earlier reading
)
_GROSS_SCATTERS, _MIN_GROSS_ERROR = 10.0, 0.02  # an error that sampling cannot explain in one run
_MIN_NOISY_GROSS_ERROR = 0.1  # readings that scatter also have heavy tails
_TAIL_SCATTERS = 100  # above the outliers that `replace_outliers` leaves unchecked
_RANGE_SCATTERS = 4.0  # the width of a range of valid values, in units of the scatter
_MAX_GROSS_SCATTER = 0.1  # so that a coefficient of the wrong sign is always a gross error


class Margins(NamedTuple):
    """A median beyond `allowed` fails, one within `detectable` passes."""

    allowed: float
    detectable: float


def get_exact_margin(dimension: int, quantity: str = ONSAGER) -> float:
    is_extrinsic = quantity in (DIVERGENCE, LINEAR_STEP)
    count = _EXTRINSIC_COORDINATE_COUNT if is_extrinsic else _EXACT_COORDINATE_COUNT
    return max(count / dimension, _MIN_MARGIN)


def _get_pooled_id(coefficient: CoefficientId) -> CoefficientId:
    part = "" if coefficient.quantity == MEMORY else coefficient.part
    return CoefficientId(ALL_STEPS, coefficient.quantity, part)


def _is_earlier(coefficient: CoefficientId) -> bool:
    return coefficient.step == FIXED_POINT and coefficient.part.endswith(EARLIER)


def compute_statistics(run: MeasuredRun) -> dict[CoefficientId, float]:
    """Return the error of each coefficient, and the mean error of each quantity."""
    errors = {coefficient: reading.error for coefficient, reading in run.readings.items()}
    groups: dict[CoefficientId, list[tuple[float, float]]] = {}
    for coefficient, reading in run.readings.items():
        if coefficient.step != FIXED_POINT and np.isfinite(reading.error):
            error, tolerance = reading.error, 0.0
            if not run.damping:  # a tolerance for bias applies to the mean, not to noise in a step
                error = (reading.actual - reading.expected) / reading.scale
                tolerance = (reading.upper - reading.expected) / reading.scale
            pair = min(max(error, -1), 1), tolerance
            groups.setdefault(_get_pooled_id(coefficient), []).append(pair)
    for pooled, pairs in groups.items():
        error, tolerance = (sum(column) / len(pairs) for column in zip(*pairs, strict=True))
        errors[pooled] = error - min(max(error, -tolerance), tolerance)
    return errors


def _estimate_scatter(values: np.ndarray) -> float:
    deviations = np.abs(values[np.isfinite(values)] - compute_nanmedian(values))
    if not deviations.size:
        return 0.0
    return float(np.sort(deviations)[int(_SCATTER_QUANTILE * deviations.size)]) / _NORMAL_QUANTILE


class ErrorTable:
    """The errors of `runs`, by statistic.

    A coefficient that a run lacks, as after an early stop, cannot be wrong and counts as 0. One
    that could not be read is NaN, which counts against both bounds of its median.
    """

    def __init__(self, runs: Sequence[MeasuredRun], dimension: int) -> None:
        self.runs, self.dimension = runs, dimension
        self._rows = [compute_statistics(run) for run in runs]
        self.ids = sorted({key for row in self._rows for key in row if not _is_earlier(key)})
        self.values = {key: self.get_values(key) for key in self.ids}
        own_scatters = {key: _estimate_scatter(self.values[key]) for key in self.ids}
        self._series: dict[CoefficientId, list[CoefficientId]] = {}
        for key in self.ids:
            if key.step > FIXED_POINT:
                self._series.setdefault(_get_pooled_id(key), []).append(key)
        self._measured_scatters = dict(own_scatters)
        for pooled, series in self._series.items():
            steps = np.array([key.step for key in series])
            scatters = np.array([own_scatters[key] for key in series])
            for key in series:
                nearby = scatters[np.abs(steps - key.step) <= _NEIGHBOUR_STEP_COUNT]
                self._measured_scatters[key] = max(own_scatters[key], compute_nanmedian(nearby))
            if pooled in own_scatters:  # few runs can understate it, but the steps give a bound
                independent = compute_nanmedian(scatters) / len(series) ** 0.5
                self._measured_scatters[pooled] = max(own_scatters[pooled], independent)
        self._is_separable = 2 * sum(run.is_separable for run in runs) >= len(runs)
        self.scatters = {key: self._get_scatter(key, dimension) for key in self.ids}

    def _get_scatter(self, key: CoefficientId, dimension: int) -> float:
        if self._is_separable or key.step <= FIXED_POINT:
            return self._measured_scatters[key]
        minimum = _NON_SEPARABLE_SCATTER_COORDINATE_COUNT / dimension
        return max(self._measured_scatters[key], minimum)

    def get_values(self, key: CoefficientId) -> np.ndarray:
        missing = [np.nan if run.obstacle else 0.0 for run in self.runs]
        return np.array([row.get(key, gap) for row, gap in zip(self._rows, missing, strict=True)])

    def is_usually_present(self, key: CoefficientId) -> bool:
        return 2 * sum(key in row for row in self._rows) >= len(self._rows)

    def _get_step_scatter(self, key: CoefficientId) -> float:
        members = self._series.get(key, [key])
        return compute_nanmedian(np.array([self.scatters[member] for member in members]))

    def _get_drift(self, key: CoefficientId) -> float:
        # VAMP's reading is a mean over the late steps, whose tolerance already holds their drift.
        if key.step != FIXED_POINT or key.quantity in (DIVERGENCE, LINEAR_STEP):
            return 0.0
        earlier = self.get_values(key._replace(part=f"{key.part} {EARLIER}".strip()))
        return _DRIFT_FACTOR * abs(
            float(np.nan_to_num(compute_nanmedian(self.values[key] - earlier)))
        )

    def is_exact(self, key: CoefficientId) -> bool:
        """Whether the readings agree so closely that they have no finite-size bias."""
        return (
            self._get_step_scatter(key)
            < get_exact_margin(self.dimension) / _TUNING_BIAS_PER_SCATTER
        )

    def is_beyond_bias(self, key: CoefficientId) -> bool:
        """Whether finite size cannot explain the error, so that it needs no larger problems."""
        size = abs(compute_nanmedian(self.values[key]))
        limit = (
            _MAX_BIAS_COORDINATE_COUNT / self.dimension + _MAX_BIAS_PER_SCATTER * self.scatters[key]
        )
        pooled = _get_pooled_id(key)
        if key.step > FIXED_POINT and pooled in self.values and self.is_beyond_bias(pooled):
            return True  # the mean over the steps shows it with less scatter
        return self.is_exact(key) or size > limit

    def get_margins(self, key: CoefficientId, dimension: int) -> Margins:
        """Return the margins for new runs of `dimension` unknowns, or for these runs themselves."""
        exact, drift = get_exact_margin(dimension, key.quantity), self._get_drift(key)
        scatter = min(self._get_scatter(key, dimension), _MAX_SCATTER)
        bias = _SKEW_PER_SCATTER
        if key.step == ALL_STEPS:
            bias = _BIAS_PER_SCATTER * self.dimension / dimension
        allowed = exact + drift + bias * scatter
        factor = _DETECTABLE_SCATTERS
        if key.step <= FIXED_POINT:
            is_pooled = key.step == ALL_STEPS
            factor = _POOLED_DETECTABLE_SCATTERS if is_pooled else _FIXED_POINT_DETECTABLE_SCATTERS
        least_detectable = 2 * get_exact_margin(self.dimension, key.quantity)
        detectable = drift + max(least_detectable, exact + factor * scatter)
        if dimension > self.dimension:
            size = abs(float(np.nan_to_num(compute_nanmedian(self.values[key]))))
            tuning_bias = _TUNING_BIAS_PER_SCATTER * min(
                self._get_step_scatter(key), _MIN_GROSS_ERROR
            )
            resolvable = size - 2 * min(self._measured_scatters[key], _MAX_SCATTER)
            if key.step > FIXED_POINT:  # a bias that is small beside the scatter must not fail
                resolvable = max(resolvable, _MIN_SHRINKAGE * size)
            allowed = max(allowed, min(_SHRINKAGE * size, tuning_bias, resolvable))
        return Margins(allowed, max(detectable, _MIN_DETECTABLE_RATIO * allowed))

    def _estimate_reading_scatter(self, key: CoefficientId) -> float:
        """An error is 0 within a range of valid values, which hides the scatter of its readings."""
        runs = [run for run in self.runs if key in run.readings]
        readings = [run.readings[key] for run in runs]
        raw = np.array([(each.actual - each.expected) / each.scale for each in readings])
        scatter = max(self.scatters[key], _estimate_scatter(raw))
        if any(run.damping for run in runs):
            return scatter
        # Without damping, the range marks a reading that is approximate in some runs.
        widths = np.array([(each.upper - each.lower) / each.scale for each in readings])
        return max(scatter, compute_nanmedian(widths) / _RANGE_SCATTERS)

    def get_gross_limits(self) -> dict[CoefficientId, float]:
        """Return the size of a gross error in each coefficient."""
        limits = {}
        # Whatever makes some readings of a quantity fail can also distort others.
        unreliable = {key.quantity for key in self.ids if np.isnan(self.values[key]).any()}
        for key in self.ids:
            if key.step > FIXED_POINT:
                readings = [run.readings[key] for run in self.runs if key in run.readings]
                scatter = min(self._estimate_reading_scatter(key), _MAX_GROSS_SCATTER)
                is_exact = self.is_exact(key) and all(r.lower == r.upper for r in readings)
                is_exact &= key.quantity not in unreliable
                limits[key] = (
                    self.get_margins(key, self.dimension).detectable + _GROSS_SCATTERS * scatter
                )
                tail = max(_MIN_GROSS_ERROR, _TAIL_SCATTERS * scatter) if is_exact else np.inf
                limits[key] += min(tail, _MIN_NOISY_GROSS_ERROR)
        return limits


def find_gross_error(run: MeasuredRun, limits: dict[CoefficientId, float]) -> CoefficientId | None:
    """Return the first coefficient of `run` whose error exceeds its limit."""
    wrong = [
        key for key, reading in run.readings.items() if abs(reading.error) > limits.get(key, np.inf)
    ]
    return min(wrong, key=lambda key: key.step or np.inf, default=None)

"""Repeat a measurement in which a few readings stand out from exact ones.

A statistic such as a median or a Monte Carlo divergence can respond sharply to one probe, and spoil
the reading of one step. New probes remove such an error, but not a fault of the solver.
"""

from __future__ import annotations

from typing import Callable

import numpy as np

from ampverify.worker.recording.readings import Reading

# The ratio is to this quantile of the errors, which makes it about eight standard deviations.
_MIN_OUTLIER_ERROR, _MIN_OUTLIER_RATIO, _USUAL_QUANTILE = 0.02, 6, 0.8
# Among readings that scatter, a smaller outlier is no gross error and needs no second measurement.
_MIN_NOISY_OUTLIER_ERROR, _NOISY_OUTLIER_RATIO = 0.08, 40
_MAX_DISAGREEMENT = 0.1  # between two readings of one fault, relative to the smaller


def _get_error_size(reading: Reading) -> float:
    return abs(reading.error) if np.isfinite(reading.error) else np.inf


def _compute_outlier_limit(sizes: list[float]) -> float:
    usual = sorted(sizes)[int(_USUAL_QUANTILE * len(sizes))]
    noisy_limit = min(_NOISY_OUTLIER_RATIO * usual, _MIN_NOISY_OUTLIER_ERROR)
    return max(_MIN_OUTLIER_ERROR, noisy_limit, _MIN_OUTLIER_RATIO * usual)


def _reconcile(first: Reading, second: Reading, limit: float) -> Reading:
    """Return the reading with the smaller error, or an unread one if two outliers disagree."""
    smaller = min(first, second, key=_get_error_size)
    size = _get_error_size(smaller)
    tolerance = max(_MAX_DISAGREEMENT * size, limit / 2)
    if size <= limit or abs(first.error - second.error) < tolerance:
        return smaller
    return first._replace(actual=np.nan)


def replace_outliers(
    readings: list[Reading], measure_again: Callable[[], list[Reading]]
) -> list[Reading]:
    """Return `readings`, with each outlier checked against a second measurement."""
    sizes: dict[tuple[str, str], list[float]] = {}
    for reading in readings:
        sizes.setdefault((reading.quantity, reading.part), []).append(_get_error_size(reading))
    limits = {series: _compute_outlier_limit(values) for series, values in sizes.items()}
    outliers = {
        each[:3] for each in readings if _get_error_size(each) > limits[each.quantity, each.part]
    }
    if not outliers:
        return readings
    repeated = {each[:3]: each for each in measure_again() if each[:3] in outliers}
    return [
        _reconcile(each, repeated.get(each[:3], each), limits[each.quantity, each.part])
        for each in readings
    ]

"""Confidence bounds for a median, from the sign test. They hold for every distribution."""

import math
from functools import cache

import numpy as np


@cache
def _compute_critical_rank(sample_size: int, level: float) -> int:
    """The largest k with P(Binomial(count, 1/2) < k) <= level."""
    k, binomial_coefficient, tail = 0, 1, 1
    while tail / 2**sample_size <= level:
        binomial_coefficient = binomial_coefficient * (sample_size - k) // (k + 1)
        k, tail = k + 1, tail + binomial_coefficient
    return k


def compute_median_interval(values: np.ndarray, level: float) -> tuple[float, float]:
    """Lower and upper bounds, each wrong with probability at most `level`.

    A NaN counts against both, so it can only widen the interval.
    """
    k = _compute_critical_rank(len(values), level)
    if k == 0:
        return -math.inf, math.inf
    missing = np.isnan(values)
    lower = np.sort(np.where(missing, -np.inf, values))[k - 1]
    upper = np.sort(np.where(missing, np.inf, values))[-k]
    return float(lower), float(upper)


def compute_nanmedian(values: np.ndarray) -> float:
    """The median of the values that are not NaN, or NaN if there are none."""
    present = np.sort(values[~np.isnan(values)])
    if not present.size:
        return math.nan
    return (float(present[(present.size - 1) // 2]) + float(present[present.size // 2])) / 2


def compute_binomial_tail(count: int, trial_count: int, probability: float) -> float:
    """Return the probability of `count` or more successes."""
    terms = (
        math.comb(trial_count, k) * probability**k * (1 - probability) ** (trial_count - k)
        for k in range(min(count, trial_count + 1), trial_count + 1)
    )
    return math.fsum(terms)

"""Decide from a few sizes whether a growth exponent, or a bound, has converged.

Both decisions use local exponents: the slopes of log(value) against log(n) between consecutive
sizes. They have the same meaning whatever the spacing of the sizes.
"""

from collections.abc import Sequence

import numpy as np

# Differences between local exponents below this are floating-point error.
ROUNDING_TOLERANCE = 1e-9
# The fraction of its excess over 1 by which a converged exponent may still change. Growth like
# n log(n)^k extrapolates to a loss of one half, and n times a convergent series to all of it.
MAX_RELATIVE_CHANGE = 0.1
# A decline is never assumed to vanish faster than n^(-1/2), the usual finite-size correction.
MAX_DECAY_EXPONENT = 0.5
# A converged bound changes by less than n^0.02, which is 3% when n is multiplied by 4.
MAX_BOUND_EXPONENT = 0.02
# The increase of a converged bound vanishes like n^(-0.4) or faster. A correction n^(-1/2) meets
# this, and the increase of log(log(n)) from n=16 does not.
MIN_BOUND_DECAY_EXPONENT = 0.4
# The maximum of n bounded values, such as sin(k), approaches its limit in irregular steps of about
# 1/n. At the largest default sizes, their local exponents are below this.
MAX_IRREGULAR_EXPONENT = 1e-4


def compute_local_exponents(sizes: Sequence[int], values: Sequence[float]) -> np.ndarray:
    """Return the slope of log |value| against log n between each two consecutive sizes."""
    magnitudes = np.maximum(np.abs(values), np.finfo(float).tiny)
    return np.diff(np.log(magnitudes)) / np.diff(np.log(sizes))


def _compute_midpoints(points: np.ndarray) -> np.ndarray:
    return (points[:-1] + points[1:]) / 2


def is_growth_sustained(sizes: Sequence[int], values: Sequence[float]) -> bool:
    """Return whether the local exponent is not declining, or has converged to a limit above 1.

    A decline can be extrapolated only from four sizes or more. A large increase counts only if
    it continues over four sizes, since the noise of a random family often produces one.
    """
    exponents = compute_local_exponents(sizes, values)
    changes = np.diff(exponents)
    tolerance = MAX_RELATIVE_CHANGE * (exponents[-1] - 1)
    if changes[-1] >= -ROUNDING_TOLERANCE:
        return bool(changes[-1] <= tolerance or (len(changes) > 1 and changes[-2] > 0))
    log_sizes = _compute_midpoints(np.log(sizes))
    declines = -changes / np.diff(log_sizes)
    if len(declines) < 2 or declines[-1] >= declines[-2]:
        return False
    decay_exponent = np.log(declines[-2] / declines[-1]) / np.diff(_compute_midpoints(log_sizes))
    remaining_decline = declines[-1] / min(decay_exponent[-1], MAX_DECAY_EXPONENT)
    return bool(remaining_decline <= tolerance)


def is_bound_converged(sizes: Sequence[int], bounds: Sequence[float]) -> bool:
    """Return whether `bounds` has converged at the last three sizes, or decays steadily to 0.

    A decrease that flattens is no evidence of a bound, since it can hide a term that grows.
    """
    exponents = compute_local_exponents(sizes, bounds)
    previous, last = exponents[-2:]
    if max(exponents[-3:]) < -MAX_BOUND_EXPONENT and last <= previous + ROUNDING_TOLERANCE:
        return True
    if max(abs(previous), abs(last)) > MAX_BOUND_EXPONENT:
        return False
    changes = np.diff(exponents[-4:])
    is_irregular = not (np.all(changes > 0) or np.all(changes < 0))
    if is_irregular and last <= MAX_IRREGULAR_EXPONENT:
        return True
    # The larger of two earlier increases is the reference, as a random bound is not monotone.
    log_spacing = np.diff(_compute_midpoints(np.log(sizes)))[-1]
    allowed_increase = max(0, *exponents[-3:-1]) * np.exp(-MIN_BOUND_DECAY_EXPONENT * log_spacing)
    return bool(last <= allowed_increase + ROUNDING_TOLERANCE)

"""The fixed points of the map from one step's noise variance to the next step's."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import brentq

from ampverify.amp.risk import Risk, compute_standard_error

_POINTS_PER_DECADE = 8  # of sigma; two fixed points in one interval of this grid are missed
_MIN_SIGMA, _MAX_SIGMA = 1e-6, 10  # in units of the signal, and of the first step's noise
_RELATIVE_STEP = 0.02  # of sigma; long enough to average over a denoiser's jumps
_ROOT_TOLERANCE = 1e-6
_MAX_VANISHING_RISK = 0.1  # the risk's fall over a decade of sigma; 0.01 if it is proportional


class FixedPoint(NamedTuple):
    """An error that one further step of state evolution leaves unchanged.

    Attributes
    ----------
    mse, mse_error : float
        The mean squared error per coordinate, and its standard error.
    slope : float
        The derivative of the next step's error with respect to this step's. Near the fixed
        point, each step multiplies the distance to it by this factor.

    Examples
    --------
    >>> from ampverify.amp import FixedPoint
    >>> FixedPoint(mse=0.01, mse_error=0.0, slope=0.5).is_stable
    True
    """

    mse: float
    mse_error: float
    slope: float

    @property
    def is_stable(self) -> bool:
        """Whether nearby errors converge to this one."""
        return abs(self.slope) < 1


def _describe_root(risk: Risk, sigma: float, ratio: float) -> FixedPoint:
    lower, upper = sigma * (1 - _RELATIVE_STEP), sigma * (1 + _RELATIVE_STEP)
    change = np.mean(risk.evaluate(upper) - risk.evaluate(lower))
    slope, values = float(change / (upper**2 - lower**2) / ratio), risk.evaluate(sigma)
    # An error in the risk moves the root by more as the slope nears 1.
    error = compute_standard_error(values) / abs(1 - slope) if slope != 1 else math.inf
    return FixedPoint(float(values.mean()), float(error), slope)


def find_fixed_points(risk: Risk, ratio: float, noise_var: float) -> tuple[FixedPoint, ...]:
    """Return the solutions of sigma^2 = noise_var + risk(sigma) / ratio, by increasing sigma."""

    def compute_excess(sigma: float) -> float:
        return float(noise_var + risk.evaluate(sigma).mean() / ratio) / sigma**2 - 1

    # Every root is at least the measurement noise, so the grid starts just below that.
    minimum = (1 - _RELATIVE_STEP) * math.sqrt(noise_var) or _MIN_SIGMA * math.sqrt(risk.power)
    maximum = _MAX_SIGMA * math.sqrt(noise_var + risk.power / ratio)
    count = math.ceil(_POINTS_PER_DECADE * math.log10(max(maximum / minimum, 10)))
    grid = [(sigma, compute_excess(sigma)) for sigma in np.geomspace(minimum, maximum, count)]
    points = []
    if noise_var == 0:
        smallest, larger = (risk.evaluate(factor * minimum).mean() for factor in (1, 10))
        if smallest <= _MAX_VANISHING_RISK * larger:
            points.append(FixedPoint(0.0, 0.0, float(smallest / minimum**2 / ratio)))
    for (lower, lower_excess), (upper, upper_excess) in pairwise(grid):
        if (lower_excess > 0) != (upper_excess > 0):
            root = brentq(compute_excess, lower, upper, xtol=_ROOT_TOLERANCE * lower)
            points.append(_describe_root(risk, root, ratio))
    return tuple(points)

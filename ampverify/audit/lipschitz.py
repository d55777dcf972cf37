"""Search a black-box denoiser for the places where it has no Lipschitz constant.

Difference quotients at one step size cannot tell a jump from a steep slope. Their trend can: as
the step shrinks, the quotient of a Lipschitz function levels off, and that of a jump or a cusp
keeps growing. The same holds for the quotient of a superlinear function as the input grows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ampverify.isolation.worker_pool import MalformedResultError, TargetRaisedError

type VectorFunction = Callable[[np.ndarray], np.ndarray]

# A smaller change, relative to the largest input or output, may be rounding: this is about 100
# times the precision of float32.
_ROUNDING_LEVEL = 1e-5
# The last step is 2^-42 of the segment, which float64 still resolves to three digits.
_MAX_BISECTION_COUNT = 40
# Over this many bisections the quotient of |x|^a grows by 2^(8 (1 - a)), so the limit on its
# growth detects every cusp with a below 0.9.
_TREND_BISECTION_COUNT, _MAX_QUOTIENT_GROWTH = 8, 1.7
# A change that keeps this fraction of its size over those bisections is a jump, not a cusp.
_MIN_JUMP_FRACTION = 0.9
# The tail of a steep function can reach the rounding level before its quotient levels off. A
# cusp therefore counts only if its change has first shrunk by this factor.
_MIN_CUSP_RANGE = 4 * 2**_TREND_BISECTION_COUNT
# Input scales. Between the last two, the slope of x log x still grows by more than 10%.
_INPUT_SCALES, _MAX_SLOPE_GROWTH = tuple(4.0**power for power in range(7)), 1.1
# In units of sigma: short for an oscillation, and above float32 rounding at the largest scale.
_GROWTH_STEP = 0.01


@dataclass(frozen=True)
class Violation:
    """Evidence that a function is not Lipschitz.

    `magnitude` is the largest change of one output for a jump, and else the largest slope seen.
    """

    cause: Literal["jump", "cusp", "growth"]
    magnitude: float


class SegmentResult(NamedTuple):
    """The outcome of one search: a violation, or else a lower bound on the Lipschitz constant."""

    violation: Violation | None
    lipschitz_bound: float


class _Interval(NamedTuple):
    """The interval of a grid over which one output changes most."""

    start: np.ndarray
    step_size: float  # the largest change of one input
    change: float  # the largest change of one output

    @property
    def quotient(self) -> float:
        return self.change / self.step_size


def estimate_by_power_iteration(
    function: VectorFunction, point: np.ndarray, direction: np.ndarray, step_norm: float
) -> float:
    """Return the largest difference quotient at `point` in six power iterations."""
    output, largest_quotient = function(point), 0.0
    for _ in range(6):
        if not (norm := np.linalg.norm(direction)):
            break
        direction = function(point + direction * (step_norm / norm)) - output
        largest_quotient = max(largest_quotient, float(np.linalg.norm(direction) / step_norm))
    return largest_quotient


def _bisect_segment(
    function: VectorFunction, start: np.ndarray, end: np.ndarray, sigma: float
) -> list[_Interval]:
    """Refine a grid around its largest second difference; return one interval for each level.

    Second differences ignore the linear part of the function, which would hide a small jump.
    """
    direction = end - start
    positions = np.linspace(0, 1, 5)
    outputs = np.array([function(start + position * direction) for position in positions])
    intervals = []
    for _ in range(_MAX_BISECTION_COUNT):
        midpoints = (positions[:-1] + positions[1:]) / 2
        new_outputs = [function(start + position * direction) for position in midpoints]
        positions = np.insert(positions, [1, 2, 3, 4], midpoints)
        outputs = np.insert(outputs, [1, 2, 3, 4], new_outputs, axis=0)

        changes = np.abs(np.diff(outputs, axis=0)).max(axis=1)
        point = start + positions[changes.argmax()] * direction
        scale = max(sigma, np.abs(point).max(), np.abs(outputs).max())
        if changes.max() < _ROUNDING_LEVEL * scale:
            break
        step_size = (positions[1] - positions[0]) * np.abs(direction).max()
        intervals.append(_Interval(point, float(step_size), float(changes.max())))

        second_differences = np.linalg.norm(np.diff(outputs, 2, axis=0), axis=1)
        centre = int(np.clip(second_differences.argmax() + 1, 2, 6))
        positions, outputs = positions[centre - 2 : centre + 3], outputs[centre - 2 : centre + 3]
    return intervals


def search_segment(
    function: VectorFunction, start: np.ndarray, end: np.ndarray, sigma: float
) -> SegmentResult:
    """Search the segment from `start` to `end` for a jump, a cusp or a steep slope."""
    try:
        intervals = _bisect_segment(function, start, end, sigma)
        if len(intervals) <= _TREND_BISECTION_COUNT:  # the function is nearly constant here
            return SegmentResult(None, 0.0)
        coarse, fine = intervals[-1 - _TREND_BISECTION_COUNT], intervals[-1]
        is_finest_grid = len(intervals) == _MAX_BISECTION_COUNT
        if is_finest_grid and fine.change > _MIN_JUMP_FRACTION * coarse.change:
            return SegmentResult(Violation("jump", fine.change), math.inf)
        is_resolved = intervals[0].change > _MIN_CUSP_RANGE * fine.change
        if is_resolved and fine.quotient > _MAX_QUOTIENT_GROWTH * coarse.quotient:
            return SegmentResult(Violation("cusp", fine.quotient), math.inf)
        bound = estimate_by_power_iteration(function, coarse.start, end - start, coarse.step_size)
    except MalformedResultError, TargetRaisedError:
        return SegmentResult(None, 0.0)  # the segment leaves the range that the denoiser accepts
    return SegmentResult(None, bound)


def find_superlinear_growth(
    function: VectorFunction, point: np.ndarray, noise: np.ndarray
) -> Violation | None:
    """Test whether the slope at multiples of `point` is still growing at the largest of them."""
    step, slopes = _GROWTH_STEP * noise, []
    for scale in _INPUT_SCALES:
        try:
            change = function(scale * point + step) - function(scale * point)
        except MalformedResultError, TargetRaisedError:
            break  # a posterior mean can overflow at inputs that AMP never produces
        slopes.append(float(np.abs(change).max() / np.abs(step).max()))
    return Violation("growth", slopes[-1]) if _is_still_growing(slopes) else None


def _is_still_growing(slopes: Sequence[float]) -> bool:
    """Both of the last two slopes set a record, and the last is well above the identity's."""
    if len(slopes) < 3 or slopes[-1] <= 2 * max(1, slopes[0]):
        return False
    return all(slopes[index] > _MAX_SLOPE_GROWTH * max(slopes[:index]) for index in (-2, -1))

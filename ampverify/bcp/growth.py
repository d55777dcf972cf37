"""Test whether the value of a pattern grows faster than n over a sequence of sizes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ampverify.bcp.convergence import compute_local_exponents, is_growth_sustained
from ampverify.bcp.patterns import Composition
from ampverify.errors import ResourceLimitError
from ampverify.stats.rates import fit_log_log_slopes
from ampverify.tensors.fixed_order import Member

# Below n^1.25, the mildest violation in `strategies.near_misses`.
MIN_VIOLATION_EXPONENT = 1.2
# Three sizes give two local exponents, the fewest that can show a decline.
MIN_SIZE_COUNT = 3
# The exponent is fitted to the largest sizes, where the finite-size corrections are smallest.
_FIT_SIZE_COUNT = 4
# A value below this times n and the scales of the tensors is noise or cancellation.
_NOISE_FLOOR = 0.25
# A slowly converging family leaves hundreds of patterns unresolved. To bound the time, once this
# many are unresolved, a pattern is abandoned at the first size at which its growth slows.
_MAX_EXTENDED_PATTERNS = 16


@dataclass(frozen=True)
class Violation:
    """A `pattern` whose value grows like n^`exponent` over the given `sizes`."""

    pattern: Composition
    exponent: float
    sizes: tuple[int, ...]


def _is_superlinear(sizes: Sequence[int], values: Sequence[float]) -> bool:
    return bool(np.all(compute_local_exponents(sizes, values) > MIN_VIOLATION_EXPONENT))


class GrowthRateTest:
    """Evaluate each pattern at two `screening_sizes`, and a superlinear one at all the `sizes`.

    `pattern_count` counts the patterns evaluated. `unresolved` lists those whose growth is
    superlinear with an unconverged exponent: they are neither violations nor known to be O(n).
    `max_magnitudes` holds the largest absolute value of a pattern at each screening size.
    """

    def __init__(self, sizes: Sequence[int], screening_sizes: Sequence[int]) -> None:
        self.sizes, self.screening_sizes = sizes, screening_sizes
        self.pattern_count = 0
        self.unresolved: list[Violation] = []
        self.max_magnitudes = np.zeros(len(screening_sizes))
        self._get_scale: Callable[[Any], float] = cache(self._compute_root_mean_square)

    def _compute_root_mean_square(self, tensor: Member) -> float:
        n, indices = self.sizes[0], (tuple(range(tensor.order)),) * 2
        return math.sqrt(abs(Composition((tensor, tensor), indices).mean(n)) / n) or 1.0

    def _measure_growth(
        self, pattern: Composition, evaluate: Callable[[int], float], floor: float
    ) -> Violation | None:
        """Return the growth of `evaluate` if it is superlinear, whether or not it is sustained."""

        def clip_values(sizes: Sequence[int]) -> list[float]:
            return [max(abs(evaluate(n)), floor * n) for n in sizes]

        if not _is_superlinear(self.screening_sizes, clip_values(self.screening_sizes)):
            return None
        sizes: list[int] = []
        for n in self.sizes:
            if n > self.screening_sizes[-1]:
                if not _is_superlinear(sizes[-2:], clip_values(sizes[-2:])):
                    return None
                if (
                    len(self.unresolved) >= _MAX_EXTENDED_PATTERNS
                    and len(sizes) >= MIN_SIZE_COUNT
                    and not is_growth_sustained(sizes, list(map(evaluate, sizes)))
                ):
                    break
            try:
                evaluate(n)
            except ResourceLimitError:
                if len(sizes) < MIN_SIZE_COUNT:
                    raise
                break
            sizes.append(n)
        sizes = sizes[-_FIT_SIZE_COUNT:]
        # A value that rises from the floor need not be superlinear between the first two sizes.
        if abs(evaluate(sizes[0])) <= floor * sizes[0] and len(sizes) > MIN_SIZE_COUNT:
            sizes = sizes[1:]
        values = clip_values(sizes)
        if not _is_superlinear(sizes, values):
            return None
        return Violation(pattern, float(fit_log_log_slopes(sizes, np.array(values))), tuple(sizes))

    def find_first_violation(
        self, patterns: Iterable[Composition], variance: bool = False
    ) -> Violation | None:
        """Return the first pattern whose mean over Gaussian vectors exceeds every bound C n.

        With `variance`, test the variance of each pattern instead (Lemma A.3).
        """
        for pattern in patterns:
            self.pattern_count += 1
            evaluate = cache(pattern.variance if variance else pattern.mean)
            magnitudes = [abs(evaluate(n)) for n in self.screening_sizes]
            self.max_magnitudes = np.maximum(self.max_magnitudes, magnitudes)
            scale = math.prod(map(self._get_scale, pattern.tensors))
            floor = _NOISE_FLOOR * (scale**2 if variance else scale)
            if growth := self._measure_growth(pattern, evaluate, floor):
                if is_growth_sustained(growth.sizes, list(map(evaluate, growth.sizes))):
                    return growth
                self.unresolved.append(growth)
        return None

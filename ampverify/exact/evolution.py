"""State evolution for polynomials, in the arithmetic of their coefficients."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def compute_gaussian_moment(k: int, variance: Any = 1) -> Any:
    return 0 if k % 2 else math.prod(range(1, k, 2)) * variance ** (k // 2)


def compute_mixed_moment(
    k: int, mean: Any, variance: Any, signal_moment: Callable[[int], Any], extra: int = 0
) -> Any:
    """Return E v^extra (mean v + sqrt(variance) Z)^k."""
    return sum(
        math.comb(k, j)
        * mean**j
        * signal_moment(j + extra)
        * compute_gaussian_moment(k - j, variance)
        for j in range(k + 1)
    )


def compute_polynomial_state_evolution(
    polynomials: Sequence[Sequence[Any]],
    snr: Any = 0,
    signal_moment: Callable[[int], Any] = lambda _: 1,
) -> tuple[Any, Any]:
    """Return (mean, variance) such that x^t tends to mean v + sqrt(variance) Z, from x^0 = 1."""
    first = sum(polynomials[0])
    mean, variance = snr * signal_moment(1) * first, first**2
    for f in polynomials[1:]:
        square = np.convolve(np.array(f, object), np.array(f, object))
        overlap, variance = (
            sum(
                c * compute_mixed_moment(k, mean, variance, signal_moment, extra)
                for k, c in enumerate(g)
            )
            for g, extra in ((f, 1), (square, 0))
        )
        mean = snr * overlap
    return mean, variance

"""Polynomial approximants of Lipschitz maps, in the same class (Definition 2.7)."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.polynomial import polynomial

from ampverify.functions.anisotropic import Anisotropic
from ampverify.functions.local import Local
from ampverify.functions.maps import Separable
from ampverify.functions.scalars import Polynomial, Scalar
from ampverify.functions.spectral import Spectral

Approximable = Separable | Local | Anisotropic | Spectral

# In standard deviations. An orthonormal polynomial times the density is below 1e-15 at the ends.
_GRID_RADIUS, _GRID_SIZE = 12, 4801


class _Recorder(Scalar):
    """The identity function, which records its arguments."""

    def __init__(self) -> None:
        self.arguments: list[np.ndarray] = []

    def __call__(self, x: np.ndarray) -> np.ndarray:
        self.arguments.append(x)
        return x

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return np.ones_like(x)


def fit_approximant(function: Approximable, inputs: np.ndarray, degree: int) -> Approximable:
    """The same map, its scalar replaced by the least-squares polynomial over rows of `inputs`."""
    recorder = _Recorder()
    replace(function, scalar=recorder)(np.asarray(inputs))
    arguments = np.concatenate(recorder.arguments)
    powers = range(1, degree + 1, 2) if isinstance(function, Spectral) else range(degree + 1)
    coefficients = polynomial.polyfit(arguments, function.scalar(arguments), list(powers))
    return replace(function, scalar=Polynomial(tuple(coefficients.tolist())))


def _iterate_hermite_polynomials(x: np.ndarray, degree: int) -> Iterator[np.ndarray]:
    """Yield the polynomials that are orthonormal under N(0, 1). NumPy's overflow at high degree."""
    previous, current = np.zeros_like(x), np.ones_like(x)
    for k in range(degree + 1):
        yield current
        previous, current = current, (x * current - math.sqrt(k) * previous) / math.sqrt(k + 1)


def project_on_hermite(scalar: Scalar, deviation: float, degree: int, x: np.ndarray) -> np.ndarray:
    """Evaluate at `x` the polynomial that is closest to `scalar` under N(0, `deviation`^2)."""
    grid = np.linspace(-_GRID_RADIUS, _GRID_RADIUS, _GRID_SIZE)
    density = np.exp(-(grid**2) / 2)
    weights = scalar(deviation * grid) * density / density.sum()
    on_grid, at_x = (_iterate_hermite_polynomials(v, degree) for v in (grid, x / deviation))
    total = np.zeros(x.shape)
    for grid_values, values in zip(on_grid, at_x, strict=True):
        total += (weights @ grid_values) * values
    return total

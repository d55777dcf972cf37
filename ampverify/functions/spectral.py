"""Spectral maps (Proposition 2.19): a function of the singular values."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.functions.maps import FusedDivergenceMap, Generators
from ampverify.functions.scalars import Scalar
from ampverify.specs import recipe
from ampverify.stats.moments import unwrap_scalar
from ampverify.tensors.grid import get_grid_shape

# Near the square root of float64 precision. Closer singular values use the derivative instead.
_MIN_RELATIVE_GAP = 1e-8


@lru_cache(maxsize=8)
def _list_index_pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices i and j of all pairs with i < j."""
    return np.triu_indices(count, 1)


@recipe
class Spectral(FusedDivergenceMap):
    """A map that applies a function to the singular values of a matrix (Proposition 2.19).

    The vector x holds an M x N matrix U D V', column after column. The result is sqrt(N) U
    g(D / sqrt(N)) V'. If g is an odd `Polynomial`, this is a polynomial in x.

    Parameters
    ----------
    scalar : Scalar
        The function g, with g(0) = 0.
    rows : int, optional
        The number of rows M. By default the matrix is as close to square as n allows.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import SoftThreshold
    >>> np.allclose(Spectral(SoftThreshold(1.0))(np.array([0.5, 0.0, 0.0, 0.2])), 0)
    True
    """

    scalar: Scalar
    rows: int | None = None

    def __post_init__(self) -> None:
        if self.scalar(np.zeros(1))[0] != 0:
            raise InputError(f"scalar={self.scalar!r} must be 0 at 0 to act on singular values")

    def _compute_value_and_spectrum(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value, and the scaled singular values of x. Both are NaN if x is not finite."""
        m, n = get_grid_shape(x.shape[-1], self.rows)
        is_finite = np.isfinite(x).all(axis=-1, keepdims=True)
        matrix = np.where(is_finite, x / math.sqrt(n), 0.0).reshape(*x.shape[:-1], n, m).mT
        left, s, right = np.linalg.svd(matrix, full_matrices=False)
        product = (left * self.scalar.evaluate(s)[..., None, :]) @ right
        value = math.sqrt(n) * product.mT.reshape(x.shape)
        return np.where(is_finite, value, np.nan), np.where(is_finite, s, np.nan)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._compute_value_and_spectrum(x)[0]

    def value_and_divergence(self, x: np.ndarray, rng: Generators) -> tuple[np.ndarray, Any]:
        """The formula of Candes, Sing-Long and Trzasko (2013), in divided differences."""
        value, spectrum = self._compute_value_and_spectrum(x)
        images, derivatives = self.scalar.evaluate_with_derivative(spectrum)
        rank, tolerance = spectrum.shape[-1], _MIN_RELATIVE_GAP * spectrum[..., :1]

        def sum_quotients(
            numerators: np.ndarray, denominators: np.ndarray, limits: np.ndarray
        ) -> np.ndarray:
            """Sum the quotients, with `limits` where the denominator, never negative, is near 0."""
            is_separated = ~(denominators <= tolerance)  # a NaN is divided, and so propagates
            quotients = np.divide(numerators, denominators, out=limits.copy(), where=is_separated)
            return quotients.sum(axis=-1)

        # The singular values are in descending order, and each pair appears once.
        rows = np.array([spectrum, images, derivatives])
        (s, g, slope), (next_s, next_g, next_slope) = (
            rows.take(indices, axis=-1) for indices in _list_index_pairs(rank)
        )
        limits = (slope + next_slope) / 2
        pairs = sum_quotients(g - next_g, s - next_s, limits)
        pairs += sum_quotients(g + next_g, s + next_s, limits)
        ratios = sum_quotients(images, spectrum, rows[2])
        extra_columns = x.shape[-1] // rank - rank
        trace = pairs + derivatives.sum(axis=-1) + extra_columns * ratios
        return value, unwrap_scalar(trace)

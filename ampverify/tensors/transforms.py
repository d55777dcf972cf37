"""Families of n x n matrices K, one for each condition of Proposition 2.17, and two that fail."""

from functools import lru_cache
from typing import Any

import numpy as np
lazy import scipy.sparse

from ampverify.errors import require_memory
from ampverify.specs import recipe
from ampverify.stats.streams import Stream
from ampverify.tensors.vectors import PeriodicVector
lazy from ampverify.kernels import shared_matrix

_QR_BYTES_PER_ENTRY = 80  # five float64 copies of two matrices


@recipe
class Banded:
    """A circulant band matrix, whose row and column sums are bounded.

    It meets condition 1 of Proposition 2.17. `build(n)` returns a SciPy sparse array.

    Parameters
    ----------
    weights : tuple of float, optional
        The entries K[i + shift + k, i] = weights[k], with indices modulo n.
    shift : int, optional
        The offset of the first weight below the diagonal.

    Examples
    --------
    >>> from ampverify.tensors import Banded
    >>> Banded((1.0, 0.5)).build(3).toarray()[:, 0]
    array([1. , 0.5, 0. ])
    """

    weights: tuple[float, ...] = (1.0,)
    shift: int = 0

    def build(self, n: int) -> Any:
        width = len(self.weights)
        columns = np.repeat(np.arange(n), width)
        rows = (columns + self.shift + np.tile(np.arange(width), n)) % n
        return scipy.sparse.csr_array((np.tile(self.weights, n), (rows, columns)), (n, n), float)


@lru_cache(maxsize=4)
def _sample_shared_bases(n: int, basis: int) -> np.ndarray:
    require_memory(_QR_BYTES_PER_ENTRY * n * n, f"a rotated transform with n={n}")
    q, r = np.linalg.qr(
        Stream(0).child("bases", n).create_generator(basis).standard_normal((2, n, n))
    )
    return q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None, :]


@recipe
class Rotated:
    """The matrix K = O D U' with Haar O and U, which meets condition 2 of Proposition 2.17.

    Parameters
    ----------
    spectrum : tuple of float, optional
        The values that are repeated along the diagonal of D.
    basis : int, optional
        Matrices with the same `basis` share O and U.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Rotated
    >>> np.linalg.svdvals(Rotated((2.0, 1.0)).build(4)).round(6)
    array([2., 2., 1., 1.])
    """

    spectrum: tuple[float, ...] = (1.0,)
    basis: int = 0

    def build(self, n: int) -> Any:
        left, right = _sample_shared_bases(n, self.basis)
        return (left * PeriodicVector(self.spectrum).build(n)) @ right.T


def reflect(x: np.ndarray) -> np.ndarray:
    """Apply the reflection that swaps the first axis with the diagonal to a vector or columns."""
    normal = np.full(len(x), len(x) ** -0.5) - np.eye(1, len(x))[0]
    return x - np.multiply.outer(normal, normal @ x) * (2 / (normal @ normal or 1))


@recipe
class Aligned:
    """The orthogonal matrix of Example 1.1, whose first row and column are constant.

    Together with the all-ones vector, it violates BCP.

    Examples
    --------
    >>> from ampverify.tensors import Aligned
    >>> Aligned().build(4)[0].round(6)
    array([0.5, 0.5, 0.5, 0.5])
    """

    def build(self, n: int) -> Any:
        return reflect(np.eye(n))


@recipe
class Flat:
    """The matrix with every entry n^(-1/2). Its columns have unit norm, but it violates BCP.

    Examples
    --------
    >>> from ampverify.tensors import Flat
    >>> Flat().build(4)[0]
    array([0.5, 0.5, 0.5, 0.5])
    """

    def build(self, n: int) -> Any:
        return np.full((n, n), n**-0.5)


Transform = Banded | Rotated | Aligned | Flat


@lru_cache(maxsize=16)
def get_matrix_and_transpose(transform: Transform, n: int) -> tuple[Any, Any]:
    """Return K and its transpose. They are cached, so callers must not modify them."""
    matrix = transform.build(n)
    return matrix, matrix.T


def multiply_sparse(matrix: Any, x: np.ndarray) -> np.ndarray:
    """Return the product of a SciPy sparse array with a vector, or with each row of a batch."""
    return np.ascontiguousarray((matrix @ x.T).T)


@lru_cache(maxsize=4)
def _pack_transform(transform: Transform, n: int, transposed: bool) -> np.ndarray:
    return shared_matrix.pack_columns(get_matrix_and_transpose(transform, n)[not transposed])


def apply_transform(transform: Transform, x: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Return K x, or K' x if `transposed`, for a vector or for each row of a batch."""
    n = x.shape[-1]
    matrix = get_matrix_and_transpose(transform, n)[transposed]
    if not isinstance(matrix, np.ndarray):
        return multiply_sparse(matrix, x)
    if x.ndim == 1:
        return matrix @ x
    strips = _pack_transform(transform, n, transposed)
    products = shared_matrix.multiply_rows(np.ascontiguousarray(x, float), strips)
    return np.ascontiguousarray(products[:, :n])


@lru_cache(maxsize=16)
def compute_column_products(first: Transform, second: Transform, n: int) -> np.ndarray:
    """Return the diagonal of K_1' K_2, which a divergence needs."""
    return (get_matrix_and_transpose(first, n)[0] * get_matrix_and_transpose(second, n)[0]).sum(
        axis=0
    )

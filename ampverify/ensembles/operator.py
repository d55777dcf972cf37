"""The base class of all ensembles: a real `LinearOperator` that can be converted to an array."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator

from ampverify.errors import InputError, require_memory

_FLOAT = np.dtype(np.float64)


class Operator(LinearOperator):
    """A real random matrix, or a batch of independent ones, as a SciPy `LinearOperator`.

    `wigner`, `rectangular`, `haar` and `spiked` return instances of this class. Products accept
    real or complex arrays with leading batch dimensions, and are computed in double precision.
    Several threads may share an operator, and a copy or a pickle is the same matrix.

    A batch has the shape (R, m, n), and broadcasts as a NumPy array of that shape does. Its
    `matvec` multiplies each replicate by its own row of an array of shape (R, n).

    Parameters
    ----------
    shape : tuple of int
        The numbers of rows and columns, after the number of replicates if it is a batch.
    symmetric : bool
        Whether the matrix equals its transpose.

    Attributes
    ----------
    shape : tuple of int
        The numbers of rows and columns, after the number of replicates if it is a batch.
    symmetric : bool
        Whether the matrix equals its transpose.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.ensembles import rectangular
    >>> matrix = rectangular("laplace", 5, 8, rng=0)
    >>> (matrix @ np.ones((4, 8, 3))).shape
    (4, 5, 3)
    >>> np.allclose(matrix.T @ np.ones(5), matrix.toarray().sum(axis=0))
    True
    """

    def __init__(self, shape: tuple[int, ...], symmetric: bool) -> None:
        super().__init__(_FLOAT, shape)
        self.symmetric = symmetric
        self.replicate_count = math.prod(shape[:-2])

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        """Return A x, or A' x if `transposed`, for each replicate and its row of `x`.

        This is the unchecked product: `x` must be float64, and one matrix is a batch of one.
        """
        raise NotImplementedError

    def _build_arrays(self) -> np.ndarray:
        """Return the matrices as a new float64 array with a leading axis of replicates."""
        raise NotImplementedError

    def split_batch(self) -> Iterator[tuple[slice, Operator]]:
        """Yield consecutive replicates and their matrices, in chunks that fit in cache."""
        yield slice(0, self.replicate_count), self

    def toarray(self) -> np.ndarray:
        """Convert the operator to an array that agrees with all earlier and later products.

        Returns
        -------
        numpy.ndarray
            A new float64 array of shape `shape`.
        """
        byte_count = 2 * _FLOAT.itemsize * math.prod(self.shape)
        require_memory(byte_count, f"a dense matrix of shape={self.shape}")
        return self._build_arrays().reshape(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise InputError(
                "copy=False is impossible, since an operator is not stored as an array"
            )
        return np.asarray(self.toarray(), dtype)

    def __matmul__(self, x: Any) -> Any:
        # SciPy's checks take as long as the whole product of a small matrix.
        is_vector = type(x) is np.ndarray and x.dtype == _FLOAT and x.shape == self.shape[1:]
        if is_vector and self.ndim == 2:
            return self.multiply_rows(x[None], False)[0]
        return super().__matmul__(x)

    def _multiply_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Return the product with each real or complex vector along the last axis of `vectors`."""
        *batch_shape, m, n = self.shape
        if vectors.shape[-1] != n:  # the kernels do not check bounds
            raise InputError(f"x has shape={vectors.shape}, and its last dimension must be {n}")
        if np.iscomplexobj(vectors):
            products = self._multiply_vectors(vectors.real).astype(complex)
            products.imag = self._multiply_vectors(vectors.imag)
            return products
        try:
            leading_shape = np.broadcast_shapes(vectors.shape[:-1], batch_shape)
        except ValueError:
            raise InputError(
                f"x has shape={vectors.shape}, which does not broadcast with shape={self.shape}"
            ) from None
        stacks = np.broadcast_to(vectors, (*leading_shape, n)).reshape(-1, self.replicate_count, n)
        products = np.empty((len(stacks), self.replicate_count, m))
        for stack, out in zip(stacks, products, strict=True):
            out[:] = self.multiply_rows(np.array(stack, _FLOAT, order="C"), False)
        return products.reshape(*leading_shape, m)

    def _matvec(self, x: np.ndarray) -> np.ndarray:
        # SciPy passes a numpy.matrix through as a column, and all other vectors as rows.
        return self._multiply_vectors(np.ravel(x) if isinstance(x, np.matrix) else np.asarray(x))

    def _matmat(self, x: Any) -> np.ndarray:
        columns = x.toarray() if issparse(x) else np.asarray(x)
        # The axis of columns goes first, so that the batch axes of both operands stay aligned.
        columns = np.expand_dims(columns, tuple(range(self.ndim - columns.ndim)))
        products = np.moveaxis(self._multiply_vectors(np.moveaxis(columns, -1, 0)), 0, -1)
        return np.asmatrix(products) if isinstance(x, np.matrix) else products

    def _adjoint(self) -> Operator:
        return self if self.symmetric else _TransposedMatrix(self)

    _transpose = _adjoint


class _TransposedMatrix(Operator):
    def __init__(self, matrix: Operator) -> None:
        *batch_shape, m, n = matrix.shape
        super().__init__((*batch_shape, n, m), symmetric=False)
        self._matrix = matrix

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        return self._matrix.multiply_rows(x, not transposed)

    def _build_arrays(self) -> np.ndarray:
        return self._matrix._build_arrays().mT

    def split_batch(self) -> Iterator[tuple[slice, Operator]]:
        for replicates, chunk in self._matrix.split_batch():
            yield replicates, _TransposedMatrix(chunk)

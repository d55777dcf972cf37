"""The matrices that a solver receives, as arrays or as operators."""

from typing import Any, Protocol

import numpy as np

from ampverify.stats.streams import create_generator
lazy from ampverify.ensembles import sample_dense_block
lazy from ampverify.ensembles.lazy import LazyGaussian

_BLOCK_ROW_COUNT = 64  # rows that stay in cache after conversion to float32


class DesignMatrix(Protocol):
    shape: tuple[int, ...]

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        """Return A x, or A' x if `adjoint`, for a vector `x` or for each row of an array."""

    def toarray(self) -> np.ndarray:
        """Return a copy of the entries in double precision."""

    def get_worker_values(self) -> dict[str, Any]:
        """Return the values from which a worker builds an array, or none for an operator."""

    def get_replay_arrays(self) -> dict[str, Any]:
        """Return the arrays that represent the matrix in a replay file."""


class QuantizedMatrix:
    """The matrix `scale * codes`. The solver receives a float64 copy and may modify it."""

    def __init__(self, codes: np.ndarray, scale: float) -> None:
        self.codes, self.scale, self.shape = codes, scale, codes.shape

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        # Normalise first, since a diverging solver's vectors would overflow float32.
        magnitude = np.abs(x).max(axis=-1, keepdims=True) + 1e-300
        normalized = (x / magnitude).astype(np.float32)
        product = np.zeros((*x.shape[:-1], self.shape[1] if adjoint else self.shape[0]))
        for start in range(0, self.shape[0], _BLOCK_ROW_COUNT):
            rows = slice(start, start + _BLOCK_ROW_COUNT)
            block = self.codes[rows].astype(np.float32, copy=False)
            if adjoint:
                product += normalized[..., rows] @ block
            else:
                product[..., rows] = normalized @ block.T
        return product * (magnitude * self.scale)

    def toarray(self) -> np.ndarray:
        return np.multiply(self.codes, self.scale, dtype=np.result_type(self.codes, float))

    def get_worker_values(self) -> dict[str, Any]:
        return {"codes": self.codes, "scale": self.scale}

    def get_replay_arrays(self) -> dict[str, Any]:
        return {"A": self.toarray()}


class DenseMatrix(QuantizedMatrix):
    """A real or complex array, whose products have the precision of its entries."""

    def __init__(self, entries: np.ndarray) -> None:
        super().__init__(entries, 1.0)

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        x = np.ascontiguousarray(x, self.codes.dtype)
        product = (x.conj() @ self.codes).conj() if adjoint else x @ self.codes.T
        return product.astype(np.result_type(self.codes, float), order="C", copy=False)


class OperatorMatrix:
    """A matrix that the solver receives as an operator."""

    def __init__(self, matrix: DesignMatrix) -> None:
        self.shape, self._matrix = matrix.shape, matrix

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        return self._matrix.multiply(x, adjoint)

    def toarray(self) -> np.ndarray:
        return self._matrix.toarray()

    def get_worker_values(self) -> dict[str, Any]:
        return {}

    def get_replay_arrays(self) -> dict[str, Any]:
        return self._matrix.get_replay_arrays()


class LazyGaussianMatrix:
    """A Gaussian operator that is sampled only on the span of the vectors it multiplies."""

    def __init__(self, m: int, n: int, rng: np.random.Generator) -> None:
        self.shape: tuple[int, ...] = (m, n)
        self._operator = LazyGaussian((m, n), False, create_generator(rng))

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        operator = self._operator.T if adjoint else self._operator
        return operator @ x if x.ndim == 1 else np.array([operator @ row for row in x])

    def toarray(self) -> np.ndarray:
        return self._operator.toarray()

    def get_worker_values(self) -> dict[str, Any]:
        return {}

    def get_replay_arrays(self) -> dict[str, Any]:
        return self._operator.get_recorded_products()


def sample_iid_matrix(law: Any, m: int, n: int, rng: np.random.Generator) -> QuantizedMatrix:
    """Return an m x n matrix with independent entries of `law` and variance 1/m.

    The default law is Rademacher, under which per-coordinate variances are scalars.
    """
    return QuantizedMatrix(*sample_dense_block("rademacher" if law is None else law, m, n, rng))


def sample_wigner_matrix(law: Any, n: int, rng: np.random.Generator) -> QuantizedMatrix:
    """Return a symmetric n x n matrix whose entries are of `law` and have variance 1/n."""
    square = sample_iid_matrix(law, n, n, rng)
    codes = np.where(np.tri(n, dtype=bool), square.codes, square.codes.T)
    return QuantizedMatrix(codes, square.scale)


def multiply_columns(matrix: DesignMatrix, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
    """Return A x, or A' x if `adjoint`, for a vector `x` or for each column of an array."""
    return np.ascontiguousarray(matrix.multiply(x.T, adjoint).T)

"""U diag(s) V', with Haar singular vectors and geometrically spaced singular values."""

from typing import Any

lazy import numpy as np

from ampverify.models.matrices.family import MatrixFamily
from ampverify.models.matrices.iid import IidFamily
lazy from ampverify.models.design_matrices import DenseMatrix, DesignMatrix

# From this aspect ratio on, a Gaussian matrix has a condition number below about 40.
_MIN_CHOLESKY_ASPECT_RATIO = 1.1


def _sample_gaussian(m: int, n: int, rng: np.random.Generator, dtype: type) -> np.ndarray:
    return rng.standard_normal((m, 2 * n if dtype is complex else n)).view(dtype)


def _sample_haar_columns(m: int, n: int, rng: np.random.Generator, dtype: type) -> np.ndarray:
    basis, triangle = np.linalg.qr(_sample_gaussian(m, n, rng, dtype))
    return basis * np.sign(triangle.diagonal())  # QR alone does not give Haar columns


def _multiply_by_haar_rows(factor: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return `factor` times a Haar matrix with `n` columns and orthonormal rows."""
    rank, dtype = len(factor), complex if np.iscomplexobj(factor) else float
    if n < _MIN_CHOLESKY_ASPECT_RATIO * rank:
        return factor @ _sample_haar_columns(n, rank, rng, dtype).T
    # If G G' = L L', then L^-1 G is such a matrix, at a fraction of the cost of a QR.
    gaussian = _sample_gaussian(rank, n, rng, dtype)
    triangle = np.linalg.cholesky(gaussian @ gaussian.conj().T)
    return np.linalg.solve(triangle.T, factor.T).T @ gaussian


class IllConditionedFamily(MatrixFamily):
    suits_amp = False

    def sample(self, m: int, n: int, rng: np.random.Generator, law: Any) -> DesignMatrix:
        """A given `law` selects independent entries instead, since a Haar matrix has no choice."""
        if law is not None:
            return IidFamily(self.dtype).sample(m, n, rng, law)
        rank = min(m, n)
        values = np.geomspace(1, 1 / self.condition, rank)
        values *= np.sqrt(n / (values @ values))
        factor = _sample_haar_columns(rank, rank, rng, self.dtype) * values
        wide = _multiply_by_haar_rows(factor, max(m, n), rng)
        return DenseMatrix(wide if m <= n else np.ascontiguousarray(wide.T))

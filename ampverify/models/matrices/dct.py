"""Random rows of an orthonormal DCT, whose columns have random signs, or phases if complex."""

from typing import Any

lazy import numpy as np
lazy from scipy import fft

from ampverify.models.matrices.family import MatrixFamily


class _SubsampledDct:
    """Random `rows` and `columns` of a DCT of size max(m, n). A product takes one transform."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
        self.shape: tuple[int, ...] = (len(rows), len(columns))
        self._rows, self._columns, self._weights = rows, columns, weights

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        padded = np.zeros((*x.shape[:-1], max(self.shape)), np.result_type(x, self._weights))
        if adjoint:
            padded[..., self._rows] = x
            return fft.idct(padded, norm="ortho").take(self._columns, -1) * self._weights.conj()
        padded[..., self._columns] = x * self._weights
        return fft.dct(padded, norm="ortho").take(self._rows, -1)

    def toarray(self) -> np.ndarray:
        m, n = self.shape
        if m > n:
            return self.multiply(np.eye(n)).T
        return self.multiply(np.eye(m), adjoint=True).conj()

    def get_worker_values(self) -> dict[str, Any]:
        return {"codes": self.toarray(), "scale": 1.0}

    def get_replay_arrays(self) -> dict[str, Any]:
        return {"A": self.toarray()}


class DctFamily(MatrixFamily):
    has_entry_law = False

    def sample(self, m: int, n: int, rng: np.random.Generator, law: Any) -> _SubsampledDct:
        size = max(m, n)
        rows, columns = (np.sort(rng.permutation(size)[:count]) for count in (m, n))
        if self.dtype is complex:
            units = np.exp(2j * np.pi * rng.random(n))
        else:
            units = rng.choice([-1.0, 1.0], n)
        return _SubsampledDct(rows, columns, units * (size / m) ** 0.5)

"""Independent entries whose variances form a band of blocks.

This is the (omega, Lambda) base matrix of Rush, Hsieh and Venkataramanan, "Capacity-achieving
Spatially Coupled Sparse Superposition Codes with AMP Decoding".
"""

from typing import Any

lazy import numpy as np

from ampverify.models.matrices.family import MatrixFamily
from ampverify.models.matrices.iid import IidFamily
lazy from ampverify.models.design_matrices import DenseMatrix, QuantizedMatrix
lazy from ampverify.models.problem import MatrixEnsemble

# Few and large blocks, since the bias of a coefficient is inversely proportional to their size.
_WIDTH, _COLUMN_BLOCK_COUNT = 2, 4
_ROW_BLOCK_COUNT = _COLUMN_BLOCK_COUNT + _WIDTH - 1
_GAIN = _ROW_BLOCK_COUNT / _WIDTH  # the variance inside the band, times m


def _build_band() -> np.ndarray:
    lags = np.subtract.outer(np.arange(_ROW_BLOCK_COUNT), np.arange(_COLUMN_BLOCK_COUNT))
    return (lags >= 0) & (lags < _WIDTH)


class CoupledFamily(MatrixFamily):
    suits_vamp = False
    row_multiple, column_multiple = _ROW_BLOCK_COUNT, _COLUMN_BLOCK_COUNT

    def sample(self, m: int, n: int, rng: np.random.Generator, law: Any) -> QuantizedMatrix:
        matrix = IidFamily(self.dtype).sample(m, n, rng, law)
        row_count, column_count = m // _ROW_BLOCK_COUNT, n // _COLUMN_BLOCK_COUNT
        blocks = matrix.codes.reshape(_ROW_BLOCK_COUNT, row_count, -1, column_count)
        blocks *= _build_band()[:, None, :, None]
        if isinstance(matrix, DenseMatrix):
            return DenseMatrix(matrix.codes * _GAIN**0.5)
        return QuantizedMatrix(matrix.codes, matrix.scale * _GAIN**0.5)

    def describe_ensemble(self, m: int, n: int) -> MatrixEnsemble:
        return MatrixEnsemble(
            _build_band() * (_GAIN / m),
            row_blocks=np.arange(m) * _ROW_BLOCK_COUNT // m,
            column_blocks=np.arange(n) * _COLUMN_BLOCK_COUNT // n,
        )

"""The product A'A of many small matrices, for which BLAS spends most of its time on packing."""

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.simd import load_pair, load_strided, multiply_add, splat_pair, store


@kernel
def _pack_strips(matrix: np.ndarray, strips: np.ndarray) -> None:
    """Copy each group of eight columns to a contiguous strip, and leave the padding as it is."""
    m, n = matrix.shape
    for i in range(m):
        for c in range(n // 8):
            store(strips, 8 * (c * m + i), load_pair(matrix, i * n + 8 * c))
        for j in range(n % 8):
            strips[n // 8, i, j] = matrix[i, n - n % 8 + j]


@kernel
def _multiply_strips(left: np.ndarray, right: np.ndarray, block: np.ndarray) -> None:
    """Write the 8 x 8 product of the transpose of `left` with `right` to `block`."""
    for row in (0, 4):
        y0 = y1 = y2 = y3 = splat_pair(0)
        for k in range(len(right)):
            entries = load_pair(right, 8 * k)
            y0 = multiply_add(entries, splat_pair(left[k, row]), y0)
            y1 = multiply_add(entries, splat_pair(left[k, row + 1]), y1)
            y2 = multiply_add(entries, splat_pair(left[k, row + 2]), y2)
            y3 = multiply_add(entries, splat_pair(left[k, row + 3]), y3)
        store(block, 8 * row, y0)
        store(block, 8 * row + 8, y1)
        store(block, 8 * row + 16, y2)
        store(block, 8 * row + 24, y3)


@kernel
def _store_symmetric_block(block: np.ndarray, row: int, column: int, out: np.ndarray) -> None:
    """Write an 8 x 8 `block` of the lower triangle, and its transpose. Its padding is left out."""
    n = len(out)
    if row + 8 <= n:
        for i in range(8):
            store(out, (row + i) * n + column, load_pair(block, 8 * i))
            store(out, (column + i) * n + row, load_strided(block, i, 8))
        return
    for i in range(n - row):
        for j in range(min(8, n - column)):
            out[row + i, column + j] = out[column + j, row + i] = block[i, j]


@kernel
def compute_gram_matrices(matrices: np.ndarray) -> np.ndarray:
    """Return A'A for each matrix of a contiguous batch, from the blocks of one triangle."""
    count, m, n = matrices.shape
    outs, strips, block = np.empty((count, n, n)), np.zeros(((n + 7) // 8, m, 8)), np.empty((8, 8))
    for r in range(count):
        out = outs[r]
        _pack_strips(matrices[r], strips)
        for a in range(len(strips)):
            for b in range(a + 1):
                _multiply_strips(strips[a], strips[b], block)
                _store_symmetric_block(block, 8 * a, 8 * b, out)
    return outs

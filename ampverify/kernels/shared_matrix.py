"""The product of many vectors with one dense matrix.

BLAS rounds a row differently according to how many rows there are. Here every row takes the same
sequence of operations, so that a replicate's result does not depend on the size of its batch.
"""

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.simd import load_pair, multiply_add, splat_pair, store


@kernel
def pack_columns(matrix: np.ndarray) -> np.ndarray:
    """Split `matrix` into contiguous strips of eight columns, the last padded with zeros."""
    m, n = matrix.shape
    strips = np.zeros(((n + 7) // 8, m, 8))
    for i in range(m):
        for j in range(n):
            strips[j // 8, i, j % 8] = matrix[i, j]
    return strips


@kernel
def multiply_rows(xs: np.ndarray, strips: np.ndarray) -> np.ndarray:
    """Return `xs` times the packed matrix, including its padding columns."""
    ys, last = np.empty((len(xs), 8 * len(strips))), len(xs) - 1
    for c in range(len(strips)):
        strip = strips[c]
        for r0 in range(0, len(xs), 4):
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            x0, x1, x2, x3 = xs[r0], xs[r1], xs[r2], xs[r3]
            y0 = y1 = y2 = y3 = splat_pair(0)
            for i in range(x0.size):
                entries = load_pair(strip, 8 * i)
                y0 = multiply_add(entries, splat_pair(x0[i]), y0)
                y1 = multiply_add(entries, splat_pair(x1[i]), y1)
                y2 = multiply_add(entries, splat_pair(x2[i]), y2)
                y3 = multiply_add(entries, splat_pair(x3[i]), y3)
            store(ys[r0], 8 * c, y0)
            store(ys[r1], 8 * c, y1)
            store(ys[r2], 8 * c, y2)
            store(ys[r3], 8 * c, y3)
    return ys

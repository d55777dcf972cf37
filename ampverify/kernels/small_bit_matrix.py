"""Products in float64 with one or two small planes of bits, in the tiles of `bit_matrix`.

A code stands for eight adjacent entries of a row, which are loaded from a table. For one plane it
is a byte of the tile. For two planes it has 16 bits, and each byte holds four bits of each plane.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.simd import (
    concatenate_vectors,
    load,
    load_pair,
    multiply_add,
    splat_pair,
    store,
)


@kernel
def _copy_aligned(values: np.ndarray) -> np.ndarray:
    """Return a copy. Unlike NumPy, numba aligns it so that no vector straddles two cache lines."""
    return values.copy()


@lru_cache(maxsize=64)  # 1 MiB of tables
def build_table(*weights: float) -> np.ndarray:
    """Return the entries that each byte of a code stands for, given the weights of the planes."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little")
    return _copy_aligned((np.array(weights, float) @ bits.reshape(256, len(weights), -1)).ravel())


@kernel
def interleave_planes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the 16-bit codes of two planes, whose tiles are given as bytes."""
    first_bytes, second_bytes = first.ravel(), second.ravel()
    codes = np.empty(first.size, np.uint16)
    for i in range(codes.size):
        a, b = first_bytes[i], second_bytes[i]
        codes[i] = (a & 15) | (b & 15) << 4 | (a & 240) << 4 | (b & 240) << 8
    return codes.reshape(first.shape)


@kernel
def _load_entries(table: np.ndarray, code: Any) -> Any:
    if isinstance(code, np.uint8):
        return load_pair(table, 8 * code)
    return concatenate_vectors(load(table, 4 * (code & 255)), load(table, 4 * (code >> 8)))


@kernel
def multiply_transposed(
    codes: np.ndarray, table: np.ndarray, shape: tuple[int, int], xs: np.ndarray, ys: np.ndarray
) -> None:
    """Add A'x to y, for A of the given `shape`. A tile has 128 codes, and x and y are padded."""
    row_count, column_count = shape
    one = splat_pair(1.0)
    for replicate in range(len(codes)):
        tiles, x, y = codes[replicate], xs[replicate], ys[replicate]
        for c in range(column_count // 32):
            y0, y1 = load_pair(y, 32 * c), load_pair(y, 32 * c + 8)
            y2, y3 = load_pair(y, 32 * c + 16), load_pair(y, 32 * c + 24)
            for r in range(len(tiles)):
                tile, x_tile = tiles[r, c], x[32 * r :]
                for i in range(min(32, row_count - 32 * r)):
                    factor = splat_pair(x_tile[i])
                    y0 = multiply_add(_load_entries(table, tile[i]), factor, y0)
                    y1 = multiply_add(_load_entries(table, tile[i + 32]), factor, y1)
                    y2 = multiply_add(_load_entries(table, tile[i + 64]), factor, y2)
                    y3 = multiply_add(_load_entries(table, tile[i + 96]), factor, y3)
            store(y, 32 * c, y0)
            store(y, 32 * c + 8, y1)
            store(y, 32 * c + 16, y2)
            store(y, 32 * c + 24, y3)
        # The last tile is partly padding. Each group of its columns has four partial sums.
        for j in range(column_count // 32 * 32, column_count, 8):
            y0 = load_pair(y, j)
            y1 = y2 = y3 = splat_pair(0)
            for r in range(len(tiles)):
                group, x_tile = tiles[r, j // 32][4 * (j % 32) :], x[32 * r :]
                for k in range(min(8, (row_count - 32 * r + 3) // 4)):
                    i = 4 * k
                    y0 = multiply_add(_load_entries(table, group[i]), splat_pair(x_tile[i]), y0)
                    i += 1
                    y1 = multiply_add(_load_entries(table, group[i]), splat_pair(x_tile[i]), y1)
                    i += 1
                    y2 = multiply_add(_load_entries(table, group[i]), splat_pair(x_tile[i]), y2)
                    i += 1
                    y3 = multiply_add(_load_entries(table, group[i]), splat_pair(x_tile[i]), y3)
            store(y, j, multiply_add(multiply_add(y0, one, y1), one, multiply_add(y2, one, y3)))

"""Products with narrow stored entries (uint16, int32, float32), in float64.

A panel has eight rows, so x and y are loaded once for eight entries and eight memory streams
are read at once. A rectangle's panels of eight rows span all columns; a triangle's panel
p spans 8 p + 8, of which only entries below the diagonal count.

32-bit entries are stored row after row. 16-bit codes are stored four rows to a word, and a code c
stands for 1 + c / 2^20: moving its bytes into a mantissa is faster than converting it.

Row r of `data`, `xs` and `ys` belongs to replicate r. Each kernel covers panels start..stop. Both
dimensions, x and y are padded to multiples of 8.
"""

from typing import Any

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.simd import (
    WIDTH,
    add_lane_sums,
    load_strided,
    multiply_add,
    prefetch,
    store,
    widen,
)
from ampverify.kernels.simd import load_native as load
from ampverify.kernels.simd import splat_native as splat

Rows = tuple[Any, Any, Any, Any]  # one vector for each of four rows
_PREFETCH_DISTANCE = 4096  # entries, which is two or four memory pages
_MAX_PREFETCHED_WIDTH = 256  # the processor follows longer rows of 32-bit entries by itself
_BELOW_DIAGONAL = -np.tri(8, k=-1, dtype=np.int64)  # all bits set where an 8 x 8 block counts


@kernel
def _load_entries(data: np.ndarray, position: int, width: int, j: int) -> Rows:
    """Load `WIDTH` columns from column `j` of the four rows that start at `position`."""
    if isinstance(data[0], np.uint16) or width <= _MAX_PREFETCHED_WIDTH:
        prefetch(data, position + 4 * j + _PREFETCH_DISTANCE)
    if isinstance(data[0], np.uint16):
        codes, mask, one = load(data, position + 4 * j), splat(0xFFFF << 32), splat(1.0)
        return (
            (codes << splat(32)) & mask | one,
            (codes << splat(16)) & mask | one,
            codes & mask | one,
            (codes >> splat(16)) & mask | one,
        )
    return (
        widen(data, position + j),
        widen(data, position + j + width),
        widen(data, position + j + 2 * width),
        widen(data, position + j + 3 * width),
    )


@kernel
def _load_entry(data: np.ndarray, position: int, width: int, row: int, j: int) -> float:
    """Load one entry of the panel that starts at `position`."""
    # An unsigned index needs no test for a negative value, which would prevent vectorisation.
    if isinstance(data[0], np.uint16):
        return 1.0 + data[np.uint64(position + (row & 4) * width + 4 * j + (row & 3))] * 2.0**-20
    return np.float64(data[np.uint64(position + row * width + j)])


@kernel
def _splat_rows(x: np.ndarray, i: int) -> Rows:
    return splat(x[i]), splat(x[i + 1]), splat(x[i + 2]), splat(x[i + 3])


@kernel
def _accumulate_rows(a: Rows, x: Any, y: Rows) -> Rows:
    return (
        multiply_add(a[0], x, y[0]),
        multiply_add(a[1], x, y[1]),
        multiply_add(a[2], x, y[2]),
        multiply_add(a[3], x, y[3]),
    )


@kernel
def _accumulate_columns(a: Rows, x: Rows, y: Any) -> Any:
    return multiply_add(
        a[3], x[3], multiply_add(a[2], x[2], multiply_add(a[1], x[1], multiply_add(a[0], x[0], y)))
    )


@kernel
def _mask_rows(a: Rows, row: int, column: int) -> Rows:
    """Clear the entries on and above the diagonal, given the position in the diagonal block."""
    index = 8 * row + column
    return (
        a[0] & load(_BELOW_DIAGONAL, index),
        a[1] & load(_BELOW_DIAGONAL, index + 8),
        a[2] & load(_BELOW_DIAGONAL, index + 16),
        a[3] & load(_BELOW_DIAGONAL, index + 24),
    )


@kernel
def multiply_symmetric(
    data: np.ndarray, xs: np.ndarray, ys: np.ndarray, start: int, stop: int
) -> None:
    """Add (L + L')x to y, in one pass over the triangle L."""
    for r in range(len(data)):
        entries, x, y = data[r], xs[r], ys[r]
        for i in range(8 * start, 8 * stop, 8):
            width = i + 8
            position = i * width // 2
            x_upper, x_lower = _splat_rows(x, i), _splat_rows(x, i + 4)
            y_upper = y_lower = (splat(0), splat(0), splat(0), splat(0))
            for j in range(0, i, WIDTH):
                upper = _load_entries(entries, position, width, j)
                y_upper = _accumulate_rows(upper, load(x, j), y_upper)
                partial_sum = _accumulate_columns(upper, x_upper, load(y, j))
                lower = _load_entries(entries, position + 4 * width, width, j)
                y_lower = _accumulate_rows(lower, load(x, j), y_lower)
                store(y, j, _accumulate_columns(lower, x_lower, partial_sum))
            for j in range(i, width, WIDTH):  # a test for this block would slow the loop above
                upper = _mask_rows(_load_entries(entries, position, width, j), 0, j - i)
                lower = _mask_rows(_load_entries(entries, position + 4 * width, width, j), 4, j - i)
                y_upper = _accumulate_rows(upper, load(x, j), y_upper)
                y_lower = _accumulate_rows(lower, load(x, j), y_lower)
                partial_sum = _accumulate_columns(upper, x_upper, load(y, j))
                store(y, j, _accumulate_columns(lower, x_lower, partial_sum))
            add_lane_sums(y, i, y_upper)
            add_lane_sums(y, i + 4, y_lower)


@kernel
def _apply_affine(a: Rows, weight: Any, offset: Any) -> Rows:
    return (
        multiply_add(a[0], weight, offset),
        multiply_add(a[1], weight, offset),
        multiply_add(a[2], weight, offset),
        multiply_add(a[3], weight, offset),
    )


@kernel
def _square_rows(a: Rows) -> Rows:
    zero = splat(0)
    return (
        multiply_add(a[0], a[0], zero),
        multiply_add(a[1], a[1], zero),
        multiply_add(a[2], a[2], zero),
        multiply_add(a[3], a[3], zero),
    )


@kernel
def multiply_with_squares(
    weight: float,
    offset: float,
    data: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the symmetric products with entries `weight` L + `offset` and with their squares.

    x and y each hold two vectors end to end: that for the entries, then that for the squares.
    """
    half, weights, offsets = xs.shape[1] // 2, splat(weight), splat(offset)
    for r in range(len(data)):
        entries, x, y = data[r], xs[r], ys[r]
        for i in range(8 * start, 8 * stop, 4):
            panel_row = i - i % 8
            width = panel_row + 8
            position = panel_row * width // 2 + (i - panel_row) * width
            x_rows, x_square_rows = _splat_rows(x, i), _splat_rows(x, half + i)
            sums = sums_squares = (splat(0), splat(0), splat(0), splat(0))
            for j in range(0, i + 4, WIDTH):
                a = _apply_affine(_load_entries(entries, position, width, j), weights, offsets)
                if j >= panel_row:
                    a = _mask_rows(a, i - panel_row, j - panel_row)
                sums = _accumulate_rows(a, load(x, j), sums)
                store(y, j, _accumulate_columns(a, x_rows, load(y, j)))
                a = _square_rows(a)
                sums_squares = _accumulate_rows(a, load(x, half + j), sums_squares)
                store(y, half + j, _accumulate_columns(a, x_square_rows, load(y, half + j)))
            add_lane_sums(y, i, sums)
            add_lane_sums(y, half + i, sums_squares)


@kernel
def multiply(data: np.ndarray, xs: np.ndarray, ys: np.ndarray, start: int, stop: int) -> None:
    """Add Ax to y."""
    width = xs.shape[1]
    for r in range(len(data)):
        entries, x, y = data[r], xs[r], ys[r]
        for i in range(8 * start, 8 * stop, 8):
            upper = lower = (splat(0), splat(0), splat(0), splat(0))
            for j in range(0, width, WIDTH):
                x_lanes = load(x, j)
                upper = _accumulate_rows(
                    _load_entries(entries, i * width, width, j), x_lanes, upper
                )
                lower = _accumulate_rows(
                    _load_entries(entries, (i + 4) * width, width, j), x_lanes, lower
                )
            add_lane_sums(y, i, upper)
            add_lane_sums(y, i + 4, lower)


@kernel
def multiply_transposed(
    data: np.ndarray, xs: np.ndarray, ys: np.ndarray, start: int, stop: int
) -> None:
    """Add A'x to y."""
    width = ys.shape[1]
    for r in range(len(data)):
        entries, x, y = data[r], xs[r], ys[r]
        for i in range(8 * start, 8 * stop, 8):
            x_upper, x_lower = _splat_rows(x, i), _splat_rows(x, i + 4)
            for j in range(0, width, WIDTH):
                upper = _load_entries(entries, i * width, width, j)
                partial_sum = _accumulate_columns(upper, x_upper, load(y, j))
                lower = _load_entries(entries, (i + 4) * width, width, j)
                store(y, j, _accumulate_columns(lower, x_lower, partial_sum))


@kernel
def _mirror_panel(out: np.ndarray, panel_row: int, row_count: int) -> None:
    """Copy a panel's strict lower triangle to its columns, and clear its diagonal."""
    n = len(out)
    vector_count = panel_row if row_count == 8 else 0  # columns of the panel that fill a vector
    for j in range(vector_count):
        store(out, j * n + panel_row, load_strided(out, panel_row * n + j, n))
    for i in range(panel_row, panel_row + row_count):
        for j in range(vector_count, i):
            out[j, i] = out[i, j]
        out[i, i] = 0.0


@kernel
def unpack(data: np.ndarray, triangle: bool, outs: np.ndarray) -> None:
    """Write the stored values to `outs`, which is not padded; of a triangle, L + L'."""
    m, n = outs.shape[1:]
    for r in range(len(data)):
        entries, out = data[r], outs[r]
        for panel_row in range(0, m, 8):
            width = panel_row + 8 if triangle else (n + 7) // 8 * 8
            position = panel_row * width // 2 if triangle else panel_row * width
            row_count = min(8, m - panel_row)
            for i in range(row_count):
                row = out[panel_row + i]
                for j in range(min(width, n)):
                    row[j] = _load_entry(entries, position, width, i, j)
            if triangle:
                _mirror_panel(out, panel_row, row_count)

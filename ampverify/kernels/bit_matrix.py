"""Matrices of one bit an entry, in tiles of 32 x 32.

`tiles[replicate, r, c, g, h]` is a word holding 8 x 8 entries: bit k of its byte i is the entry in
row 32 r + 8 h + i and column 32 c + 8 g + k.

`multiply` looks up the sum over four columns at once, for 64 rows in one instruction. That needs
tables of bytes, so x is put in 40-bit fixed point and its sums are split into 7-bit digits.
The error is proportional to max |x|; `ensembles.plane_sum` handles a wider dynamic range.
A small matrix does not repay those tables, and `small_bit_matrix` works in float64 without them.
"""

from typing import Any

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.simd import (
    concatenate_vectors,
    extract_odd_bytes,
    load,
    lookup_bytes,
    prefetch,
    splat,
    splat_pair,
    store,
)
from ampverify.kernels.vectors import compute_max_magnitude

_DIGIT_COUNT = 6
_STRIP_WIDTH = 32  # tile columns that share tables; their 128 byte sums fit 16 bits
FIXED_POINT_SCALE = 2.0**40 - 1  # a sum of four such values fits in 7 * _DIGIT_COUNT bits
_MIN_MAGNITUDE = 1e-290  # keeps FIXED_POINT_SCALE / max |x| finite


@kernel
def _fill_tables(x: np.ndarray, scale: float, tables: np.ndarray) -> int:
    """Tabulate the digits of each subset sum of four values; return their total bias."""
    sums = np.empty(4 * x.size, np.int64)
    total_bias = 0
    for group in range(x.size // 4):
        a = np.int64(np.rint(x[4 * group] * scale))
        b = np.int64(np.rint(x[4 * group + 1] * scale))
        c = np.int64(np.rint(x[4 * group + 2] * scale))
        d = np.int64(np.rint(x[4 * group + 3] * scale))
        # The bias is minus the smallest subset sum, so that table entries are not negative.
        bias = int(abs(a) + abs(b) + abs(c) + abs(d) - (a + b + c + d)) // 2
        total_bias += bias
        for key in range(16):
            sums[16 * group + key] = (
                bias + a * (key & 1) + b * (key >> 1 & 1) + c * (key >> 2 & 1) + d * (key >> 3)
            )
    for digit in range(_DIGIT_COUNT):
        for i in range(sums.size):
            tables[digit, i] = (np.uint64(sums[i]) >> np.uint64(7 * digit)) & np.uint64(127)
    return total_bias


@kernel
def _sum_digits(
    tiles: np.ndarray,
    upper: int,
    lower: int,
    tile_count: int,
    tables: np.ndarray,
    digit: int,
    sums: np.ndarray,
) -> None:
    """Sum two digits over two runs of tiles: all bytes as 16-bit pairs, and odd bytes apart."""
    prefetch_index = 16 * (upper + (2 + digit // 2 % 2) * tiles.shape[1])
    size, nibble = tables.shape[1], splat_pair(0x0F0F0F0F0F0F0F0F)
    all0 = all1 = odd0 = odd1 = splat_pair(0)
    for g in range(4 * tile_count):
        prefetch(tiles, prefetch_index + 4 * g)  # each pass fetches one of the next two runs
        packed = concatenate_vectors(
            load(tiles, 16 * upper + 4 * g), load(tiles, 16 * lower + 4 * g)
        )
        low, high = packed & nibble, (packed >> splat_pair(4)) & nibble
        table_index = digit * size + 32 * g
        v0 = lookup_bytes(tables, table_index, low) + lookup_bytes(tables, table_index + 16, high)
        v1 = lookup_bytes(tables, table_index + size, low) + lookup_bytes(
            tables, table_index + size + 16, high
        )
        all0, all1, odd0, odd1 = (
            all0 + v0,
            all1 + v1,
            odd0 + extract_odd_bytes(v0),
            odd1 + extract_odd_bytes(v1),
        )
    for k, (pair_sums, odd) in enumerate(((all0, odd0), (all1, odd1))):
        # Even bytes are what is left after the odd ones are taken out, modulo 2^64.
        store(sums, 16 * (digit + k), pair_sums - (odd << splat_pair(8)))
        store(sums, 16 * (digit + k) + 8, odd)


@kernel
def _multiply_strips(
    tiles: np.ndarray, x: np.ndarray, y: np.ndarray, start: int, stop: int
) -> None:
    height, width = tiles.shape[:2]
    tables = np.empty((_DIGIT_COUNT, 128 * min(_STRIP_WIDTH, stop - start)), np.uint8)
    sums = np.empty(16 * _DIGIT_COUNT, np.uint64)
    shorts = sums.view(np.uint16)
    totals = np.empty(64, np.int64)
    for left in range(start, stop, _STRIP_WIDTH):
        tile_count = min(_STRIP_WIDTH, stop - left)
        x_strip = x[32 * left : 32 * (left + tile_count)]
        max_magnitude = compute_max_magnitude(x_strip) + _MIN_MAGNITUDE
        if not np.isfinite(max_magnitude):
            y[:] = np.nan
            return
        total_bias, step = (
            _fill_tables(x_strip, FIXED_POINT_SCALE / max_magnitude, tables),
            max_magnitude / FIXED_POINT_SCALE,
        )
        for r in range(0, height, 2):
            upper, lower = r * width + left, min(r + 1, height - 1) * width + left
            for digit in range(0, _DIGIT_COUNT, 2):
                _sum_digits(tiles, upper, lower, tile_count, tables, digit, sums)
            for k in range(64):
                total = np.int64(-total_bias)
                for digit in range(_DIGIT_COUNT):
                    total += np.int64(shorts[64 * digit + k]) << (7 * digit)
                totals[k] = total
            rows = y[32 * r : 32 * r + 64]
            for k in range(rows.size // 2):
                rows[2 * k] += step * totals[k]
                rows[2 * k + 1] += step * totals[32 + k]


@kernel
def multiply(tiles: np.ndarray, xs: np.ndarray, ys: np.ndarray, start: int, stop: int) -> None:
    """Add to y the product with tile columns start..stop; x and y are padded to whole tiles."""
    for replicate in range(len(tiles)):
        _multiply_strips(tiles[replicate], xs[replicate], ys[replicate], start, stop)


@kernel
def _swap_bits(words: Any, shift: int, mask: int) -> Any:
    difference = (words ^ (words >> splat(shift))) & splat(mask)
    return words ^ difference ^ (difference << splat(shift))


@kernel
def _transpose_words(words: Any) -> Any:
    """Transpose the 8 x 8 bits of each of four words, by swapping ever larger quadrants."""
    return _swap_bits(
        _swap_bits(_swap_bits(words, 7, 0x00AA00AA00AA00AA), 14, 0xCCCC0000CCCC), 28, 0xF0F0F0F0
    )


@kernel
def _transpose_tile(tile: np.ndarray, buffer: np.ndarray) -> None:
    """Write word [h, g] of the transposed tile to `buffer[g, h]`."""
    for g in range(4):
        store(buffer, 4 * g, _transpose_words(load(tile, 4 * g)))


@kernel
def transpose(tiles: np.ndarray, outs: np.ndarray, lower_only: bool) -> None:
    """Write the transposed matrices to `outs`, or those of the tiles below the diagonal alone."""
    buffer = np.empty((4, 4), np.uint64)
    height, width = tiles.shape[1:3]
    for replicate in range(len(tiles)):
        out = outs[replicate]
        for band in range(0, height, 8):  # eight rows of tiles fill whole cache lines of `out`
            for c in range(width):
                for r in range(max(band, c + 1) if lower_only else band, min(band + 8, height)):
                    prefetch(out, 16 * ((c + 2) * height + r))
                    prefetch(out, 16 * ((c + 2) * height + r) + 8)
                    _transpose_tile(tiles[replicate, r, c], buffer)
                    for g in range(4):
                        for h in range(4):
                            out[c, r, h, g] = buffer[g, h]


@kernel
def mirror(tiles: np.ndarray) -> None:
    """Copy the strict lower triangle over the upper one, and clear the diagonal."""
    transpose(tiles, tiles, True)
    buffer = np.empty((4, 4), np.uint64)
    for replicate in range(len(tiles)):
        for r in range(tiles.shape[1]):
            tile = tiles[replicate, r, r]
            _transpose_tile(tile, buffer)
            for g in range(4):
                lower = tile[g, g] & np.uint64(0x7F3F1F0F07030100)
                tile[g, g] = lower | buffer[g, g] & np.uint64(0x0080C0E0F0F8FCFE)
                for h in range(g):
                    tile[g, h] = buffer[h, g]

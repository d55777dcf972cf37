"""The three ways to store raw entries: panels of numbers, single bits, and a sparse list.

A plane is one stored array of raw entries. A symmetric plane has a zero diagonal. Every array
here has a leading axis with one entry for each replicate.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from ampverify.ensembles import threads
from ampverify.errors import require_memory
from ampverify.kernels import bit_matrix, panels, vectors

Shape = tuple[int, int]

# Entries in the smallest chunk whose product costs much more than handing it to a thread.
_MIN_PANEL_CHUNK = 2**20
_MIN_BIT_CHUNK = 2**23
# Up to this many entries, the tables of a fixed-point product cost more than they save.
_MAX_FLOAT_BIT_ENTRIES = 192**2


class EntryStorage(Protocol):
    alignment: int  # vectors are padded to a multiple of this
    relative_error: float  # of a term of a product, over max |x|, beyond that of float64
    is_fused: bool  # whether `fused_product.multiply` computes its products, on one thread

    def add_product(
        self, weight: float, x: np.ndarray, y: np.ndarray, transposed: bool, replicates: slice
    ) -> None:
        """Add `weight` times the products of the given `replicates` with x to the padded y."""

    def toarray(self) -> np.ndarray: ...


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


class _ChunkedProduct:
    """Runs a product kernel on each chunk between successive boundaries, and sums the results."""

    def __init__(self, boundaries: list[int]) -> None:
        self._cuts, self._order = boundaries, range(len(boundaries) - 1)

    def add(
        self, kernel: Callable[..., None], data: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> None:
        boundaries = self._cuts
        if len(boundaries) == 2:
            kernel(data, x, y, *boundaries)
            return
        # Alternate the order, so that a product starts with the chunks that are still in cache.
        self._order = self._order[::-1]
        partial_sums = np.zeros((len(boundaries) - 1, *y.shape))
        threads.run_in_threads(
            lambda k: kernel(data, x, partial_sums[k], boundaries[k], boundaries[k + 1]),
            self._order,
        )
        with np.errstate(over="ignore", invalid="ignore"):  # `PlaneSum` recomputes such a product
            y += partial_sums.sum(axis=0)


class PanelStorage:
    """16 or 32 bits an entry; of a symmetric matrix, one triangle. The caller fills `data`."""

    alignment, relative_error = 8, 0.0

    def __init__(self, replicate_count: int, shape: Shape, symmetric: bool, dtype: type) -> None:
        self._shape, self._symmetric = shape, symmetric
        m, n = round_up(shape[0], 8), round_up(shape[1], 8)
        size = n * (n + 8) // 2 if symmetric else m * n
        byte_count = replicate_count * size * np.dtype(dtype).itemsize
        require_memory(byte_count, f"a matrix of shape={shape}")
        self.data: np.ndarray = np.empty((replicate_count, size), dtype)
        chunk_count = threads.count_chunks(size, _MIN_PANEL_CHUNK)
        self.is_fused = chunk_count == 1
        power = 0.5 if symmetric else 1  # equal areas of a triangle
        self._product = _ChunkedProduct(
            [round((k / chunk_count) ** power * (m // 8)) for k in range(chunk_count + 1)]
        )

    def add_product(
        self, weight: float, x: np.ndarray, y: np.ndarray, transposed: bool, replicates: slice
    ) -> None:
        rectangular_kernel = panels.multiply_transposed if transposed else panels.multiply
        kernel = panels.multiply_symmetric if self._symmetric else rectangular_kernel
        padded = vectors.scale_and_pad(x, weight, self.alignment)
        self._product.add(kernel, self.data[replicates], padded, y)

    def multiply_with_squares(
        self, weight: float, offset: float, x: np.ndarray, w: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Multiply `x` by the matrix `weight` raw + `offset`, and `w` by its squares."""
        n = x.shape[1]
        half = round_up(n, self.alignment)
        pairs, products = np.zeros((2, len(x), 2 * half))
        pairs[:, :n], pairs[:, half : half + n] = x, w
        kernel = partial(panels.multiply_with_squares, weight, offset)
        self._product.add(kernel, self.data, pairs, products)
        return products[:, :n], products[:, half : half + n]

    def toarray(self) -> np.ndarray:
        out = np.empty((len(self.data), *self._shape))
        panels.unpack(self.data, self._symmetric, out)
        return out


def allocate_tiles(replicate_count: int, shape: Shape, copy_count: int) -> np.ndarray:
    """Allocate one bit for each entry, after checking that `copy_count` such arrays fit."""
    rows, columns = -(-shape[0] // 32), -(-shape[1] // 32)
    byte_count = 128 * replicate_count * rows * columns * copy_count
    require_memory(byte_count, f"a matrix of shape={shape}")
    return np.empty((replicate_count, rows, columns, 4, 4), np.uint64)


class BitStorage:
    """Entries 0 or 1. A rectangular matrix also keeps its transpose, once that is used."""

    alignment = 32

    def __init__(self, shape: Shape, symmetric: bool, tiles: np.ndarray) -> None:
        self._shape = shape
        entry_count = math.prod(shape)
        self._chunk_count = threads.count_chunks(entry_count, _MIN_BIT_CHUNK)
        self.is_fused = self._chunk_count == 1
        self.is_fixed_point = entry_count > _MAX_FLOAT_BIT_ENTRIES
        self.relative_error = 1 / bit_matrix.FIXED_POINT_SCALE if self.is_fixed_point else 0.0
        self._tiles = {False: tiles}  # keyed by whether they are transposed
        self._products: dict[int, _ChunkedProduct] = {}  # keyed by the number of tile columns
        if symmetric:
            bit_matrix.mirror(tiles)
            self._tiles[True] = tiles

    def get_tiles(self, transposed: bool) -> np.ndarray:
        if transposed not in self._tiles:
            tiles = self._tiles[False]
            transposed_tiles = allocate_tiles(len(tiles), self._shape[::-1], 1)
            bit_matrix.transpose(tiles, transposed_tiles, False)
            self._tiles[True] = transposed_tiles
        return self._tiles[transposed]

    def get_tile_bytes(self, transposed: bool) -> np.ndarray:
        tiles = self.get_tiles(transposed)
        return tiles.view(np.uint8).reshape(*tiles.shape[:3], 128)

    def add_product(
        self, weight: float, x: np.ndarray, y: np.ndarray, transposed: bool, replicates: slice
    ) -> None:
        tiles = self.get_tiles(transposed)[replicates]
        if (width := tiles.shape[2]) not in self._products:
            chunk_width = -(-width // self._chunk_count)
            self._products[width] = _ChunkedProduct([*range(0, width, chunk_width), width])
        padded = vectors.scale_and_pad(x, weight, self.alignment)
        self._products[width].add(bit_matrix.multiply, tiles, padded, y)

    def toarray(self) -> np.ndarray:
        tiles = self.get_tile_bytes(False)
        count, height = tiles.shape[:2]
        rows = tiles.reshape(count, height, -1, 32).mT
        bits = np.unpackbits(rows.reshape(count, 32 * height, -1), axis=2, bitorder="little")
        return bits[:, : self._shape[0], : self._shape[1]]


class SparseStorage:
    """SciPy sparse matrices; of symmetric ones, the strict lower triangles."""

    alignment, relative_error, is_fused = 1, 0.0, False

    def __init__(self, matrices: list[Any], symmetric: bool) -> None:
        self._pairs, self._symmetric = [(matrix, matrix.T) for matrix in matrices], symmetric

    @cached_property
    def support(self) -> SparseStorage:
        return SparseStorage([abs(matrix) for matrix, _ in self._pairs], self._symmetric)

    def add_product(
        self, weight: float, x: np.ndarray, y: np.ndarray, transposed: bool, replicates: slice
    ) -> None:
        for (matrix, transpose), row, out in zip(
            self._pairs[replicates], weight * x, y, strict=True
        ):
            if self._symmetric or transposed:
                out += transpose @ row
            if self._symmetric or not transposed:
                out += matrix @ row

    def toarray(self) -> np.ndarray:
        arrays = np.zeros((len(self._pairs), *self._pairs[0][0].shape))
        for (matrix, transpose), out in zip(self._pairs, arrays, strict=True):
            (matrix + transpose if self._symmetric else matrix).toarray(out=out)
        return arrays

"""Matrices whose entries are all sampled at once."""

import itertools
import math
from functools import cached_property

import numpy as np

from ampverify.ensembles.laws import Law
from ampverify.ensembles.operator import Operator
from ampverify.ensembles.plane_sum import PlaneSum
from ampverify.ensembles.sampling import sample_planes
from ampverify.ensembles.storage import PanelStorage, SparseStorage
from ampverify.stats.streams import GeneratorBatch


class MaterializedMatrix(Operator):
    """Independent entries `scale` X. A `diagonal` variance factor makes the matrix symmetric."""

    def __init__(
        self,
        law: Law,
        shape: tuple[int, ...],
        scale: float,
        diagonal: float | None,
        rng: GeneratorBatch,
    ) -> None:
        super().__init__(shape, symmetric=diagonal is not None)
        m, n = shape[-2:]
        planes, offset = sample_planes(law, (m, n), self.symmetric, rng)
        diagonal_entries = np.empty((len(rng), 0))
        if diagonal is not None:
            diagonal_entries = scale * math.sqrt(diagonal) * law.sample_batch(n, rng)
        scaled_planes = [(scale * weight, plane) for weight, plane in planes]
        self._entries = PlaneSum((m, n), scaled_planes, scale * offset, diagonal_entries)

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        return self._entries.multiply(x, transposed)

    def store_products(self, x: np.ndarray, transposed: bool, out: np.ndarray) -> None:
        self._entries.multiply(x, transposed, out)

    def _build_arrays(self) -> np.ndarray:
        return self._entries.toarray()

    @cached_property
    def _squared_entries(self) -> PlaneSum:
        """The entrywise square of a matrix that is stored as bits or as a sparse list."""
        # Each plane's support is a subset of the previous one's, so it adds one step in value.
        entries = self._entries
        value, planes = entries.offset, []
        for weight, plane in entries.planes:
            if not math.isclose(value + weight, -value):  # a change of sign keeps the square
                support = plane.support if isinstance(plane, SparseStorage) else plane
                planes.append(((value + weight) ** 2 - value**2, support))
            value += weight
        return PlaneSum(entries.shape, planes, entries.offset**2, entries.diagonal**2)

    def multiply_with_squares(self, x: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return A x and the product of the squared entries with `w`, as `multiply_rows` does.

        The matrix must be symmetric.
        """
        entries = self._entries
        weight, plane = entries.planes[0]
        if not isinstance(plane, PanelStorage):
            return entries.multiply(x, False), self._squared_entries.multiply(w, False)
        product, squares_product = plane.multiply_with_squares(weight, entries.offset, x, w)
        if not entries.diagonal.any():
            return product, squares_product
        return product + entries.diagonal * x, squares_product + entries.diagonal**2 * w


class InterleavedMatrix(Operator):
    """Entry (i, j) follows law (i + j) mod k. Each pair of residues is a block of one law."""

    def __init__(
        self,
        laws: list[Law],
        shape: tuple[int, ...],
        scale: float,
        diagonal: float | None,
        rng: GeneratorBatch,
    ) -> None:
        super().__init__(shape, symmetric=diagonal is not None)
        *batch_shape, m, n = shape
        k = self._period = len(laws)
        self._blocks: dict[tuple[int, int], Operator] = {}
        for a, b in itertools.product(range(min(k, m)), range(min(k, n))):
            if self.symmetric and b < a:
                self._blocks[a, b] = self._blocks[b, a].T
            else:
                size = *batch_shape, len(range(a, m, k)), len(range(b, n, k))
                block_diagonal = diagonal if a == b else None
                self._blocks[a, b] = MaterializedMatrix(
                    laws[(a + b) % k], size, scale, block_diagonal, rng
                )

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        y, k = np.zeros((len(x), self.shape[-2:][transposed])), self._period
        for residues, block in self._blocks.items():
            row, column = residues[::-1] if transposed else residues
            y[:, row::k] += block.multiply_rows(x[:, column::k], transposed)
        return y

    def _build_arrays(self) -> np.ndarray:
        matrices, k = np.empty((self.replicate_count, *self.shape[-2:])), self._period
        for (a, b), block in self._blocks.items():
            matrices[:, a::k, b::k] = block._build_arrays()
        return matrices

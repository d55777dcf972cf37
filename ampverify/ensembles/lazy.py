"""Gaussian and Haar matrices that are sampled only in the directions that products query.

After T products a matrix is known on a span of T directions. The product with a new direction is
sampled from its exact conditional law, so the cost is O(n T^2) time and O(n T) memory.
"""

import math
import os
import threading
from typing import Any, Self

import numpy as np

from ampverify.ensembles.operator import Operator
from ampverify.errors import InputError, ResourceLimitError, require_memory
from ampverify.kernels import gram_schmidt
from ampverify.stats.streams import GeneratorBatch, wrap_generators

_INITIAL_CAPACITY = 12  # rows, enough for a typical run of ten iterations without reallocation
_MATERIALIZATION_BYTES_PER_ENTRY = 40  # five float64 arrays exist at once
_MAX_PICKLED_ENTRIES = 4096**2  # 134 MB; more would be a costly side effect of passing an argument


def _double_capacity(rows: np.ndarray) -> np.ndarray:
    require_memory(2 * rows.nbytes, f"a lazy matrix with n={rows.shape[-1]}")
    enlarged = np.empty((2 * len(rows), *rows.shape[1:]))
    enlarged[: len(rows)] = rows
    return enlarged


class _Span:
    """For each replicate r, `counts[r]` orthonormal directions, their products, and spare rows."""

    def __init__(self, replicate_count: int, size: int, product_size: int) -> None:
        byte_count = 8 * _INITIAL_CAPACITY * replicate_count * (size + product_size)
        require_memory(byte_count, f"a lazy matrix with n={size}")
        self.counts, self._product_count = np.zeros(replicate_count, np.int64), 0
        self.directions = np.empty((_INITIAL_CAPACITY, replicate_count, size))
        self.products = np.empty((_INITIAL_CAPACITY, replicate_count, product_size))

    def get_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.directions, self.products, self.counts

    def get_known_rows(self, r: int) -> tuple[np.ndarray, np.ndarray]:
        return self.directions[: self.counts[r], r], self.products[: self.counts[r], r]

    def reserve_free_row(self) -> None:
        """Make room for the direction that the next product may add."""
        capacity = len(self.directions)
        self._product_count += 1  # exceeds every count, and costs less than their maximum
        if self._product_count > capacity and self.counts.max() == capacity:
            enlarged = _double_capacity(self.directions), _double_capacity(self.products)
            self.directions, self.products = enlarged


class _LazyMatrix(Operator):
    """A matrix that is sampled one product at a time, until it is converted to an array.

    Products change its state, so two independent copies of that state would become different
    matrices. Copies in one process therefore share the state, pickling samples all remaining
    entries first, and a copy inherited through `fork` cannot be used.
    """

    def __init__(
        self, shape: tuple[int, ...], symmetric: bool, rng: np.random.Generator | GeneratorBatch
    ) -> None:
        super().__init__(shape, symmetric)
        self._rng = rng if isinstance(rng, GeneratorBatch) else wrap_generators([rng])
        self._array: np.ndarray | None = None
        self._lock = threading.Lock()
        self._process_id = os.getpid()

    def _sample_product(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        """Sample A x, or A' x if `transposed`, conditionally on all earlier products."""
        raise NotImplementedError

    def _sample_arrays(self) -> np.ndarray:
        """Sample all entries, conditionally on all earlier products."""
        raise NotImplementedError

    def _get_lock(self) -> threading.Lock:
        """Return the lock on the sampling state, which only the creating process may change."""
        if os.getpid() != self._process_id:
            raise InputError(
                f"a lazily sampled matrix of shape={self.shape} would be a different matrix in a "
                "forked process; pass it as an argument, or call toarray() before forking"
            )
        return self._lock

    def _materialize(self) -> np.ndarray:
        """Return the array of all entries, which is sampled on the first call."""
        if self._array is None:
            with self._get_lock():
                if self._array is None:  # another thread may have sampled it meanwhile
                    size = _MATERIALIZATION_BYTES_PER_ENTRY * math.prod(self.shape)
                    require_memory(size, f"a dense matrix of shape={self.shape}")
                    self._array = self._sample_arrays()
        return self._array

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        if self._array is None:
            with self._get_lock():
                if self._array is None:
                    return self._sample_product(np.ascontiguousarray(x), transposed)
        return np.vecmat(x, self._array) if transposed else np.matvec(self._array, x)

    def _build_arrays(self) -> np.ndarray:
        return np.array(self._materialize())

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        if self._array is None and math.prod(self.shape) > _MAX_PICKLED_ENTRIES:
            raise ResourceLimitError(
                f"pickling a lazily sampled matrix of shape={self.shape} would sample all its "
                f"entries, and the limit is {_MAX_PICKLED_ENTRIES:,}; use threads, or call "
                "toarray() first"
            )
        self._materialize()
        return super().__getstate__() | {"_lock": None}  # a materialized matrix takes no lock


class LazyGaussian(_LazyMatrix):
    """Independent N(0, 1/m) entries or, if symmetric, GOE."""

    def __init__(
        self, shape: tuple[int, ...], symmetric: bool, rng: np.random.Generator | GeneratorBatch
    ) -> None:
        super().__init__(shape, symmetric, rng)
        m, n = shape[-2:]
        self._std = 1 / math.sqrt(m)
        self._right = _Span(self.replicate_count, n, m)
        self._left = self._right if symmetric else _Span(self.replicate_count, m, n)

    def _sample_product(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        span, other = (self._left, self._right) if transposed else (self._right, self._left)
        span.reserve_free_row()
        weights, is_new = gram_schmidt.extend_bases(span.directions, span.counts, x)
        normals = self._rng.standard_normal(span.products.shape[-1], is_new)
        other_arrays = None if self.symmetric else other.get_arrays()
        return gram_schmidt.complete_gaussian_products(
            weights, is_new, normals, self._std, *span.get_arrays(), other_arrays
        )

    def get_recorded_products(self) -> dict[str, np.ndarray]:
        """Return one matrix's products so far: A `queries[k]` = `answers[k]`, and likewise A'."""
        names = "queries", "answers", "transposed_queries", "transposed_answers"
        rows = *self._right.get_known_rows(0), *self._left.get_known_rows(0)
        return dict(zip(names, rows, strict=True))

    def _sample_arrays(self) -> np.ndarray:
        m, n = self.shape[-2:]
        matrices = self._rng.standard_normal(m * n).reshape(-1, m, n)
        matrices *= self._std
        if self.symmetric:
            matrices = (matrices + matrices.mT) * math.sqrt(0.5)
        for r in np.flatnonzero(self._right.counts + self._left.counts).tolist():
            matrix = matrices[r]
            directions, products = self._right.get_known_rows(r)
            matrix += (products.T - matrix @ directions.T) @ directions
            directions, products = self._left.get_known_rows(r)
            matrix += directions.T @ (products - directions @ matrix)
            if self.symmetric:
                matrix[:] = (matrix + matrix.T) / 2
        return matrices


class LazyHaar(_LazyMatrix):
    """A uniformly random orthogonal matrix."""

    def __init__(self, shape: tuple[int, ...], rng: GeneratorBatch) -> None:
        super().__init__(shape, False, rng)
        self._span = _Span(self.replicate_count, shape[-1], shape[-1])

    def _sample_product(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        span = self._span
        span.reserve_free_row()
        source, target = span.directions, span.products
        if transposed:
            source, target = target, source
        weights, is_new = gram_schmidt.extend_bases(source, span.counts, x)
        normals = self._rng.standard_normal(x.shape[1], where=is_new)
        gram_schmidt.extend_bases(target, span.counts, normals)
        span.counts += is_new
        return gram_schmidt.combine_rows(weights, target, span.counts)

    def _sample_arrays(self) -> np.ndarray:
        n = self.shape[-1]
        matrices = np.empty((self.replicate_count, n, n))
        for index, rng in enumerate(self._rng.generators):
            bases = []
            for known_rows in self._span.get_known_rows(index):
                normals = rng.standard_normal((n - len(known_rows), n))
                q, r = np.linalg.qr(np.vstack([known_rows, normals]).T)
                bases.append(q * np.sign(np.diag(r)))
            np.matmul(bases[1], bases[0].T, out=matrices[index])
        return matrices

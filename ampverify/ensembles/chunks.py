"""A large batch of matrices, which is sampled and multiplied in chunks that fit in cache."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ampverify.ensembles.operator import Operator
from ampverify.errors import require_memory
from ampverify.stats.streams import GeneratorBatch

type Sampler = Callable[..., Operator]  # takes the keywords `shape` and `rng`

# A chunk costs about 0.2 ms of Python. These sizes make that a small part of its time, and keep
# its vectors and its entries in the last-level cache. They were chosen by measurement.
_CHUNK_COORDINATES, _CHUNK_BYTES = 2**16, 2**23
_MAX_RETAINED_BYTES = 2**28  # a larger batch is sampled again from its keys for each product
_MIN_LAZY_BYTES_PER_COORDINATE = 16  # one direction and its product


@cache
def _raise_allocator_threshold() -> None:
    """Make glibc reuse the memory of one chunk for the next, and so avoid page faults.

    It returns freed memory to the system, to be faulted in again, above a threshold that rises
    with the largest block freed so far, up to 32 MiB (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    np.empty(31 * 2**20, np.uint8)  # never written, so it occupies no memory


def sample_in_chunks(
    sampler: Sampler,
    shape: tuple[int, ...],
    symmetric: bool,
    bytes_per_entry: float,
    rng: GeneratorBatch,
) -> Operator:
    """Return the matrices of `sampler`. A `bytes_per_entry` of 0 means that they are lazy."""
    if len(rng) > 1:
        _raise_allocator_threshold()
    m, n = shape[-2:]
    matrix_bytes = max(1, math.ceil(bytes_per_entry * m * n / (2 if symmetric else 1)))
    chunk_size = max(1, min(_CHUNK_COORDINATES // max(m, n), _CHUNK_BYTES // matrix_bytes))
    if len(rng) <= chunk_size:
        return sampler(shape=shape, rng=rng)
    require_memory(matrix_bytes, f"a matrix of shape={(m, n)}")
    matrix = _ChunkedMatrix(sampler, shape, symmetric, rng, chunk_size)
    matrix.retains_chunks = len(rng) * matrix_bytes <= _MAX_RETAINED_BYTES
    if not bytes_per_entry:  # products change a lazy matrix, so it cannot be sampled again
        byte_count = _MIN_LAZY_BYTES_PER_COORDINATE * len(rng) * max(m, n)
        require_memory(byte_count, f"a lazy matrix of shape={shape}")
        matrix.retain_all_chunks()
    return matrix


class _ChunkedMatrix(Operator):
    """Matrices that are stored as the keys of their generators until they are used."""

    def __init__(
        self,
        sampler: Sampler,
        shape: tuple[int, ...],
        symmetric: bool,
        rng: GeneratorBatch,
        chunk_size: int,
    ) -> None:
        super().__init__(shape, symmetric)
        self._sampler, self._rng, self._chunk_size = sampler, rng, chunk_size
        self._chunks: list[tuple[slice, Operator]] = []
        self.retains_chunks = False  # whether a product keeps the entries for later products

    def split_batch(self) -> Iterator[tuple[slice, Operator]]:
        if self._chunks:
            yield from self._chunks
            return
        for start in range(0, self.replicate_count, self._chunk_size):
            replicates = slice(start, min(start + self._chunk_size, self.replicate_count))
            rng = self._rng.select(replicates).clone()
            yield replicates, self._sampler(shape=(len(rng), *self.shape[1:]), rng=rng)

    def retain_all_chunks(self) -> None:
        self._chunks = list(self.split_batch())

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        if self.retains_chunks:
            self.retain_all_chunks()
        y = np.empty((len(x), self.shape[-2:][transposed]))
        for replicates, chunk in self.split_batch():
            y[replicates] = chunk.multiply_rows(x[replicates], transposed)
        return y

    def _build_arrays(self) -> np.ndarray:
        matrices = np.empty(self.shape)
        for replicates, chunk in self.split_batch():
            matrices[replicates] = chunk._build_arrays()
        return matrices

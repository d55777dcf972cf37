"""Sample a law's entries into the smallest storage that holds them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from ampverify.ensembles import laws, threads
from ampverify.ensembles.storage import (
    BitStorage,
    EntryStorage,
    PanelStorage,
    Shape,
    SparseStorage,
    allocate_tiles,
)
from ampverify.errors import require_memory
from ampverify.kernels import random_bits
from ampverify.stats.streams import GeneratorBatch

_MAX_SPARSE_DENSITY = 1 / 64  # at this density a list of entries is smaller than two planes of bits
_BLOCK_SIZE = 2**16  # float64 samples held at once
_MIN_CHUNK_BYTES = 2**21  # filling this much costs far more than handing it to a thread
# A law of two or three values has up to two planes of bits, and their transposes.
_BYTES_PER_ENTRY = {laws.TwoPoint: 0.5, laws.ThreePoint: 0.5, laws.Uniform16: 2}

Fill = Callable[[np.ndarray, np.ndarray], None]  # (generator states, outs), one replicate a row


def _fill_in_chunks(data: np.ndarray, fill: Fill, rng: GeneratorBatch) -> np.ndarray:
    flat = data.reshape(len(rng), -1)
    chunk_count = threads.count_chunks(flat[0].nbytes, _MIN_CHUNK_BYTES)
    states = rng.random_raw(16 * chunk_count).reshape(-1, 4, 4)
    if chunk_count == 1:
        fill(states, flat)
        return data
    boundaries = [flat.shape[1] // 16 * k // chunk_count * 16 for k in range(chunk_count + 1)]

    def fill_chunk(index: int) -> None:
        r, k = divmod(index, chunk_count)
        fill(states[index : index + 1], flat[r : r + 1, boundaries[k] : boundaries[k + 1]])

    threads.run_in_threads(fill_chunk, range(len(states)))
    return data


def _fill_words(states: np.ndarray, outs: np.ndarray) -> None:
    random_bits.fill_words(states, outs.view(np.uint64))


def _fill_bernoulli(probability: float, states: np.ndarray, outs: np.ndarray) -> None:
    if probability == 0.5:
        random_bits.fill_words(states, outs)
    else:
        random_bits.fill_bernoulli(states, probability, outs)


def _fill_exponential(two_sided: bool, states: np.ndarray, outs: np.ndarray) -> None:
    random_bits.fill_exponential(states, two_sided, outs)


def _fill_from_law(law: laws.Law, states: np.ndarray, outs: np.ndarray) -> None:
    for state, out in zip(states, outs, strict=True):
        rng = np.random.Generator(np.random.SFC64(state[0]))
        for block in np.array_split(out, max(1, out.size // _BLOCK_SIZE)):
            block[:] = law.sample(block.size, rng)


def _sample_sparse_signs(
    density: float, shape: Shape, symmetric: bool, rng: np.random.Generator
) -> Any:
    m, n = shape
    require_memory(40 * density * m * n + 32 * m, f"a matrix of shape={shape}")
    row_starts = np.concatenate([[0], np.cumsum(np.arange(m) if symmetric else np.full(m, n))])
    index_batches = [np.array([-1])]
    while index_batches[-1][-1] < row_starts[-1]:  # the gaps between entries are geometric
        gaps = rng.geometric(density, int(density * (row_starts[-1] - index_batches[-1][-1])) + 64)
        index_batches.append(
            index_batches[-1][-1] + np.cumsum(np.minimum(gaps, row_starts[-1] + 1))
        )
    flat_indices = np.concatenate(index_batches[1:])
    pointers = np.searchsorted(flat_indices, row_starts)
    columns = flat_indices[: pointers[-1]] - np.repeat(row_starts[:-1], np.diff(pointers))
    signs = 2.0 * rng.integers(2, size=columns.size, dtype=np.int8) - 1
    return scipy.sparse.csr_array((signs, columns, pointers), shape)


def get_bytes_per_entry(law: laws.Law) -> float:
    """Return an upper bound on the storage that `sample_planes` uses for one entry."""
    return _BYTES_PER_ENTRY.get(type(law), 4)


def sample_planes(
    law: laws.Law, shape: Shape, symmetric: bool, rng: GeneratorBatch
) -> tuple[list[tuple[float, EntryStorage]], float]:
    """Return weighted planes and an offset whose sum has independent entries of the law."""

    def sample_tiles(probability: float, copy_count: int) -> np.ndarray:
        tiles = allocate_tiles(len(rng), shape, copy_count if symmetric else 2 * copy_count)
        return _fill_in_chunks(tiles, partial(_fill_bernoulli, probability), rng)

    def sample_panels(weight: float, dtype: type, fill: Fill) -> list[tuple[float, EntryStorage]]:
        plane = PanelStorage(len(rng), shape, symmetric, dtype)
        _fill_in_chunks(plane.data, fill, rng)
        return [(weight, plane)]

    match law:
        case laws.TwoPoint(probability):
            low, high = law.values
            return [(high - low, BitStorage(shape, symmetric, sample_tiles(probability, 1)))], low
        case laws.ThreePoint(density) if density <= _MAX_SPARSE_DENSITY:
            signs = [_sample_sparse_signs(density, shape, symmetric, g) for g in rng.generators]
            return [(density**-0.5, SparseStorage(signs, symmetric))], 0.0
        case laws.ThreePoint(density):
            support, negative = sample_tiles(density, 2), sample_tiles(0.5, 1)
            negative &= support
            return [
                (density**-0.5, BitStorage(shape, symmetric, support)),
                (-2 * density**-0.5, BitStorage(shape, symmetric, negative)),
            ], 0.0
        case laws.Uniform16():  # a code c is read as 1 + c / 2^20
            return sample_panels(law.STEP * 2**20, np.uint16, _fill_words), -law.STEP * (
                2**20 + 32767.5
            )
        case laws.Uniform():
            step = math.sqrt(12) / 2**32
            return sample_panels(step, np.int32, _fill_words), step / 2
        case laws.Gaussian():
            return sample_panels(1.0, np.float32, random_bits.fill_gaussian), 0.0
        case laws.Laplace():
            return sample_panels(math.sqrt(0.5), np.float32, partial(_fill_exponential, True)), 0.0
        case laws.Exponential():
            return sample_panels(1.0, np.float32, partial(_fill_exponential, False)), -1.0
    return sample_panels(1.0, np.float32, partial(_fill_from_law, law)), 0.0

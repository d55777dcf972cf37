"""Resample a stored signal to the size of a problem.

Entries are selected and never averaged, which keeps the signal's values and its structure.
"""

import math

import numpy as np

_KOLMOGOROV_QUANTILE = 1.36  # 95% of random samples of size k are within this / sqrt(k)
_MAX_SPARSITY = 0.5  # a signal with more non-zero entries is not treated as sparse
_SUPPORT_TOLERANCE = 0.02  # relative; correcting less would only disturb the structure
_SEED = 0  # the result depends only on the signal and the shape


def _select_entries(
    signal: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator | None
) -> np.ndarray:
    """Select one entry from each cell of a grid: its centre, or a random one if `rng` is given."""
    indices = []
    for old_length, new_length in zip(signal.shape, shape, strict=True):
        offsets = old_length // 2 if rng is None else rng.integers(old_length, size=new_length)
        indices.append((np.arange(new_length) * old_length + offsets) // new_length)
    return signal[np.ix_(*indices)]


def _has_same_distribution(sample: np.ndarray, signal: np.ndarray) -> bool:
    """Return whether `sample` represents the values of `signal` as well as a random sample."""
    sorted_sample, sorted_signal = np.sort(sample, axis=None), np.sort(signal, axis=None)
    distances = [
        np.searchsorted(sorted_sample, sorted_sample, side) / sample.size
        - np.searchsorted(sorted_signal, sorted_sample, side) / signal.size
        for side in ("left", "right")
    ]
    return bool(np.abs(distances).max() < _KOLMOGOROV_QUANTILE / math.sqrt(sample.size))


def _restore_support_size(
    sample: np.ndarray, signal: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `sample` with the sparsity of `signal`, changed first at the edges of its support."""
    expected_count = max(1, round(np.count_nonzero(signal) / signal.size * sample.size))
    excess = np.count_nonzero(sample) - expected_count
    if abs(excess) <= _SUPPORT_TOLERANCE * expected_count:
        return sample
    support = tuple(rng.permutation(np.argwhere(signal)).T)
    axes = zip(support, signal.shape, sample.shape, strict=True)
    cells = np.ravel_multi_index([index * new // old for index, old, new in axes], sample.shape)
    # The non-zero entries that each cell covers, with a random fraction that breaks ties.
    densities = np.bincount(cells, minlength=sample.size) + rng.random(sample.size)
    by_density, entries = np.argsort(densities), sample.flatten()
    if excess > 0:
        entries[by_density[entries[by_density] != 0][:excess]] = 0
    else:
        cell_values = np.zeros_like(entries)
        cell_values[cells] = signal[support]
        added = by_density[entries[by_density] == 0][excess:]
        entries[added] = cell_values[added]
    return entries.reshape(sample.shape)


def resample_signal(signal: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an array of `shape` with the values, the sparsity and the structure of `signal`."""
    rng = np.random.default_rng(_SEED)
    sample = _select_entries(signal, shape, None)
    if not _has_same_distribution(sample, signal):  # a regular grid aliases a periodic signal
        sample = _select_entries(signal, shape, rng)
    if np.count_nonzero(signal) <= _MAX_SPARSITY * signal.size:
        sample = _restore_support_size(sample, signal, rng)
    return sample

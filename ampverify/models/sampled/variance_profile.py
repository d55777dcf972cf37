"""Find blocks of rows and columns within which a matrix's entries have one variance."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_CHUNK_COUNT = 32  # a row is summarised by its mean square in this many ranges of columns
_MAX_BLOCK_COUNT, _MIN_BLOCK_SIZE = 64, 8
_TAIL_EXPONENT = 15  # noise makes one position a significant cut with probability exp(-15)
_MIN_CONTRAST = 0.05  # the relative difference between two blocks; it limits a smooth profile's
_MIN_SPREAD = 0.03  # of the variances, relative to their mean; the corners of a DCT have less
_MAX_CLUSTER_COUNT, _MIN_CLUSTER_CONTRAST = 16, 0.1
_NOISE_FACTOR = 2  # by which a singular value or a variance must exceed that of pure noise
_MAX_RESIDUAL = 20  # limits the weight of one entry of a heavy-tailed law
_POWER_STEP_COUNT, _RESIDUAL_RANK = 2, 4  # enough to find a singular value that stands out
PROBE_SEED = (0, 0, 1)  # no integer gives this stream, so no matrix is correlated with a probe


class Profile(NamedTuple):
    variances: np.ndarray
    row_blocks: np.ndarray
    column_blocks: np.ndarray


class _Cut(NamedTuple):
    """`gain` is the fall in the sum of squares from cutting before row `position`."""

    gain: float
    position: int
    contrast: float


def _find_best_cut(features: np.ndarray, min_size: int = 1) -> _Cut:
    count = len(features)
    if count < 2 * min_size:
        return _Cut(0, 0, 0)
    mean, sizes = features.mean(axis=0), np.arange(min_size, count - min_size + 1)
    sums = np.cumsum(features - mean, axis=0)[sizes - 1]
    weights = count / (sizes * (count - sizes))
    gains = np.sum(sums**2, axis=1) * weights
    best = int(np.argmax(gains))
    difference = np.linalg.norm(sums[best]) * weights[best]
    return _Cut(gains[best], int(sizes[best]), difference / (np.linalg.norm(mean) or 1))


def _find_change_point(features: np.ndarray, min_size: int) -> _Cut | None:
    """Differences between successive rows measure the noise, whatever the entry law."""
    cut = _find_best_cut(features, min_size)
    if cut.contrast < _MIN_CONTRAST:
        return None
    noise = np.sum(np.diff(features, axis=0) ** 2, axis=0) / (2 * len(features))
    # The bound of Laurent and Massart on a weighted sum of chi-squared variables.
    excess = _TAIL_EXPONENT**0.5 * np.linalg.norm(noise) + _TAIL_EXPONENT * noise.max()
    return cut if cut.gain > noise.sum() + 2 * excess else None


type _Split = tuple[float, np.ndarray, np.ndarray]  # the gain, and the indices of the two parts


def _split_repeatedly(
    blocks: list[np.ndarray], split: Callable[[np.ndarray], _Split | None], max_count: int
) -> list[np.ndarray]:
    """Split the block with the largest gain, until none can be split or there are `max_count`."""
    candidates = [(block, split(block)) for block in blocks]
    while len(candidates) < max_count:
        best = int(np.argmax([found[0] if found else -1 for _, found in candidates]))
        if (found := candidates[best][1]) is None:
            break
        candidates[best : best + 1] = [(part, split(part)) for part in found[1:]]
    return [block for block, _ in candidates]


def _find_contiguous_blocks(squares: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each block of rows, by binary segmentation."""
    m, n = squares.shape
    starts = np.unique(np.arange(_CHUNK_COUNT) * n // _CHUNK_COUNT)
    features = np.add.reduceat(squares, starts, axis=1) / np.diff(starts, append=n)

    def split(block: np.ndarray) -> _Split | None:
        cut = _find_change_point(features[block], _MIN_BLOCK_SIZE)
        return cut and (cut.gain, block[: cut.position], block[cut.position :])

    blocks = _split_repeatedly([np.arange(m)], split, _MAX_BLOCK_COUNT)
    # A cut in a range with several changes may be a few rows off, so place each one again.
    bounds = [0]
    for block in blocks[1:]:
        cut = _find_change_point(features[bounds[-1] : block[-1] + 1], _MIN_BLOCK_SIZE)
        if cut is not None:
            bounds.append(bounds[-1] + cut.position)
    return [np.arange(start, stop) for start, stop in pairwise([*bounds, m])]


def find_range(matrix: np.ndarray, rank: int) -> np.ndarray:
    """Return orthonormal columns that span about the top `rank` left singular vectors."""
    probes = np.random.default_rng(PROBE_SEED).standard_normal((matrix.shape[1], rank), np.float32)
    basis = np.linalg.qr(matrix @ probes).Q
    for _ in range(_POWER_STEP_COUNT):
        basis = np.linalg.qr(matrix @ (basis.conj().T @ matrix).conj().T).Q
    return basis


def _find_clusters(
    squares: np.ndarray, blocks: list[np.ndarray], directions: np.ndarray
) -> list[np.ndarray]:
    """Split `blocks` into sets of rows with similar components along the columns `directions`."""
    features = (squares @ directions).astype(float)

    def split(block: np.ndarray) -> _Split | None:
        centered = features[block] - features[block].mean(axis=0)
        axis = np.linalg.svd(centered, full_matrices=False).Vh[0]
        scores, order = centered @ axis, block[np.argsort(centered @ axis)]
        cut = _find_best_cut(features[order], _MIN_BLOCK_SIZE)
        if cut.contrast < _MIN_CLUSTER_CONTRAST:
            return None
        if scores.var() < _NOISE_FACTOR * squares[block].var(axis=0) @ (directions @ axis) ** 2:
            return None
        return cut.gain, order[: cut.position], order[cut.position :]

    clusters = _split_repeatedly(blocks, split, len(blocks) + _MAX_CLUSTER_COUNT - 1)
    # This order gives a cluster the same label in each problem.
    return sorted(clusters, key=lambda cluster: squares[cluster].mean())


def _average_blocks(
    squares: np.ndarray, row_blocks: list[np.ndarray], column_blocks: list[np.ndarray]
) -> Profile:
    labels = np.empty(squares.shape[0], int), np.empty(squares.shape[1], int)
    for axis_labels, blocks in zip(labels, (row_blocks, column_blocks), strict=True):
        for label, block in enumerate(blocks):
            axis_labels[block] = label
    row_means = np.array([squares[block].mean(axis=0) for block in row_blocks], float)
    variances = np.array([row_means[:, block].mean(axis=1) for block in column_blocks]).T
    return Profile(variances, *labels)


def _is_negligible(squares: np.ndarray, profile: Profile) -> bool:
    """Return whether the blocks differ too little to matter, or by no more than noise would."""
    sizes = np.outer(np.bincount(profile.row_blocks), np.bincount(profile.column_blocks))
    mean = np.average(profile.variances, weights=sizes)
    spread = np.average((profile.variances - mean) ** 2, weights=sizes)
    if spread <= (_MIN_SPREAD * mean) ** 2:
        return True
    noise = squares.var() - spread
    return bool(spread * squares.size < noise * _NOISE_FACTOR * (sizes.size + _TAIL_EXPONENT))


def _is_explained(squares: np.ndarray, profile: Profile) -> bool:
    """Return whether noise explains the largest singular value of the relative residual."""
    is_used = profile.variances > 0
    inverses = np.divide(1, profile.variances, out=np.zeros_like(profile.variances), where=is_used)
    residual = inverses.astype(np.float32)[:, profile.column_blocks][profile.row_blocks]
    is_used = residual > 0
    residual *= squares
    np.minimum(residual, _MAX_RESIDUAL, out=residual)
    residual -= is_used * (residual.sum() / is_used.sum())
    m, n = squares.shape
    noise_edge = np.linalg.norm(residual) * (m**-0.5 + n**-0.5)
    threshold = max(_NOISE_FACTOR**0.5 * noise_edge, _MIN_CLUSTER_CONTRAST * (m * n) ** 0.5)
    return bool(np.linalg.norm(find_range(residual, _RESIDUAL_RANK).T @ residual, 2) < threshold)


def _find_directions(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and the right singular vectors that stand out from those of the noise."""
    basis = find_range(squares, min(2 * _MAX_CLUSTER_COUNT, *squares.shape))
    left, values, right = np.linalg.svd(basis.T @ squares, full_matrices=False)
    count = max(1, np.sum(values > _NOISE_FACTOR * values[-1]))
    return basis @ left[:, :count], right[:count].T


def find_profile(squares: np.ndarray, is_symmetric: bool = False) -> Profile:
    """Return the profile of a matrix whose squared moduli are the float32 array `squares`.

    Contiguous blocks are found exactly. A smooth profile is approximated by contiguous blocks, and
    a permuted one by clusters.
    """
    rows = _find_contiguous_blocks(squares)
    columns = rows if is_symmetric else _find_contiguous_blocks(squares.T)
    profile = _average_blocks(squares, rows, columns)
    if _is_negligible(squares, profile):
        rows, columns = ([np.arange(size)] for size in squares.shape)
        profile = _average_blocks(squares, rows, columns)
    if _is_explained(squares, profile):
        return profile
    left, right = _find_directions(squares)
    rows = _find_clusters(squares, rows, right)
    columns = rows if is_symmetric else _find_clusters(squares.T, columns, left)
    return _average_blocks(squares, rows, columns)

"""Exact means of patterns in K = O D U' with Haar O and U, by the Weingarten calculus (E.50).

A pattern is a product of entries K[i, j], one for each leg. Legs share i if they have the same
summation index, and share j if they belong to the same tensor. Its mean is a' G^-1 M G^-1 b, over
the pairings of the legs: G is their Gram matrix, M is that matrix weighted by D, and a and b count
the values of i and of j that a pairing allows.

Twelve legs have 10,395 pairings. But G and M commute with permutations of the legs, so the linear
systems are solved on the few orbits of the permutations that preserve a, in rational arithmetic.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from ampverify.errors import InputError, ResourceLimitError

MAX_LEGS = 12  # 14 legs have 135,135 pairings
Indices = Sequence[Sequence[int]]
LoopLengths = tuple[int, ...]  # the number of legs on each loop of two superposed pairings


class _Orbits(NamedTuple):
    """The orbits of pairings under the permutations that preserve the summation indices."""

    labels: np.ndarray  # the orbit of each pairing
    free_index_counts: list[int]  # the number of indices i that each orbit leaves free
    loop_counts: list[Counter[tuple[int, LoopLengths]]]  # of one pairing with those of each orbit


@cache
def _enumerate_pairings(legs: int) -> np.ndarray:
    """Return a row for each pairing, which holds the partner of each leg."""
    if not legs:
        return np.zeros((1, 0), int)
    smaller = _enumerate_pairings(legs - 2)
    pairings = np.zeros((legs - 1, len(smaller), legs), int)
    for partner, rows in enumerate(pairings, start=1):
        others = np.delete(np.arange(legs), [0, partner])
        rows[:, 0], rows[:, others] = partner, others[smaller]
    return pairings.reshape(-1, legs)


def _label_components(sources: np.ndarray, targets: np.ndarray, node_count: int) -> np.ndarray:
    edges = np.ones(sources.size, bool), (sources.ravel(), targets.ravel())
    graph = scipy.sparse.coo_array(edges, shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1]


def _measure_joined_blocks(pairings: np.ndarray, block_labels: np.ndarray) -> np.ndarray:
    """Return the sorted block sizes of the join of a partition with each pairing, padded with 0."""
    row_count, legs = pairings.shape
    offsets = legs * np.arange(row_count)[:, None]
    blocks = offsets + block_labels
    components = _label_components(blocks, offsets + block_labels[pairings], pairings.size)
    sizes = np.zeros(pairings.size, int)
    nodes = np.zeros(pairings.size, int)
    nodes[components] = np.arange(pairings.size)  # one node of each component, in its own row
    np.add.at(sizes, nodes[components[blocks]].ravel(), 1)
    return np.sort(sizes.reshape(row_count, legs), axis=1)


def _list_symmetries(block_sizes: tuple[int, ...]) -> list[np.ndarray]:
    """Return involutions that generate the permutations which preserve consecutive blocks."""
    starts = list(itertools.accumulate(block_sizes, initial=0))
    swaps = [(leg, 1) for leg in range(starts[-1] - 1) if leg + 1 not in starts]
    swaps += [
        (start, size)
        for start, (size, next_size) in zip(starts, itertools.pairwise(block_sizes), strict=False)
        if size == next_size
    ]
    symmetries = []
    for start, width in swaps:
        permutation, span = np.arange(starts[-1]), slice(start, start + 2 * width)
        permutation[span] = np.roll(permutation[span], width)
        symmetries.append(permutation)
    return symmetries


@cache
def _find_orbits(block_sizes: tuple[int, ...]) -> _Orbits:
    legs = sum(block_sizes)
    pairings = _enumerate_pairings(legs)
    digits = (legs + 1) ** np.arange(legs)[::-1]  # the rows are in lexicographic order
    images = np.array(
        [
            np.searchsorted(pairings @ digits, permutation[pairings[:, permutation]] @ digits)
            for permutation in _list_symmetries(block_sizes)
        ]
    )
    labels = _label_components(np.indices(images.shape)[1], images, len(pairings))
    representatives = pairings[np.unique(labels, return_index=True)[1]]
    loop_counts = []
    for pairing in representatives:
        lengths = _measure_joined_blocks(pairings, np.minimum(pairing, np.arange(legs)))
        _, rows, counts = np.unique(
            lengths @ digits * len(representatives) + labels, return_index=True, return_counts=True
        )
        keys = ((int(labels[row]), tuple(filter(None, lengths[row].tolist()))) for row in rows)
        loop_counts.append(Counter(dict(zip(keys, counts.tolist(), strict=True))))
    block_labels = np.repeat(np.arange(len(block_sizes)), block_sizes)
    joined_blocks = _measure_joined_blocks(representatives, block_labels)
    return _Orbits(labels, np.count_nonzero(joined_blocks, axis=1).tolist(), loop_counts)


def _build_gram_matrix(orbits: _Orbits, spectrum: Sequence[float], n: int) -> np.ndarray:
    """Return M on the orbits, where a loop of k legs has the weight Tr D^k."""

    diagonal = [
        (Fraction(str(value)), len(range(k, n, len(spectrum)))) for k, value in enumerate(spectrum)
    ]

    @cache
    def compute_weight(lengths: LoopLengths) -> Fraction:
        traces = (sum(count * value**k for value, count in diagonal) for k in lengths)
        return Fraction(math.prod(traces))

    matrix = np.full((len(orbits.loop_counts),) * 2, Fraction(0))
    for row, loop_counts in zip(matrix, orbits.loop_counts, strict=True):
        for (column, lengths), count in loop_counts.items():
            row[column] += count * compute_weight(lengths)
    return matrix


@cache
def _compute_weingarten_matrix(block_sizes: tuple[int, ...], n: int) -> np.ndarray:
    """Invert G on the orbits. It is similar to a definite matrix by a scaling, so no pivot is 0."""
    gram = _build_gram_matrix(_find_orbits(block_sizes), (1,), n)
    augmented = np.hstack([gram, np.eye(len(gram), dtype=int).astype(object)])
    for k in range(len(gram)):
        pivot_row = augmented[k] / augmented[k, k]
        augmented -= np.outer(augmented[:, k], pivot_row)
        augmented[k] = pivot_row
    return augmented[:, len(gram) :]


def compute_haar_mean(indices: Indices, spectrum: Sequence[float], n: int) -> Fraction:
    """Return the mean of a pattern of the tensors (E.44), with `spectrum` repeated along D.

    `indices` holds the summation indices of each tensor, as in a `Composition`.
    """
    index_counts = Counter(itertools.chain(*indices))
    legs = index_counts.total()
    if legs > MAX_LEGS:
        raise ResourceLimitError(f"indices={indices} has {legs} legs; the limit is {MAX_LEGS}")
    if 2 * n < legs:
        raise InputError(f"n={n} must be at least half the number of legs, which is {legs}")
    if legs % 2:
        return Fraction(0)
    sorted_legs = sorted(
        (index_counts[index], index, tensor)
        for tensor, tensor_indices in enumerate(indices)
        for index in tensor_indices
    )
    block_sizes = tuple(sorted(index_counts.values()))
    orbits, weingarten = _find_orbits(block_sizes), _compute_weingarten_matrix(block_sizes, n)
    index_weights = np.array([n**count for count in orbits.free_index_counts], object)
    weighted_gram = _build_gram_matrix(orbits, spectrum, n)
    weights = weingarten @ (weighted_gram @ (weingarten @ index_weights))
    tensor_labels = np.array([tensor for _, _, tensor in sorted_legs])
    joined_blocks = _measure_joined_blocks(_enumerate_pairings(legs), tensor_labels)
    free_tensor_counts = np.count_nonzero(joined_blocks, axis=1).tolist()
    counts = Counter(zip(orbits.labels.tolist(), free_tensor_counts, strict=True))
    terms = (count * weights[orbit] * n**power for (orbit, power), count in counts.items())
    return sum(terms, Fraction(0))


def compute_haar_variance(indices: Indices, spectrum: Sequence[float], n: int) -> Fraction:
    """Return the variance of the pattern whose mean `compute_haar_mean` returns."""
    offset = 1 + max(map(max, indices))
    second_copy = [[index + offset for index in tensor_indices] for tensor_indices in indices]
    mean = compute_haar_mean(indices, spectrum, n)
    return compute_haar_mean([*indices, *second_copy], spectrum, n) - mean**2

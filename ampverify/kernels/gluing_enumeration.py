"""Count components over every way to glue the positions of alternating cycles (Lemma E.5)."""

import numpy as np

from ampverify.kernels.compile import kernel

_CASES, _CONNECTED, _EQUALITIES, _VIOLATIONS, _MAX_EXCESS = range(5)  # indices into the counts


@kernel
def _merge_components(parents: np.ndarray, a: int, b: int) -> int:
    """Merge two vertices' components; return 1 if they were distinct."""
    while parents[a] != a:
        a = parents[a]
    while parents[b] != b:
        b = parents[b]
    parents[max(a, b)] = min(a, b)
    return int(a != b)


@kernel
def _count_partition(
    labels: np.ndarray,
    vertex_count: int,
    successors: np.ndarray,
    cycles: np.ndarray,
    workspace: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add one partition of the positions to the counts, for each arrangement into cycles."""
    red, blue, combined = workspace[0], workspace[1], workspace[2]
    for v in range(vertex_count):
        red[v] = v
    red_count = vertex_count
    for k in range(0, labels.size, 2):
        red_count -= _merge_components(red, labels[k], labels[k + 1])
    for shape in range(cycles.size):
        for v in range(vertex_count):
            blue[v], combined[v] = v, red[v]
        blue_count, component_count = vertex_count, red_count
        for k in range(1, labels.size, 2):
            blue_count -= _merge_components(blue, labels[k], labels[successors[shape, k]])
            component_count -= _merge_components(combined, labels[k], labels[successors[shape, k]])
        excess = red_count + blue_count - (labels.size // 2 - cycles[shape] + 2 * component_count)
        counts[_CASES] += 1
        counts[_CONNECTED] += component_count == 1
        counts[_EQUALITIES] += excess == 0
        counts[_VIOLATIONS] += excess > 0
        counts[_MAX_EXCESS] = max(counts[_MAX_EXCESS], excess)


@kernel
def count_gluing_components(successors: np.ndarray, cycles: np.ndarray, even: bool) -> np.ndarray:
    """Return [cases, connected, with equality, violations, largest excess over the bound].

    Row s of `successors` gives each position's successor on its cycle, for an arrangement into
    `cycles[s]` cycles. With `even`, only partitions into blocks of even size count.
    """
    size = successors.shape[1]
    counts = np.array([0, 0, 0, 0, -size])
    labels, block_sizes = np.full(size, -1), np.zeros(size + 1, np.int64)
    workspace = np.empty((3, size), np.int64)
    position = vertex_count = odd_block_count = 0
    while position >= 0:  # restricted growth strings, depth first
        label = labels[position]
        if label >= 0:
            block_sizes[label] -= 1
            odd_block_count += 2 * (block_sizes[label] & 1) - 1
            vertex_count -= block_sizes[label] == 0
        if label == vertex_count:
            labels[position] = -1
            position -= 1
            continue
        label = labels[position] = label + 1
        vertex_count += block_sizes[label] == 0
        block_sizes[label] += 1
        odd_block_count += 2 * (block_sizes[label] & 1) - 1
        if even and odd_block_count > size - 1 - position:
            continue
        if position == size - 1:
            _count_partition(labels, vertex_count, successors, cycles, workspace, counts)
        else:
            position += 1
    return counts

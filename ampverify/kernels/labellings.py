"""List a tree's non-backtracking labellings up to isomorphism."""

import numpy as np

from ampverify.kernels.compile import kernel


@kernel
def enumerate_labellings(parents: np.ndarray, doubled: bool, max_count: int) -> np.ndarray:
    """Return one row for each of at most `max_count` classes, labelled in order of first use.

    Parents come before their children. With `doubled`, no pair of labels has just one edge.
    """
    size = parents.size
    rows, count = np.empty((64, size), np.int8), 0
    labels, label_counts = np.full(size, -1), np.ones(size + 1, np.int64)
    edge_counts, single_edge_count = np.zeros((size, size), np.int64), 0
    labels[0], v = 0, 1
    while v and count < max_count:  # depth first
        if v == size:
            if count == len(rows):
                rows = np.concatenate((rows, rows))
            rows[count] = labels
            count, v = count + 1, v - 1
            continue
        parent_label = labels[parents[v]]
        grandparent_label = labels[parents[parents[v]]] if parents[v] else parent_label
        label = labels[v]
        if label >= 0:
            edge_counts[min(parent_label, label), max(parent_label, label)] -= 1
            remaining_edges = edge_counts[min(parent_label, label), max(parent_label, label)]
            single_edge_count += (remaining_edges == 1) - (remaining_edges == 0)
        label += 1
        while label in (parent_label, grandparent_label):
            label += 1
        if label > label_counts[v]:
            labels[v], v = -1, v - 1
            continue
        labels[v], label_counts[v + 1] = label, max(label_counts[v], label + 1)
        previous_edges = edge_counts[min(parent_label, label), max(parent_label, label)]
        edge_counts[min(parent_label, label), max(parent_label, label)] += 1
        single_edge_count += (previous_edges == 0) - (previous_edges == 1)
        if not doubled or single_edge_count < size - v:
            v += 1
    return rows[:count]

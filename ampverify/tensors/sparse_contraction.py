"""Contract factors that are connected by sparse tensors, in time near their stored size.

A table lists the index values at which the factors so far are not zero. Each sparse factor joins
it, each dense one is read at its rows, and an index is summed out once nothing else needs it.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import scipy.sparse

from ampverify.errors import ResourceLimitError, require_memory
from ampverify.partitions import is_connected

_ROW_COST = 2000  # a row takes as long as this many operations of a dense product
_WORK_COLUMNS = 5  # the weights, and the temporary index arrays of a join
Factor = tuple[Any, tuple[int, ...]]  # a tensor, and the label of each of its indices


def is_applicable(factors: Sequence[Factor]) -> bool:
    """Return whether the sparse factors alone connect every index."""
    groups = [labels for tensor, labels in factors if scipy.sparse.issparse(tensor)]
    single_labels = [(label,) for _, labels in factors for label in labels]
    return bool(groups) and is_connected([*groups, *dict.fromkeys(single_labels)])


def contract_sparse_matrices(
    factors: Sequence[Factor], output_labels: Sequence[int]
) -> list[Factor]:
    """Multiply each sparse matrix into a dense array that alone shares one of its indices."""
    use_counts = Counter([*output_labels, *(label for _, labels in factors for label in labels)])
    matrices = [k for k, (_, labels) in enumerate(factors) if len(set(labels)) == len(labels) == 2]
    for k, j in itertools.permutations(matrices, 2):
        (sparse, ends), (array, labels) = factors[k], factors[j]
        shared = [label for label in ends if label in labels and use_counts[label] == 2]
        if shared and scipy.sparse.issparse(sparse) and isinstance(array, np.ndarray):
            end, axis = ends.index(shared[0]), labels.index(shared[0])
            product = (sparse if end else sparse.T) @ (array.T if axis else array)
            remaining_factors = [factor for i, factor in enumerate(factors) if i not in (j, k)]
            return contract_sparse_matrices(
                [*remaining_factors, (product, (ends[1 - end], labels[1 - axis]))], output_labels
            )
    return list(factors)


class _Table:
    def __init__(self, n: int, max_operations: float) -> None:
        self.n, self.weights, self._limit = n, np.ones(1), max_operations
        self.columns: dict[int, np.ndarray] = {}

    def _select_rows(self, rows: np.ndarray) -> None:
        self.weights = self.weights[rows]
        self.columns = {label: column[rows] for label, column in self.columns.items()}

    def join(self, tensor: Any, labels: tuple[int, ...]) -> None:
        coo = tensor.tocoo()
        axis = next((k for k, label in enumerate(labels) if label in self.columns), None)
        if axis is None:
            rows, entries = np.zeros(coo.nnz, int), np.arange(coo.nnz)
        else:
            sizes = np.bincount(coo.coords[axis], minlength=self.n)
            join_keys = self.columns[labels[axis]]
            counts = sizes[join_keys]
            if (cost := _ROW_COST * float(counts.sum())) > self._limit:
                raise ResourceLimitError(
                    f"contracting this network takes {cost:.1e} operations or more"
                )
            row_bytes = np.dtype(int).itemsize * (len(self.columns) + _WORK_COLUMNS)
            require_memory(row_bytes * float(counts.sum()), "contracting this network")
            rows = np.repeat(np.arange(counts.size), counts)
            sorted_indices = (
                np.arange(rows.size) + (sizes.cumsum()[join_keys] - counts.cumsum())[rows]
            )
            entries = np.argsort(coo.coords[axis], kind="stable")[sorted_indices]
        self._select_rows(rows)
        self.weights = self.weights * coo.data[entries]
        is_consistent = np.ones(rows.size, bool)
        for label, coordinates in zip(labels, coo.coords, strict=True):
            values = coordinates[entries]
            is_consistent &= self.columns.setdefault(label, values) == values
        if not is_consistent.all():
            self._select_rows(is_consistent)

    def sum_out(self, needed: set[int]) -> None:
        if needed.issuperset(self.columns):
            return
        self.columns = {label: self.columns[label] for label in self.columns.keys() & needed}
        if self.columns and self.weights.size > 2 * self.n:
            group = np.zeros(self.weights.size, int)
            for column in self.columns.values():
                _, first, group = np.unique(group * self.n + column, True, True)
            totals: Any = np.bincount(group, self.weights)
            self._select_rows(first)
            self.weights = totals


def contract_sparse(
    factors: Sequence[Factor], output: int | None, n: int, max_operations: float
) -> Any:
    """Return the sum over every label, or the vector of sums over all but `output`."""
    table, remaining, output_labels = (
        _Table(n, max_operations),
        list(factors),
        set() if output is None else {output},
    )

    def get_priority(k: int) -> tuple[bool, bool, int]:
        tensor, labels = remaining[k]
        known = [label in table.columns for label in labels]
        return all(known), scipy.sparse.issparse(tensor), sum(known)

    while remaining:
        tensor, labels = remaining.pop(max(range(len(remaining)), key=get_priority))
        if scipy.sparse.issparse(tensor):
            table.join(tensor, labels)
        else:
            table.weights = table.weights * tensor[tuple(table.columns[label] for label in labels)]
        table.sum_out({label for _, others in remaining for label in others} | output_labels)
    if output is None:
        return float(table.weights.sum())
    return np.bincount(table.columns[output], table.weights, n)

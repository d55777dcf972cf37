"""Labelled trees up to isomorphism (Remark 1): their excess, edge types and bad subtrees."""

import itertools
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from ampverify.errors import InputError, ResourceLimitError
from ampverify.exact import rendering
from ampverify.exact.trees import list_parents
from ampverify.specs import recipe
lazy from ampverify.kernels import labellings as kernels

# The number of classes grows faster than exponentially; both limits bound the memory.
MAX_EDGES, _MAX_CLASSES = 14, 2_000_000


@recipe
class Labelling:
    """A rooted tree with a label on each vertex.

    Vertices are numbered in breadth-first order, as in `Tree.parents`. Edge k ends at vertex k.

    Parameters
    ----------
    parents : tuple of int
        The parent of each vertex, and -1 for the root.
    labels : tuple of int
        The label of each vertex.

    Examples
    --------
    >>> from ampverify.exact import Labelling
    >>> doubled_edge = Labelling((-1, 0, 0), (0, 1, 1))
    >>> doubled_edge.excess, doubled_edge.classify_edges()
    (0.0, [1, 2])
    """

    parents: tuple[int, ...]
    labels: tuple[int, ...]

    def __post_init__(self) -> None:
        if len(self.parents) != len(self.labels):
            raise InputError(f"labels={self.labels} must have {len(self.parents)} entries")

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The unordered labels at the ends of each edge."""
        ends = zip(map(self.labels.__getitem__, self.parents[1:]), self.labels[1:], strict=True)
        return [(a, b) if a < b else (b, a) for a, b in ends]

    @cached_property
    def depths(self) -> list[int]:
        depths = [0]
        for parent in self.parents[1:]:
            depths.append(depths[parent] + 1)
        return depths

    @property
    def backtracks(self) -> bool:
        """Whether a vertex has the label of its grandparent, or that of its parent."""
        return any(
            label in (self.labels[parent], self.labels[max(self.parents[parent], 0)])
            for parent, label in zip(self.parents[1:], self.labels[1:], strict=True)
        )

    @property
    def excess(self) -> float:
        """Half the number of edges, less the number of labels but the root's (Definition 2.5)."""
        return (len(self.labels) - 1) / 2 - len(set(self.labels)) + 1

    def classify_edges(self, from_leaves: bool = False) -> list[int]:
        """Return the type of each edge: 1, 2 or 3 (Definition 2.7).

        `from_leaves` visits the edges in the order that Definition 2.6 prints, which is a misprint.
        """
        order = range(len(self.pairs))
        types, visited_labels = [0] * len(order), set() if from_leaves else {self.labels[0]}
        was_type_1: dict[tuple[int, int], bool] = {}  # whether a pair's last edge was of type 1
        for k in sorted(order, key=lambda k: -self.depths[k + 1]) if from_leaves else order:
            is_new = self.labels[k + 1] not in visited_labels
            types[k] = 1 if is_new else 2 if was_type_1.get(self.pairs[k]) else 3
            was_type_1[self.pairs[k]] = is_new
            visited_labels |= set(self.pairs[k])
        return types

    def find_bad_subtree(self, with_twins: bool = True) -> tuple[set[int], set[int], set[int]]:
        """Return the bad, branch and boundary vertices (Definitions 4.14 and 4.15).

        `with_twins` is step (ii), which adds the vertices that share a label with a branch.
        """
        counts, vertices = Counter(self.labels), range(len(self.labels))
        bad_labels = {
            label for label, count in counts.items() if count >= 3 - (label == self.labels[0])
        }
        bad_labels.update(*itertools.compress(self.pairs, (t == 3 for t in self.classify_edges())))
        bad = {v for v in vertices if self.labels[v] in bad_labels}
        branch = bad | {0}
        for v in reversed(vertices[1:]):
            if v in branch:
                branch.add(self.parents[v])
        if with_twins:
            on_branches = {self.labels[v] for v in branch}
            branch = {v for v in vertices if self.labels[v] in on_branches}
        branch_children = {v for v in vertices[1:] if self.parents[v] in branch}
        return bad, branch, (branch_children | {self.parents[v] for v in branch if v}) - branch

    def __str__(self) -> str:
        return rendering.render_text([(parent, False) for parent in self.parents], self.labels)

    def _repr_svg_(self) -> str:
        return rendering.render_svg([(parent, False) for parent in self.parents], self.labels)


def list_labellings(parents: tuple[int, ...], single_edges: bool = False) -> list[Labelling]:
    """List the labellings of the ordered tree with these breadth-first `parents`."""
    rows = kernels.enumerate_labellings(np.array(parents), not single_edges, _MAX_CLASSES)
    if len(rows) == _MAX_CLASSES:
        raise ResourceLimitError(f"the tree has {_MAX_CLASSES:,} labellings or more")
    return [Labelling(parents, tuple(row)) for row in rows.tolist()]


def labellings(tree: Any, *, single_edges: bool = False) -> list[Labelling]:
    """List the non-backtracking labellings of a tree, up to renaming labels (Remark 1).

    Parameters
    ----------
    tree : tuple or Tree
        The tuple of the root's children, with at most 14 edges in all.
    single_edges : bool, optional
        If true, include the labellings in which a pair of labels occurs on only one edge.

    Returns
    -------
    list of Labelling
        One labelling of each isomorphism class.

    Examples
    --------
    >>> from ampverify.exact import labellings
    >>> [labelling.labels for labelling in labellings(((), ()))]
    [(0, 1, 1)]
    """
    return list_labellings(list_parents(tree, MAX_EDGES), single_edges)

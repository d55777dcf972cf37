"""Strategies for rooted trees, their labellings, and polynomial iterations."""

from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from ampverify.errors import ResourceLimitError, require_count
from ampverify.exact import Labelling, Tree, Yellow, glue
from ampverify.partitions import canonicalize_labels

MAX_EDGES = 1000
Polynomials = tuple[tuple[int, ...], ...]


def _build_tree(attachments: list[tuple[int, bool]]) -> Tree:
    """Build a tree from each new vertex's (offset of its parent from the newest, yellow edge)."""
    children: list[list[Any]] = [[] for _ in range(len(attachments) + 1)]
    for v, (offset, yellow) in reversed(list(enumerate(attachments, start=1))):
        children[(v - 1 - offset) % v].append(Yellow(Tree(children[v])) if yellow else children[v])
    return Tree(children[0])


def _build_trees(max_edges: int, yellow: st.SearchStrategy[bool]) -> st.SearchStrategy[Tree]:
    if (edge_limit := require_count("max_edges", max_edges, minimum=0)) > MAX_EDGES:
        raise ResourceLimitError(f"drawing {edge_limit} edges is past the limit of {MAX_EDGES}")
    attachments = st.tuples(st.integers(0, edge_limit), yellow)
    sizes = st.integers(0, edge_limit)
    return sizes.flatmap(lambda k: st.lists(attachments, min_size=k, max_size=k)).map(_build_tree)


def trees(*, max_edges: int = 10, pairable: bool = False) -> st.SearchStrategy[Tree]:
    """Generate a rooted tree.

    Parameters
    ----------
    max_edges : int, optional
        The largest number of edges. The limit is 1,000.
    pairable : bool, optional
        If true, the tree has at least one Wick pairing.

    Returns
    -------
    SearchStrategy[Tree]
        A strategy that shrinks towards a single vertex.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import trees
    >>> find(trees(), lambda tree: tree.edges > 0)
    ((),)
    """
    if pairable:
        return _build_trees(max_edges // 2, st.just(False)).map(lambda half: glue(half, half))
    return _build_trees(max_edges, st.just(False))


def coloured_trees(*, max_edges: int = 8) -> st.SearchStrategy[Tree]:
    """Generate a rooted tree with blue and yellow edges (Definition 5.1).

    Parameters
    ----------
    max_edges : int, optional
        The largest number of edges. The limit is 1,000.

    Returns
    -------
    SearchStrategy[Tree]
        A strategy that shrinks towards a single vertex, and towards blue edges.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import coloured_trees
    >>> find(coloured_trees(), lambda tree: "Yellow" in repr(tree))
    (Yellow(()),)
    """
    return _build_trees(max_edges, st.booleans())


@st.composite
def labelled_trees(draw: st.DrawFn, *, max_edges: int = 60) -> Labelling:
    """Generate a non-backtracking labelling in which each pair of labels is on two edges or more.

    The branches of a tree are repeated with their labels, and then some labels are merged.

    Parameters
    ----------
    max_edges : int, optional
        The largest number of edges.

    Returns
    -------
    SearchStrategy[Labelling]
        A strategy that shrinks towards one doubled edge.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import labelled_trees
    >>> find(labelled_trees(), lambda _: True)
    Labelling((-1, 0, 0), (0, 1, 1))
    """
    half = glue(draw(trees(max_edges=max(max_edges // 3, 1) - 1)), [()]).parents
    copies = {v: draw(st.sampled_from([2, 2, 3])) for v, parent in enumerate(half) if parent == 0}
    parents, labels = [-1], [0]
    for k, label in enumerate(labels):
        children = [v for v, p in enumerate(half) if p == label for _ in range(copies.get(v, 1))]
        parents += [k] * len(children)
        labels += children
    labelling, names = Labelling(tuple(parents), tuple(labels)), st.integers(0, len(half) - 1)
    for old, new in draw(st.lists(st.tuples(names, names), max_size=6)):
        merged = replace(labelling, labels=tuple(new if k == old else k for k in labelling.labels))
        labelling = labelling if merged.backtracks else merged
    return replace(labelling, labels=canonicalize_labels(labelling.labels))


def polynomial_iterations(*, steps: int = 2, max_degree: int = 2) -> st.SearchStrategy[Polynomials]:
    """Generate the integer coefficients of polynomials f_0 = x, f_1, ..., lowest degree first.

    Parameters
    ----------
    steps : int, optional
        The number of polynomials.
    max_degree : int, optional
        The largest degree of each polynomial after f_0.

    Returns
    -------
    SearchStrategy[tuple of tuple of int]
        A strategy that shrinks towards the identity at every step.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import polynomial_iterations
    >>> find(polynomial_iterations(), lambda _: True)
    ((0, 1), (0, 1))
    """
    lower = st.lists(st.sampled_from([0, 1, -1]), min_size=1, max_size=max_degree)
    function = st.builds(
        lambda remainder, leading: (*remainder, leading), lower, st.sampled_from([1, 2, -1])
    )
    count = require_count("steps", steps) - 1
    return st.lists(function, min_size=count, max_size=count).map(
        lambda remainder: ((0, 1), *remainder)
    )

"""Rooted trees. A tree is the tuple of its children, and () is a bare root."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NoReturn

from ampverify.errors import InputError, ResourceLimitError, require_count
from ampverify.exact import rendering
from ampverify.specs import recipe

# The depth stays within Python's recursion limit, and 14 edges give 87,811 trees.
MAX_DEPTH, MAX_LISTED_EDGES = 200, 14


@recipe
class Yellow:
    """A child that is attached by a signal edge (Definition 5.1). All other edges are blue.

    Parameters
    ----------
    tree : tuple or Tree
        The subtree below the edge.

    Examples
    --------
    >>> from ampverify.exact import Tree, Yellow
    >>> print(Tree([Yellow(())]))
    o
    ╘═o
    """

    tree: Any


def raise_invalid_tree(node: Any, depth: int) -> NoReturn:
    if depth > MAX_DEPTH:
        raise ResourceLimitError(f"the tree is deeper than the limit of {MAX_DEPTH}")
    raise InputError(
        f"{node!r:.60} at depth {depth} must be a tuple of children: () is a bare root, and "
        "((),) is one edge"
    )


class Tree(tuple[Any, ...]):
    """A rooted tree in canonical form, so that isomorphic trees are equal.

    It prints as text, and displays as SVG in a notebook.

    Parameters
    ----------
    children : tuple or list, optional
        The subtrees of the root, each in the same form. The empty tuple is a single vertex.

    Attributes
    ----------
    parents : tuple of int
        The parent of each vertex in breadth-first order, and -1 for the root.
    edges : int
        The number of edges.

    Examples
    --------
    >>> from ampverify.exact import Tree
    >>> Tree([[], [[]]]) == Tree([[[]], []])
    True
    >>> Tree([[], [[]]]).parents
    (-1, 0, 0, 1)
    """

    def __new__(cls, children: Any = (), _depth: int = 0) -> Tree:
        if isinstance(children, Tree):
            return children
        if not isinstance(children, tuple | list) or _depth > MAX_DEPTH:
            raise_invalid_tree(children, _depth)
        canonical_children = (
            Yellow(Tree(c.tree, _depth + 1)) if isinstance(c, Yellow) else Tree(c, _depth + 1)
            for c in children
        )
        return super().__new__(cls, sorted(canonical_children, key=repr))

    def rows(self) -> list[tuple[int, bool]]:
        """List each vertex's parent and whether its edge is yellow, in breadth-first order."""
        nodes, rows = [self], [(-1, False)]
        for k, node in enumerate(nodes):
            rows += [(k, isinstance(child, Yellow)) for child in node]
            nodes += [child.tree if isinstance(child, Yellow) else child for child in node]
        return rows

    @property
    def parents(self) -> tuple[int, ...]:
        return tuple(parent for parent, _ in self.rows())

    @property
    def edges(self) -> int:
        return len(self.rows()) - 1

    def __str__(self) -> str:
        return rendering.render_text(self.rows())

    def _repr_svg_(self) -> str:
        return rendering.render_svg(self.rows())


def list_parents(tree: Any, max_edges: int) -> tuple[int, ...]:
    """Return `Tree(tree).parents`, refusing a larger tree after `max_edges` steps.

    The edges are counted first, as a small input with shared subtrees can describe a huge tree.
    """
    nodes = [tree]
    for node in nodes:
        children = node.tree if isinstance(node, Yellow) else node
        if isinstance(children, tuple | list):
            nodes += children[: max_edges + 1]
        if len(nodes) - 1 > max_edges:
            raise ResourceLimitError(f"the tree is past the limit of {max_edges} edges")
    return Tree(tree).parents


def glue(*trees: Any) -> Tree:
    """Multiply trees by merging their roots (Definition 3.2).

    Parameters
    ----------
    *trees : tuple or Tree
        The factors.

    Returns
    -------
    Tree
        The tree whose root has the children of all the factors.

    Examples
    --------
    >>> from ampverify.exact import glue
    >>> glue(((),), ((),))
    ((), ())
    """
    return Tree([child for tree in trees for child in Tree(tree)])


def _enumerate_forests(edges: int, largest: tuple[int, int]) -> Iterator[tuple[Tree, ...]]:
    if not edges:
        yield ()
    for size in range(min(edges - 1, largest[0]) + 1):
        for k, child in enumerate(all_trees(size)):
            if (size, k) <= largest:
                yield from (
                    (child, *remainder)
                    for remainder in _enumerate_forests(edges - size - 1, (size, k))
                )


@cache
def all_trees(edges: int) -> tuple[Tree, ...]:
    """List the rooted trees with a given number of edges.

    Parameters
    ----------
    edges : int
        The number of edges, from 0 to 14.

    Returns
    -------
    tuple of Tree
        One tree of each isomorphism class.

    Examples
    --------
    >>> from ampverify.exact import all_trees
    >>> [len(all_trees(edges)) for edges in range(5)]
    [1, 1, 2, 4, 9]
    """
    if require_count("edges", edges, minimum=0) > MAX_LISTED_EDGES:
        raise ResourceLimitError(
            f"edges={edges} is past the limit of {MAX_LISTED_EDGES} for listing trees"
        )
    return tuple(map(Tree, _enumerate_forests(edges, (edges, 0))))

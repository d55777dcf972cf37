"""Enumerate the row-wise pairings of a tree (Definition 3.1) without reaching a dead end.

Define the class of a vertex as the set of classes that occur an odd number of times among its
children. By induction on the height, the descendants of two vertices can be paired with each other
exactly when the two have the same class. So a tree has a pairing if the class of its root is the
empty set, and every choice of a partner within a class extends to a whole pairing.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ampverify.exact.labellings import Labelling
from ampverify.exact.trees import list_parents
from ampverify.partitions import canonicalize_labels

MAX_PAIRED_EDGES = 400  # the enumeration nests one generator for each pair
_EMPTY_CLASS, _UNPAIRED = 0, -1


def _compute_classes(children: Sequence[Sequence[int]]) -> list[int]:
    """Return the class of each vertex as an integer. Children must come after their parents."""
    class_ids: dict[frozenset[int], int] = {frozenset(): _EMPTY_CLASS}
    classes = [_EMPTY_CLASS] * len(children)
    for vertex in reversed(range(len(children))):
        odd_classes: set[int] = set()
        for child in children[vertex]:
            odd_classes ^= {classes[child]}
        classes[vertex] = class_ids.setdefault(frozenset(odd_classes), len(class_ids))
    return classes


def enumerate_pairings(
    parents: tuple[int, ...], across_parents: bool = False
) -> Iterator[Labelling]:
    """Enumerate the pairings of the ordered tree with these breadth-first `parents`."""
    vertex_count = len(parents)
    children: list[list[int]] = [[] for _ in parents]
    for vertex in range(1, vertex_count):
        children[parents[vertex]].append(vertex)
    classes = Labelling(parents, parents).depths if across_parents else _compute_classes(children)
    labels = [0] + [_UNPAIRED] * (vertex_count - 1)
    group_of: dict[int, deque[int]] = {}  # the unpaired vertices that may pair with each other

    def group_by_class(vertices: Iterable[int]) -> None:
        groups: defaultdict[int, deque[int]] = defaultdict(deque)
        for vertex in vertices:
            group_of[vertex] = groups[classes[vertex]]
            group_of[vertex].append(vertex)

    def enumerate_pairings_from(start: int) -> Iterator[Labelling]:
        vertex = next((v for v in range(start, vertex_count) if labels[v] == _UNPAIRED), None)
        if vertex is None:
            yield Labelling(parents, canonicalize_labels(labels))
            return
        group = group_of[vertex]
        group.popleft()  # a group is sorted, so this removes `vertex`
        for index in range(len(group)):
            partner = group[index]
            del group[index]
            labels[vertex] = labels[partner] = vertex
            if not across_parents:
                group_by_class(children[vertex] + children[partner])
            yield from enumerate_pairings_from(vertex + 1)
            labels[vertex] = labels[partner] = _UNPAIRED
            group.insert(index, partner)
        group.appendleft(vertex)

    group_by_class(range(1, vertex_count) if across_parents else children[0])
    if all(len(group) % 2 == 0 for group in group_of.values()):
        yield from enumerate_pairings_from(1)


def pairings(tree: Any, *, across_parents: bool = False) -> Iterator[Labelling]:
    """Enumerate the row-wise pairings of a tree (Definition 3.1).

    The time to each pairing, or to finding that there is none, is near linear in the tree's size.

    Parameters
    ----------
    tree : tuple or Tree
        The tuple of the root's children, with at most 400 edges in all.
    across_parents : bool, optional
        If true, any two vertices of the same depth may be paired, which the definition forbids.

    Returns
    -------
    iterator of Labelling
        One labelling for each pairing, in which the two vertices of a pair share a label.

    Examples
    --------
    >>> from ampverify.exact import pairings
    >>> [pairing.labels for pairing in pairings(((),) * 4)]
    [(0, 1, 1, 2, 2), (0, 1, 2, 1, 2), (0, 1, 2, 2, 1)]
    >>> list(pairings(((),) * 21))
    []
    """
    return enumerate_pairings(list_parents(tree, MAX_PAIRED_EDGES), across_parents)

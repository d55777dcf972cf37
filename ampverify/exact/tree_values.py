"""The value Val of a labelled tree (Lemma 2.2), as a monomial in all of its variables."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from ampverify.exact.labellings import Labelling

Monomial = Counter[str]  # the power of each variable


class WeightedTree(NamedTuple):
    """A labelled tree in which each vertex holds its own factors of Val."""

    label: int
    factors: tuple[str, ...]
    children: tuple[WeightedTree, ...]

    def compute_value(self) -> Monomial:
        value = Counter(self.factors)
        for child in self.children:
            value[name_entry(self.label, child.label)] += 1
            value.update(child.compute_value())
        return value


def name_entry(row: int, column: int) -> str:
    return f"A[{min(row, column)},{max(row, column)}]"


def list_vertex_factors(labelling: Labelling) -> list[tuple[str, ...]]:
    """Return nothing for the root, x^0 for a vertex of level 0, and c_v for any other."""
    degrees, height = Counter(labelling.parents), max(labelling.depths)
    factors: list[tuple[str, ...]] = [()]
    for vertex in range(1, len(labelling.labels)):
        level = height - labelling.depths[vertex]
        name = f"c[{level},{degrees[vertex]}]" if level else f"x[{labelling.labels[vertex]}]"
        factors.append((name,))
    return factors


def compute_tree_value(labelling: Labelling) -> Monomial:
    """Return Val of the whole tree, as the product over its vertices and its edges."""
    vertex_factors = (name for names in list_vertex_factors(labelling) for name in names)
    return Counter([*vertex_factors, *(name_entry(*pair) for pair in labelling.pairs)])


def extract_subtree(
    labelling: Labelling,
    factors: list[tuple[str, ...]],
    root: int,
    excluded_vertices: Collection[int] = (),
) -> WeightedTree:
    """Return the subtree at `root`, without `excluded_vertices` and their descendants."""
    children = (
        extract_subtree(labelling, factors, child, excluded_vertices)
        for child, parent in enumerate(labelling.parents)
        if parent == root and child not in excluded_vertices
    )
    return WeightedTree(labelling.labels[root], factors[root], tuple(children))

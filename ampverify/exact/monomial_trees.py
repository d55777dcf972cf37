"""The ordered monomial trees of (x^t)^m, one for each choice of monomials (Definition 2.1)."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ampverify.errors import ResourceLimitError, require_count
from ampverify.exact.labellings import MAX_EDGES, Labelling

Address = tuple[int, ...]  # the index of each child on the path from the root


class MonomialTree(NamedTuple):
    """An ordered tree, with one item for each vertex in breadth-first order.

    The root has level t and coefficient 1. A vertex of level s has the coefficient of a monomial
    of f_s and as many children as its degree. A vertex of level 0 has the coefficient f_0(1).
    """

    parents: tuple[int, ...]
    addresses: tuple[Address, ...]
    levels: tuple[int, ...]
    coefficients: tuple[Any, ...]

    def multiply_coefficients(self, vertices: Iterable[int]) -> Any:
        return math.prod(self.coefficients[vertex] for vertex in vertices)

    def list_children(self, vertices: Collection[int]) -> list[int]:
        return [child for child, parent in enumerate(self.parents) if parent in vertices]


def count_max_edges(polynomials: Sequence[Sequence[Any]], power: int) -> int:
    """Return the number of edges of the largest tree of (x^t)^`power`."""
    edge_count = 1
    for coefficients in polynomials[1:]:
        edge_count = 1 + (len(coefficients) - 1) * edge_count
    return power * edge_count


def enumerate_monomial_trees(
    polynomials: Sequence[Sequence[Any]], power: int
) -> Iterator[MonomialTree]:
    """Enumerate the trees of (x^t)^`power` from x^0 = 1, with t = len(`polynomials`)."""
    step_count = require_count("steps", len(polynomials))
    if (edge_count := count_max_edges(polynomials, require_count("power", power))) > MAX_EDGES:
        raise ResourceLimitError(
            f"power={power} gives a tree of {edge_count} edges, past the limit of {MAX_EDGES}"
        )
    monomials = [[(degree, c) for degree, c in enumerate(f) if c] for f in polynomials]
    monomials[0] = [(0, sum(polynomials[0]))]

    def add_rows(tree: MonomialTree, last_degrees: Sequence[int]) -> Iterator[MonomialTree]:
        last_row = enumerate(last_degrees, start=len(tree.parents) - len(last_degrees))
        row = [(parent, index) for parent, degree in last_row for index in range(degree)]
        if not row:
            yield tree
            return
        level = tree.levels[-1] - 1
        for choice in itertools.product(monomials[level], repeat=len(row)):
            degrees, coefficients = zip(*choice, strict=True)
            extended = MonomialTree(
                (*tree.parents, *(parent for parent, _ in row)),
                (*tree.addresses, *((*tree.addresses[parent], index) for parent, index in row)),
                (*tree.levels, *[level] * len(row)),
                (*tree.coefficients, *coefficients),
            )
            yield from add_rows(extended, degrees)

    return add_rows(MonomialTree((-1,), ((),), (step_count,), (1,)), [power])


def multiply_entry_moments(
    labelling: Labelling, vertices: Iterable[int], entry_moments: Sequence[Any]
) -> Any:
    """Return the mean of the product of sqrt(N) A over the edges that end at `vertices`."""
    multiplicities = Counter(labelling.pairs[vertex - 1] for vertex in vertices)
    return math.prod(entry_moments[order] for order in multiplicities.values())

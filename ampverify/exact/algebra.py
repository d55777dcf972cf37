"""The moment algebra (Definition 3.2): sums of trees, multiplied by gluing their roots."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ampverify.errors import ResourceLimitError
from ampverify.exact.trees import MAX_DEPTH, Tree, Yellow, glue
from ampverify.exact.wick import wick

# Both limits bound the memory of the expanded trees.
MAX_DEGREE, MAX_TOTAL_EDGES = 100, 10**7


class TreeSum:
    """A linear combination of trees, in which a product glues the roots (Definition 3.2).

    It supports `+`, `*` and `**`. `wick()` extends the Wick count linearly, and `inner(other)` is
    the Wick count of the product.

    Parameters
    ----------
    terms : mapping, or iterable of (tree, coefficient)
        The coefficient of each tree. The coefficients of isomorphic trees are added.

    Examples
    --------
    >>> from ampverify.exact import TreeSum
    >>> edge = TreeSum({((),): 1})
    >>> (edge**4).wick(), edge.inner(2 * edge)
    (3, 2)
    """

    def __init__(self, terms: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> None:
        totals: Counter[Tree] = Counter()
        for tree, coefficient in terms.items() if isinstance(terms, Mapping) else terms:
            totals[Tree(tree)] += coefficient
        self.terms = {tree: total for tree, total in totals.items() if total}

    def __repr__(self) -> str:
        return f"TreeSum({self.terms})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeSum) and self.terms == other.terms

    def __add__(self, other: TreeSum) -> TreeSum:
        return TreeSum([*self.terms.items(), *other.terms.items()])

    def __mul__(self, other: Any) -> TreeSum:
        factors = other.terms if isinstance(other, TreeSum) else {Tree(): other}
        return TreeSum(
            (glue(s, t), a * b) for s, a in self.terms.items() for t, b in factors.items()
        )

    __rmul__ = __mul__

    def __pow__(self, power: int) -> TreeSum:
        return self ** (power - 1) * self if power else TreeSum({(): 1})

    def wick(self) -> Any:
        return sum(coefficient * wick(tree) for tree, coefficient in self.terms.items())

    def inner(self, other: TreeSum) -> Any:
        return (self * other).wick()


def validate_polynomial_size(polynomials: Sequence[Sequence[Any]]) -> None:
    if len(polynomials) > MAX_DEPTH:
        raise ResourceLimitError(f"{len(polynomials)} steps are past the limit of {MAX_DEPTH}")
    if (degree := max(map(len, polynomials), default=0) - 1) > MAX_DEGREE:
        raise ResourceLimitError(f"degree {degree} is past the limit of {MAX_DEGREE}")


def _validate_tree_count(polynomials: Sequence[Sequence[Any]], colours: int) -> None:
    validate_polynomial_size(polynomials)
    count, edges = 1, 0
    for step, coefficients in enumerate(polynomials, start=1):
        degrees = [d for d, c in enumerate(coefficients) if c and step > 1] or [0]  # 1^d is 1
        count = colours * sum(math.comb(count + d - 1, d) for d in degrees)
        edges = 1 + degrees[-1] * edges
        if count * edges > MAX_TOTAL_EDGES:
            raise ResourceLimitError(
                f"step {step} has about 1e{math.log10(count):.0f} trees of up to {edges:,} edges; "
                f"the limit is {MAX_TOTAL_EDGES:.0e} edges in all"
            )


def iterate_trees(polynomials: Sequence[Sequence[Any]], *, spiked: bool = False) -> TreeSum:
    """Expand the iterate x^t into its trees T(x^t), starting from x^0 = 1 (Lemma 2.2).

    Parameters
    ----------
    polynomials : sequence of sequences
        The coefficients of f_0, ..., f_(t-1), lowest degree first.
    spiked : bool, optional
        If true, each edge may also be a yellow signal edge (Definition 5.1).

    Returns
    -------
    TreeSum
        The trees of x^t with their coefficients.

    Examples
    --------
    >>> from ampverify.exact import iterate_trees
    >>> iterate_trees([[0, 1], [0, 0, 1]])
    TreeSum({(((), ()),): 1})
    """
    _validate_tree_count(polynomials, 1 + spiked)
    iterate = TreeSum({(): 1})
    for coefficients in polynomials:
        polynomial_value = sum(
            (c * iterate**d for d, c in enumerate(coefficients) if c), TreeSum({})
        )
        iterate = TreeSum(
            ((child,), weight)
            for tree, weight in polynomial_value.terms.items()
            for child in ([tree, Yellow(tree)] if spiked else [tree])
        )
    return iterate

"""What the claims about labelled trees share: their cases, and checks over many labellings."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import make_exact_result
from ampverify.ensembles import LAWS
from ampverify.exact import Labelling, all_trees, labellings
from ampverify.exact.labellings import MAX_EDGES
from ampverify.exact.monomial_trees import Address, MonomialTree, count_max_edges
from ampverify.partitions import canonicalize_labels
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials

SubtreeKey = tuple[tuple[Address, int], ...]
# Integers that differ at every order, so that a class with a wrong multiplicity changes the sum.
ENTRY_MOMENTS = [round(LAWS["exponential"].moment(k)) for k in range(MAX_EDGES + 1)]


class MomentExpansion(NamedTuple):
    polynomials: Polynomials
    power: int


@recipe
class AllLabellings:
    """Every non-backtracking class on every tree with this many edges."""

    edges: int
    single_edges: bool = False

    def __iter__(self) -> Iterator[Labelling]:
        for tree in all_trees(self.edges):
            yield from labellings(tree, single_edges=self.single_edges)


def check_labellings(
    case: AllLabellings | Labelling, find_violation: Callable[[Labelling], str | None]
) -> CheckResult:
    """Check each labelling of `case`; `find_violation` names the statement that one violates."""
    candidates: Iterable[Labelling]
    if isinstance(case, Labelling):
        candidates, edge_count = [case], len(case.pairs)
    else:
        candidates, edge_count = case, case.edges
    checked_count = 0
    for labelling in candidates:
        if statement := find_violation(labelling):
            summary = f"{statement} fails on {labelling!r}"
            return make_exact_result(False, summary, scope={"edges": edge_count})
        checked_count += 1
    subject = "a labelling" if checked_count == 1 else f"all {checked_count:,} labellings"
    return make_exact_result(
        checked_count > 0,
        f"holds on {subject} with {edge_count} edges",
        ruled_out=f"a counterexample in {subject} with {edge_count} edges",
        scope={"edges": edge_count},
    )


def build_subtree_key(
    tree: MonomialTree, labelling: Labelling, vertices: Iterable[int]
) -> SubtreeKey:
    """Return a key that is equal for subtrees with the same addresses and the same equal labels."""
    ordered = sorted(vertices)
    labels = canonicalize_labels(labelling.labels[vertex] for vertex in ordered)
    return tuple(zip((tree.addresses[vertex] for vertex in ordered), labels, strict=True))


def check_subtree_count(
    name: str, count: int, order: float, polynomials: Polynomials, constant: float
) -> CheckResult:
    """Check `count` <= N^(`constant` `order` / K_1) at the least N that allows these steps.

    Theorem 1.3 allows t steps from N^(1/K_1) = max(D, M)^(D t) on. Counts do not depend on the
    coefficients, so M is taken to be no larger than D, which gives the smallest bound.
    """
    degree = max(2, *(len(f) - 1 for f in polynomials))  # D = 1 would allow every t
    least_constant = math.log(count) / (order * degree * len(polynomials) * math.log(degree))
    return make_exact_result(
        least_constant <= constant,
        f"{count:,} {name}, which needs a constant of {least_constant:.3g} (limit {constant:g})",
        least_constant,
        detectable=constant,
        ruled_out=f"a constant above {constant:g} in the bound on {name}",
    )


def moment_expansions(
    powers: st.SearchStrategy[int], max_edges: int
) -> st.SearchStrategy[MomentExpansion]:
    """Generate polynomials and a power of the last iterate whose trees fit in `max_edges`."""
    polynomials = st.one_of(
        strategies.polynomial_iterations(max_degree=3), strategies.polynomial_iterations(steps=3)
    )
    expansions = st.tuples(polynomials, powers).map(MomentExpansion._make)
    return expansions.filter(lambda expansion: count_max_edges(*expansion) <= max_edges)

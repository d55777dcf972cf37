"""Propositions 4.17 and 4.19: the number of bad subtrees, and the sum over the trees with one."""

import math
from collections import Counter
from functools import cache
from typing import NamedTuple

from hypothesis import strategies as st

from ampverify.claims.claim import (
    TREE_PAIRINGS,
    Claim,
    Context,
    combine_results,
    make_exact_result,
)
from ampverify.claims.tree_pairings.labelling_cases import (
    ENTRY_MOMENTS,
    SubtreeKey,
    build_subtree_key,
    check_subtree_count,
    moment_expansions,
)
from ampverify.errors import InputError
from ampverify.exact import Labelling, iterate_trees
from ampverify.exact.labellings import list_labellings
from ampverify.exact.monomial_trees import (
    MonomialTree,
    count_max_edges,
    enumerate_monomial_trees,
    multiply_entry_moments,
)
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials


@recipe
class BadSubtreeSumCase:
    """The labelled trees of (x^t)^`power`, grouped by their bad subtrees.

    A boundary vertex of level s has the trees of step s + `step_offset`. The paper leaves the
    constant C_4 of Proposition 4.17 open; `count_constant` defaults to that of Lemma 4.11.
    """

    polynomials: Polynomials
    power: int
    step_offset: int = 1
    count_constant: float = 4


class _LeadingTerm(NamedTuple):
    """A mean of the form `weight` N^-`excess` (1 + O(1/N))."""

    excess: float
    weight: int


@cache
def _compute_wick_product(polynomials: Polynomials, first_step: int, second_step: int) -> int:
    return iterate_trees(polynomials[:first_step]).inner(iterate_trees(polynomials[:second_step]))


def _predict_sum(case: BadSubtreeSumCase, tree: MonomialTree, labelling: Labelling) -> _LeadingTerm:
    """Return the right side of Proposition 4.19, summed over the labellings of the bad subtree."""
    _, branch, boundary = labelling.find_bad_subtree()
    vertices = tree.list_children(branch)
    steps: dict[int, list[int]] = {}
    for vertex in boundary:
        step = tree.levels[vertex] + case.step_offset
        steps.setdefault(labelling.labels[vertex], []).append(step)
    products = (_compute_wick_product(case.polynomials, min(s), max(s)) for s in steps.values())
    entries = multiply_entry_moments(labelling, vertices, ENTRY_MOMENTS)
    label_count = len({labelling.labels[vertex] for vertex in (0, *vertices)})
    return _LeadingTerm(
        len(vertices) / 2 - label_count + 1,
        tree.multiply_coefficients(branch) * entries * math.prod(products),
    )


def _sum_by_bad_subtree(
    case: BadSubtreeSumCase,
) -> tuple[Counter[tuple[SubtreeKey, float]], dict[SubtreeKey, _LeadingTerm]]:
    """Return the total weight of each bad subtree and excess, and each subtree's prediction."""
    actual: Counter[tuple[SubtreeKey, float]] = Counter()
    expected: dict[SubtreeKey, _LeadingTerm] = {}
    for tree in enumerate_monomial_trees(case.polynomials, case.power):
        for labelling in list_labellings(tree.parents):
            _, branch, boundary = labelling.find_bad_subtree()
            key = build_subtree_key(tree, labelling, branch | boundary)
            entries = multiply_entry_moments(labelling, range(1, len(tree.parents)), ENTRY_MOMENTS)
            actual[key, labelling.excess] += math.prod(tree.coefficients) * entries
            if key not in expected:
                expected[key] = _predict_sum(case, tree, labelling)
    return actual, expected


def check_case(case: BadSubtreeSumCase, context: Context) -> CheckResult:
    actual, expected = _sum_by_bad_subtree(case)
    if not expected:
        raise InputError(f"power={case.power} has no labelling with each edge at least twice")
    mismatched_keys = {
        key for (key, excess), weight in actual.items() if (excess, weight) != expected[key]
    }
    sums = make_exact_result(
        not mismatched_keys,
        f"{len(expected) - len(mismatched_keys):,} of {len(expected):,} bad subtrees have the "
        "stated sum",
        ruled_out="any difference in the leading power of N",
    )
    counts = Counter(term.excess for term in expected.values() if term.excess > 0)
    bounds = [
        check_subtree_count(
            f"bad subtrees of excess {excess:g}",
            count,
            excess,
            case.polynomials,
            case.count_constant,
        )
        for excess, count in sorted(counts.items())
    ]
    edge_count = count_max_edges(case.polynomials, case.power)
    return combine_results([sums, *bounds], scope={"edges": edge_count})


def _has_bad_subtree_with_boundary(case: BadSubtreeSumCase, context: Context) -> bool:
    """Whether some tree of positive excess extends beyond the branch vertices."""
    return any(
        labelling.excess > 0 and labelling.find_bad_subtree()[-1]
        for tree in enumerate_monomial_trees(case.polynomials, case.power)
        for labelling in list_labellings(tree.parents)
    )


_QUADRATIC, _THREE_STEPS = ((0, 1), (1, -1, 2)), ((0, 1), (1, 2), (-1, 1, 1))

CLAIM = Claim(
    id="bad-subtree-sums",
    paper=TREE_PAIRINGS,
    source="Propositions 4.17, 4.19",
    statement="The trees that share a bad subtree add up to its mean value times a Wick product "
    "for each boundary pair, and there are at most N^(4 Delta/K_1) bad subtrees of excess Delta.",
    formulas=[
        r"\sum_{\mathcal{T} \in \mathcal{T}(\mathcal{B})} \mathbb{E}\,\mathrm{Val}(\mathcal{T}) = "
        r"\mathbb{E}\,\mathrm{Val}_1(\mathcal{B}) \left[\prod_{(v,w) \in \partial \mathcal{B}} "
        r"\mathrm{Wick}\left(T(x^{s_v + 1}) \star T(x^{s_w + 1})\right) + O(N^{-1})\right]",
        r"|\{\mathcal{B} : \Delta(\mathcal{B}) = \Delta\}| \le N^{4\Delta/K_1} "
        r"\quad \text{at} \quad N^{1/K_1} = D^{Dt}",
    ],
    case_type=BadSubtreeSumCase,
    check=check_case,
    explicit_examples=lambda _: [
        BadSubtreeSumCase(_QUADRATIC, 3),
        BadSubtreeSumCase(_THREE_STEPS, 2),
        BadSubtreeSumCase(((0, 1), (1, 2), (1, -1), (2, 1), (1, 1)), 2),
    ],
    controls={
        "the trees of the previous step": BadSubtreeSumCase(_THREE_STEPS, 2, step_offset=0),
        "C_4 = 2.66, where 2.661 is needed": BadSubtreeSumCase(_QUADRATIC, 3, count_constant=2.66),
    },
    cases=moment_expansions(st.integers(2, 4), max_edges=10).map(
        lambda expansion: BadSubtreeSumCase(*expansion)
    ),
    has_effect=_has_bad_subtree_with_boundary,
    cpu_seconds=1,
)

"""Lemma 4.7: the trees of excess 0 miss state evolution by their non-injective labellings."""

import math
from fractions import Fraction

import sympy
from hypothesis import strategies as st

from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context, make_exact_result
from ampverify.claims.tree_pairings.labelling_cases import ENTRY_MOMENTS, moment_expansions
from ampverify.exact import exact_moment
from ampverify.exact.evolution import compute_gaussian_moment, compute_polynomial_state_evolution
from ampverify.exact.labellings import list_labellings
from ampverify.exact.monomial_trees import (
    count_max_edges,
    enumerate_monomial_trees,
    multiply_entry_moments,
)
from ampverify.exact.pairings import enumerate_pairings
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials


@recipe
class InjectiveCase:
    """The trees of (x^t)^`power` at size `n`.

    An injective labelling avoids `root_label_count` labels. The paper omits the root's label.
    """

    polynomials: Polynomials
    power: int
    n: int = 9
    root_label_count: int = 1


def _compute_zero_excess_mean(case: InjectiveCase) -> sympy.Expr:
    """Return the exact mean of the tree sum, less that of each class with a positive excess."""
    mean = exact_moment(
        case.polynomials, case.power, n=case.n, entry_moments=ENTRY_MOMENTS, iteration="tree-sum"
    )
    for tree in enumerate_monomial_trees(case.polynomials, case.power):
        vertices = range(1, len(tree.parents))
        weight = sum(
            math.perm(case.n - 1, len(set(labelling.labels)) - 1)
            * multiply_entry_moments(labelling, vertices, ENTRY_MOMENTS)
            for labelling in list_labellings(tree.parents)
            if labelling.excess > 0
        )
        mean -= tree.multiply_coefficients(vertices) * weight / sympy.sqrt(case.n) ** len(vertices)
    return sympy.expand(mean)


def _sum_noninjective_labellings(case: InjectiveCase) -> Fraction:
    total = Fraction(0)
    for tree in enumerate_monomial_trees(case.polynomials, case.power):
        for pairing in enumerate_pairings(tree.parents):
            k = len(pairing.pairs) // 2
            injective_share = Fraction(math.perm(case.n - case.root_label_count, k), case.n**k)
            total += math.prod(tree.coefficients) * (1 - injective_share)
    return total


def check_case(case: InjectiveCase, context: Context) -> CheckResult:
    expected = _sum_noninjective_labellings(case)
    _, variance = compute_polynomial_state_evolution(case.polynomials)
    difference = compute_gaussian_moment(case.power, variance) - _compute_zero_excess_mean(case)
    return make_exact_result(
        difference == expected,
        f"state evolution less the mean at excess 0 is {difference}; "
        f"the non-injective labellings weigh {expected}",
        ruled_out="any difference",
        scope={"n": case.n, "edges": count_max_edges(case.polynomials, case.power)},
    )


_QUADRATIC = ((0, 1), (1, -1, 2))

CLAIM = Claim(
    id="injective-labellings",
    paper=TREE_PAIRINGS,
    source="Lemma 4.7",
    statement="Over the classes of excess 0, state evolution exceeds the mean value by exactly "
    "the weight of the labellings that repeat a label, the root's included.",
    formulas=[
        r"\sum_{\Delta(\mathcal{I}) = 0} \left(\overline{\mathrm{Val}}(\mathcal{I}) - "
        r"\mathbb{E}\,\mathrm{Val}(\mathcal{I})\right) = \sum_{\Delta(\mathcal{I}) = 0} "
        r"\frac{N^k - (N-1)_k}{N^k} \prod_v c_v, \quad k = |V(\mathcal{I})|"
    ],
    case_type=InjectiveCase,
    check=check_case,
    explicit_examples=lambda _: [
        InjectiveCase(((0, 1),), 2),
        InjectiveCase(_QUADRATIC, 2, 10**6),
        InjectiveCase((*_QUADRATIC, (1, 1)), 2, 5),
    ],
    controls={
        "the root's label not excluded, at N = 10^6": InjectiveCase(
            _QUADRATIC, 2, 10**6, root_label_count=0
        )
    },
    cases=st.builds(
        lambda expansion, n: InjectiveCase(expansion.polynomials, expansion.power, n),
        moment_expansions(st.sampled_from([2, 4]), max_edges=10),
        st.integers(2, 100),
    ),
    has_effect=lambda case, _: _sum_noninjective_labellings(case) != 0,
    cpu_seconds=1,
)

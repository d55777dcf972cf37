"""Lemma 2.14, Propositions 2.15, 2.16 and 3.4: five ways to count a tree's Wick pairings agree."""

import math
from fractions import Fraction

from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context, make_exact_result
from ampverify.exact import Tree, all_trees, labellings, pairings, wick
from ampverify.exact.evolution import compute_gaussian_moment, compute_polynomial_state_evolution
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult


@recipe
class Pairable:
    """One tree, or every tree with a number of edges."""

    trees: tuple[object, ...] | int
    across_parents: bool = False


@recipe
class Monomials:
    """The tree of (x^t)^(2 m), with the degrees from the root down, from x^0 = `start`."""

    m: int
    degrees: tuple[int, ...]
    start: float = 1.0


def _check_closed_form(case: Monomials) -> CheckResult:
    tree = Tree()
    for children in (*reversed(case.degrees), 2 * case.m):
        tree = Tree([tree] * children)
    count, pairs = math.prod(range(1, 2 * case.m, 2)), case.m
    for degree in case.degrees:
        count, pairs = count * math.prod(range(1, 2 * degree, 2)) ** pairs, pairs * degree
    monomials = [(*[0] * degree, 1) for degree in reversed(case.degrees)]
    _, variance = compute_polynomial_state_evolution([(0, Fraction(str(case.start))), *monomials])
    ratio = compute_gaussian_moment(2 * case.m, variance) / count
    return make_exact_result(
        wick(tree) == count and ratio == 1,
        f"recursion {wick(tree)}, closed count {count}; state evolution is {float(ratio):.9g} "
        "times that",
        ruled_out="any difference",
        scope={"m": case.m, "degrees": list(case.degrees)},
    )


def _check_pairings(case: Pairable) -> CheckResult:
    trees = all_trees(case.trees) if isinstance(case.trees, int) else (Tree(case.trees),)
    scope = {"edges": trees[0].edges}
    for tree in trees:
        paired = set(pairings(tree, across_parents=case.across_parents))
        zero_excess = {labelling for labelling in labellings(tree) if labelling.excess == 0}
        if paired != zero_excess or len(paired) != wick(tree):
            counts = (
                f"{len(zero_excess)} of excess 0, {len(paired)} pairings, recursion {wick(tree)}"
            )
            return make_exact_result(False, f"{tree!r} has {counts}", scope=scope)
    summary = f"the same {sum(map(wick, trees)):,} pairings on {len(trees):,} trees"
    return make_exact_result(True, summary, ruled_out="any difference", scope=scope)


def check_case(case: Pairable | Monomials, context: Context) -> CheckResult:
    return _check_closed_form(case) if isinstance(case, Monomials) else _check_pairings(case)


_DEGREES = st.lists(st.integers(1, 4), max_size=3).map(tuple)

CLAIM = Claim(
    id="wick-pairing",
    paper=TREE_PAIRINGS,
    source="Lemma 2.14, Propositions 2.15, 2.16, 3.4",
    statement="The labellings of excess 0 are the row-wise pairings, counted by the hafnian "
    "recursion and, for monomial trees, in closed form and by state evolution.",
    formulas=[
        r"|\{\mathcal{I} : \Delta(\mathcal{I}) = 0\}| = \mathrm{Wick}(T) = "
        r"\sum_{\pi} \prod_{\{a,b\} \in \pi} \mathrm{Wick}(T_a \star T_b)",
        r"(2m-1)!! \prod_{s=1}^{t-1} (2d_s - 1)!!^{m d_{t-1} \cdots d_{s+1}} "
        r"= (2m-1)!! \, \tau_t^{2m}",
    ],
    case_type=Pairable | Monomials,
    check=check_case,
    explicit_examples=lambda _: [*map(Pairable, (8, 7, 6, 4, 2)), Monomials(2, (3, 2))],
    controls={
        "pairing across unpaired parents": Pairable(8, across_parents=True),
        "a start of 1.000001": Monomials(2, (3, 2), start=1.000001),
    },
    cases=strategies.trees(pairable=True).map(Pairable)
    | st.builds(Monomials, st.integers(1, 3), _DEGREES),
    drawn_case_count=30,
    has_effect=lambda case, _: case != Pairable(()),
    cpu_seconds=0.5,
)

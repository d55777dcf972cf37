"""Definition 3.2 and Lemma 3.3: gluing is a commutative product, and Wick an inner product."""

import flint
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context, make_exact_result
from ampverify.exact import Tree, TreeSum, all_trees, glue, wick
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult


@recipe
class Basis:
    """All trees with at most `edges` edges, and the given ones, as they are written."""

    edges: int
    more: tuple[tuple[object, ...], ...] = ()

    def compute_gram_matrix(self) -> list[list[int]]:
        trees = [*(tree for k in range(self.edges + 1) for tree in all_trees(k)), *self.more]
        return [[wick(glue(a, b)) for b in trees] for a in trees]


def check_case(case: Basis, context: Context) -> CheckResult:
    """Positive definite by Sylvester's criterion, in integers."""
    scope = {"edges": case.edges}
    trees = [*case.more, *all_trees(case.edges)] * 3
    a, b, c = (TreeSum([(trees[k], k + 1), (trees[-k], -2)]) for k in range(3))
    if not (a * b == b * a and (a * b) * c == a * (b * c) and a * (b + c) == a * b + a * c):
        summary = f"the product is not that of an algebra on {a}, {b}, {c}"
        return make_exact_result(False, summary, scope=scope)
    gram = case.compute_gram_matrix()
    for k in range(1, len(gram) + 1):
        if (minor := flint.fmpz_mat([row[:k] for row in gram[:k]]).det()) <= 0:
            return make_exact_result(
                False, f"the Gram matrix's leading minor of order {k} is {minor}", scope=scope
            )
    return make_exact_result(
        True,
        f"positive definite on {len(gram)} trees, with determinant {minor}",
        ruled_out=f"a non-zero combination of {len(gram)} trees whose squared norm is at most 0",
        scope=scope,
    )


def _build_basis(trees: list[Tree]) -> Basis:
    return Basis(2, tuple(tree for tree in trees if tree.edges > 2))


CLAIM = Claim(
    id="wick-algebra",
    paper=TREE_PAIRINGS,
    source="Definition 3.2, Lemma 3.3",
    statement="Gluing is commutative and associative, and the Gram matrix of distinct trees is "
    "positive definite in exact arithmetic.",
    formulas=[
        r"S \star T = T \star S, \quad (R \star S) \star T = R \star (S \star T)",
        r"\sum_{S, T} a_S a_T \, \mathrm{Wick}(S \star T) > 0 \quad \text{for } a \ne 0",
    ],
    case_type=Basis,
    check=check_case,
    explicit_examples=lambda profile: [Basis(5), Basis(6 if profile.example_multiplier > 1 else 3)],
    controls={"one tree listed twice, which is only semidefinite": Basis(5, (((), ((),)),))},
    cases=st.lists(strategies.trees(max_edges=12), max_size=8, unique=True).map(_build_basis),
    drawn_case_count=15,
    has_effect=lambda case, _: bool(case.more),
    cpu_seconds=0.5,
)

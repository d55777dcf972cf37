"""Theorem 3.5: a tree's mean value is its Wick count, up to O(N^-1/2)."""

from dataclasses import replace
from functools import lru_cache

import sympy

from ampverify import strategies
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context, select_weakest_result
from ampverify.claims.tree_pairings.exact_rates import check_rate
from ampverify.exact import Tree, all_trees, tree_mean, wick
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult


@recipe
class TreeMeanCase:
    """One tree, or every tree with a number of edges, for entries of variance `variance`/N."""

    trees: tuple[object, ...] | int
    backtracking: bool = False
    variance: float = 1.0
    exponent: float = -0.5

    def list_trees(self) -> tuple[Tree, ...]:
        return all_trees(self.trees) if isinstance(self.trees, int) else (Tree(self.trees),)


@lru_cache(maxsize=1024)
def _compute_mean(tree: Tree, backtracking: bool, variance: float) -> sympy.Expr:
    moments = [1, 0, variance, *(sympy.Symbol(f"mu_{k}") for k in range(3, tree.edges + 1))]
    return tree_mean(tree, entry_moments=moments, backtracking=backtracking)


def check_case(case: TreeMeanCase, context: Context) -> CheckResult:
    """The mean is exact for symbolic N and entry moments, so it covers every law at once."""
    trees, results = case.list_trees(), []
    for tree in trees:
        mean = _compute_mean(tree, case.backtracking, case.variance)
        result = check_rate("mean minus Wick count", mean, wick(tree), case.exponent)
        results.append(replace(result, summary=f"{tree!r} has {result.summary}"))
    weakest = select_weakest_result(results)
    prefix = f"of {len(trees)} trees, " if len(trees) > 1 else ""
    return replace(weakest, summary=prefix + weakest.summary, scope={"edges": trees[0].edges})


def _has_nonzero_mean(case: TreeMeanCase, context: Context) -> bool:
    return any(
        tree and _compute_mean(tree, case.backtracking, case.variance) != 0
        for tree in case.list_trees()
    )


CLAIM = Claim(
    id="tree-universality",
    paper=TREE_PAIRINGS,
    source="Theorem 3.5",
    statement="For every law, the mean over non-backtracking labellings of a tree is its Wick "
    "count plus O(N^(-1/2)), in exact arithmetic.",
    formulas=[r"\mathbb{E}\,\mathrm{Val}(T) = \mathrm{Wick}(T) + O(N^{-1/2})"],
    case_type=TreeMeanCase,
    check=check_case,
    explicit_examples=lambda profile: [
        *map(TreeMeanCase, range(8 if profile.example_multiplier > 1 else 7, 1, -1))
    ],
    controls={
        "variance 1.001/N": TreeMeanCase(6, variance=1.001),
        "the rate N^-0.51": TreeMeanCase(7, exponent=-0.51),
        "backtracking allowed": TreeMeanCase(4, backtracking=True),
    },
    cases=(strategies.trees() | strategies.trees(pairable=True)).map(TreeMeanCase),
    has_effect=_has_nonzero_mean,
    cpu_seconds=1,
)

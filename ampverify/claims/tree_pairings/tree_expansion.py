"""Lemma 2.2: iterates are sums over non-backtracking trees, up to a vanishing remainder."""

from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyval

from ampverify import strategies
from ampverify.claims.claim import (
    TREE_PAIRINGS,
    Claim,
    Context,
    combine_results,
    make_exact_result,
)
from ampverify.claims.tree_pairings.exact_rates import check_rate
from ampverify.ensembles import wigner
from ampverify.exact import Tree, exact_moment, iterate_trees
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials

SIZE = 5
_ROUNDING_TOLERANCE = 1e-9
_REMAINDER_EXPONENT = -1  # of its mean square, since the remainder is of order N^(-1/2)


@recipe
class TreeExpansionCase:
    """The last iterate. The tree sum weights each backtracking edge by `backtracking_weight`."""

    polynomials: Polynomials
    backtracking_weight: float = 0.0
    onsager_scale: float = 1.0


def evaluate_tree_sum(case: TreeExpansionCase, matrix: np.ndarray) -> np.ndarray:
    @cache
    def evaluate_tree(tree: Tree, label: int, parent_label: int | None) -> float:
        row = matrix[label].copy()
        if parent_label is not None:
            row[parent_label] *= case.backtracking_weight
        sums = [row @ [evaluate_tree(child, j, label) for j in range(len(row))] for child in tree]
        return float(np.prod(sums))

    terms = iterate_trees(case.polynomials).terms.items()
    return np.array(
        [sum(c * evaluate_tree(tree, i, None) for tree, c in terms) for i in range(len(matrix))]
    )


def _compute_cavity_iterate(polynomials: Polynomials, matrix: np.ndarray) -> np.ndarray:
    messages = np.ones_like(matrix)  # row i, column j: the value at j, with i left out
    for coefficients in polynomials:
        terms = matrix * polyval(messages, coefficients)
        messages = terms.sum(axis=1) - terms.T
    return terms.sum(axis=1)


def _check_cavity_iteration(case: TreeExpansionCase, context: Context) -> CheckResult:
    rng = context.stream.create_generator()
    matrix = wigner("exponential", SIZE, rng=rng, diagonal=0).toarray()
    expected = _compute_cavity_iterate(case.polynomials, matrix)
    error = np.abs(evaluate_tree_sum(case, matrix) - expected).max() / np.abs(expected).max()
    return make_exact_result(
        error <= _ROUNDING_TOLERANCE,
        f"the tree sum and the cavity iteration have a relative difference of {error:.1e}",
        ruled_out=f"a relative difference above {_ROUNDING_TOLERANCE:g}",
    )


def _check_remainder(case: TreeExpansionCase) -> CheckResult:
    t = len(case.polynomials)
    mean_square = sum(
        weight
        * exact_moment(
            case.polynomials,
            {(t, 0, "amp"): k, (t, 0, "tree-sum"): 2 - k},
            onsager_scale=case.onsager_scale,
        )
        for k, weight in enumerate((1, -2, 1))
    )
    return check_rate("mean square of AMP minus the tree sum", mean_square, 0, _REMAINDER_EXPONENT)


def check_case(case: TreeExpansionCase, context: Context) -> CheckResult:
    return combine_results(
        [_check_cavity_iteration(case, context), _check_remainder(case)],
        scope={"n": SIZE, "steps": len(case.polynomials)},
    )


_SQUARE = ((0, 1), (0, 0, 1))

CLAIM = Claim(
    id="tree-expansion",
    paper=TREE_PAIRINGS,
    source="Lemma 2.2",
    statement="The sum over non-backtracking trees equals the cavity iteration exactly, and AMP up "
    "to a remainder whose mean square is O(1/N).",
    formulas=[
        r"\mathrm{Val}(\mathcal{T}) = \prod_{v} c_v \prod_{(u,v)} A_{\ell(u)\ell(v)} "
        r"\prod_{\text{leaves } v} x^0_{\ell(v)}",
        r"\mathbb{E}\left(x_i^t - \sum_{\mathcal{T} \in \mathcal{T}_{i,t,1}} "
        r"\mathrm{Val}(\mathcal{T})\right)^2 = O(N^{-1})",
    ],
    case_type=TreeExpansionCase,
    check=check_case,
    explicit_examples=lambda _: [
        TreeExpansionCase(_SQUARE),
        TreeExpansionCase(((0, 1), (1, 1), (0, -1, 1))),
    ],
    controls={
        "backtracking edges with weight 1e-6": TreeExpansionCase(_SQUARE, backtracking_weight=1e-6),
        "Onsager term times 0.999": TreeExpansionCase(((0, 1), (0, 1, 1)), onsager_scale=0.999),
    },
    cases=strategies.polynomial_iterations(max_degree=3).map(TreeExpansionCase),
    cpu_seconds=1,
)

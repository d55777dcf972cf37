"""Lemmas 4.1 and 4.6, Propositions 4.2 and 4.4: weighted Wick counts are state evolution."""

import math
from fractions import Fraction

from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context, make_exact_result
from ampverify.exact import iterate_trees
from ampverify.exact.evolution import compute_gaussian_moment, compute_polynomial_state_evolution
from ampverify.partitions import enumerate_partitions, list_blocks
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials


@recipe
class WickSumCase:
    """The trees of (x^t)^`power`, against state evolution with its variance times `variance_scale`.

    Lemma 4.1 counts (k (l1 + l2) - 1)!! pairings with k = `factorial_scale`. The paper prints 2.
    """

    polynomials: Polynomials
    power: int
    factorial_scale: int = 1
    variance_scale: float = 1.0


@recipe
class FallingFactorial:
    """Proposition 4.4 for partitions of k elements, where a block B weighs (|B| - `offset`)!."""

    k: int
    offset: int = 1


def _check_falling_factorial(case: FallingFactorial) -> CheckResult:
    k = case.k
    weights = [
        (len(blocks), math.prod(math.factorial(len(block) - case.offset) for block in blocks))
        for blocks in map(list_blocks, enumerate_partitions(k))
    ]
    points = range(k + 1)  # enough to fix a polynomial of degree k
    sums = [sum((-1) ** (k - size) * weight * n**size for size, weight in weights) for n in points]
    match_count = sum(sums[n] == math.perm(n, k) for n in points)
    return make_exact_result(
        match_count == len(points),
        f"(N)_{k} equals the sum over partitions at {match_count} of {len(points)} values of N",
        ruled_out="any difference",
        scope={"elements": k},
    )


def _check_wick_sum(case: WickSumCase) -> CheckResult:
    last = list(enumerate(case.polynomials[-1]))
    depth_one_trees = iterate_trees([(0, 1), case.polynomials[-1]])
    inner_product = sum(
        a * b * math.prod(range(1, case.factorial_scale * (i + j), 2))
        for i, a in last
        for j, b in last
        if (i + j) % 2 == 0
    )
    pairing_weight = depth_one_trees.inner(depth_one_trees)
    _, variance = compute_polynomial_state_evolution(case.polynomials)
    predicted = compute_gaussian_moment(case.power, variance * Fraction(str(case.variance_scale)))
    wick_sum = (iterate_trees(case.polynomials) ** case.power).wick()
    return make_exact_result(
        wick_sum == predicted and pairing_weight == inner_product,
        f"Wick sum {wick_sum}, state evolution {predicted}; "
        f"pairings of f with f {pairing_weight}, Lemma 4.1's formula {inner_product}",
        ruled_out="any difference",
        scope={"steps": len(case.polynomials), "power": case.power},
    )


def check_case(case: WickSumCase | FallingFactorial, context: Context) -> CheckResult:
    if isinstance(case, FallingFactorial):
        return _check_falling_factorial(case)
    return _check_wick_sum(case)


_CUBIC = ((0, 1), (1, -1, 0, 2))

CLAIM = Claim(
    id="wick-state-evolution",
    paper=TREE_PAIRINGS,
    source="Lemmas 4.1, 4.6; Propositions 4.2, 4.4",
    statement="The weighted Wick counts of the trees of (x^t)^(2m) add up to tau_t^(2m) (2m-1)!!.",
    formulas=[
        r"\sum_{T \in T_{i,t,2m}} \mathrm{Wick}(T) \prod_{v} c_v = \tau_t^{2m} (2m-1)!!",
        r"\langle f, f \rangle = \sum_{l_1 + l_2 \text{ even}} c_{l_1} c_{l_2} (l_1 + l_2 - 1)!!",
        r"(N)_k = \sum_{\sigma \in P_k} (-1)^{k - |\sigma|} N^{|\sigma|} "
        r"\prod_{B \in \sigma} (|B| - 1)!",
    ],
    case_type=WickSumCase | FallingFactorial,
    check=check_case,
    explicit_examples=lambda _: [
        WickSumCase(((0, 1), (-1, 1, 1), (0, 1, 2)), 4),
        WickSumCase(_CUBIC, 6),
        WickSumCase(_CUBIC, 3),
        FallingFactorial(7),
    ],
    controls={
        "variance times 1.000001": WickSumCase(_CUBIC, 6, variance_scale=1.000001),
        "the misprinted factorial": WickSumCase(_CUBIC, 6, factorial_scale=2),
        "|B|! for (|B| - 1)!": FallingFactorial(7, offset=0),
    },
    # Both sides are 0 for an odd power.
    cases=st.builds(
        WickSumCase, strategies.polynomial_iterations(max_degree=4), st.sampled_from([2, 4, 6])
    )
    | st.builds(WickSumCase, strategies.polynomial_iterations(steps=3), st.sampled_from([2, 4])),
    drawn_case_count=20,
    cpu_seconds=0.5,
)

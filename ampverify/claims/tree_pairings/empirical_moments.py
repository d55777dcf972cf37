"""Theorem 1.4: the empirical moments of an iterate concentrate."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import sympy
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.amp import entrywise_amp
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context, combine_results
from ampverify.claims.tree_pairings.exact_rates import check_rate, evaluate_at_size, substitute_law
from ampverify.claims.tree_pairings.sampled_moments import check_sampled_moment
from ampverify.ensembles import wigner
from ampverify.exact.evolution import compute_gaussian_moment
from ampverify.exact.moments import N, compute_empirical_variance
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials

# The exact variance holds at every size, and at a small one each of its terms matters.
SIZE, BATCH_SIZE = 6, 2048
_LAW = "rademacher"  # has the lightest tails, so a sample variance has the least noise
_ORDERS = range(40)  # more moments than any case within the limit on states needs
_SPIKE_WEIGHT = sympy.Rational(1, 1000)
_SHAPE = BATCH_SIZE, SIZE


class _Start(NamedTuple):
    """The moments of a start's entries, or None for all ones, and a sampler of a batch of it."""

    moments: list[Any] | None
    sample: Callable[[np.random.Generator], Any]


_STARTS = {
    "ones": _Start(None, lambda rng: 1.0),
    "normal": _Start([*map(compute_gaussian_moment, _ORDERS)], lambda rng: rng.normal(size=_SHAPE)),
    # The value sqrt(N) with probability 0.001/N, and otherwise 1. It is not sub-Gaussian.
    "rare-spike": _Start(
        [1 + _SPIKE_WEIGHT * (N ** sympy.Rational(k, 2) - 1) / N for k in _ORDERS],
        lambda rng: np.where(rng.random(_SHAPE) < float(_SPIKE_WEIGHT) / SIZE, SIZE**0.5, 1.0),
    ),
}


@recipe
class EmpiricalMomentCase:
    """The mean over i of (x_i^t)^`power`, whose variance is O(N^`exponent`)."""

    polynomials: Polynomials
    power: int
    start: Literal["ones", "normal", "rare-spike"] = "ones"
    exponent: float = -1.0


def _sample_variance(case: EmpiricalMomentCase, rng: np.random.Generator) -> np.ndarray:
    matrices = wigner(_LAW, SIZE, rng=rng, diagonal=0, batch=BATCH_SIZE)
    iterates = entrywise_amp(matrices, case.polynomials, _STARTS[case.start].sample(rng))
    return np.array([np.mean(iterates[:, -1] ** case.power, axis=1).var(ddof=1)])


def check_case(case: EmpiricalMomentCase, context: Context) -> CheckResult:
    variance = compute_empirical_variance(
        case.polynomials, case.power, start_moments=_STARTS[case.start].moments
    )
    exact = check_rate("variance of the empirical moment", variance, 0, case.exponent)
    sampled = check_sampled_moment(
        f"simulated variance at N={SIZE}",
        evaluate_at_size(substitute_law(variance, _LAW), SIZE),
        partial(_sample_variance, case),
        partial(_sample_variance, case),
        context,
    )
    scope = {"n": SIZE, "steps": len(case.polynomials), "power": case.power}
    return combine_results([exact, sampled], scope=scope)


_LINEAR = ((0, 1),)

CLAIM = Claim(
    id="empirical-moments",
    paper=TREE_PAIRINGS,
    source="Theorem 1.4",
    statement="The variance of an iterate's empirical moment tends to 0, as 1/N, for every law, in "
    "exact arithmetic, and simulation matches its exact value.",
    formulas=[r"\mathrm{Var}\left(\frac{1}{N} \sum_{i=1}^{N} (x_i^t)^m\right) = O(N^{-1})"],
    case_type=EmpiricalMomentCase,
    check=check_case,
    explicit_examples=lambda _: [
        EmpiricalMomentCase(_LINEAR, 2),
        EmpiricalMomentCase((*_LINEAR, (0, 0, 1)), 2),
        EmpiricalMomentCase(_LINEAR, 3, "normal"),
    ],
    controls={
        "a start with 0.1% of its mean square in a spike": EmpiricalMomentCase(
            _LINEAR, 2, "rare-spike"
        ),
        "the rate N^-1.01": EmpiricalMomentCase(_LINEAR, 2, exponent=-1.01),
    },
    # Each case expands trees of at most 8 edges, or 12 from a start of ones, to bound the time.
    cases=st.one_of(
        st.builds(
            EmpiricalMomentCase,
            strategies.polynomial_iterations(max_degree=3),
            st.just(1),
            st.sampled_from(["ones", "normal"]),
        ),
        st.builds(EmpiricalMomentCase, strategies.polynomial_iterations(), st.just(2)),
    ),
    cpu_seconds=4,
)

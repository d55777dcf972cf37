"""Theorem 1.3, Propositions 4.12 and 4.13: moments of the iterates reach Gaussian ones."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.amp import entrywise_amp
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context, combine_results
from ampverify.claims.tree_pairings.exact_rates import check_rate, evaluate_at_size, substitute_law
from ampverify.claims.tree_pairings.sampled_moments import check_sampled_moment
from ampverify.ensembles import wigner
from ampverify.exact import TreeSum, exact_moment, iterate_trees
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials

# The exact value holds at every size. A small one allows large batches, and magnifies each term
# that vanishes in the limit, such as the difference between A_ij^2 and 1/N.
SIZE, BATCH_SIZE = 6, 8192


@recipe
class Moment:
    """The mean of the product over steps t of (x^t)^`powers[t - 1]`, also sampled under `law`.

    The exact moment has its Onsager term times `onsager_scale`. The sampled matrices have entries
    of variance `sampled_variance`/N.
    """

    polynomials: Polynomials
    powers: tuple[int, ...]
    law: str = "skewed"
    exponent: float = -0.5
    onsager_scale: float = 1.0
    sampled_variance: float = 1.0


def _sample_moment(case: Moment, rng: np.random.Generator) -> np.ndarray:
    matrices = wigner(case.law, SIZE, rng=rng, diagonal=0, batch=BATCH_SIZE)
    # Scaling every f_t gives the same iterates as scaling the matrix.
    polynomials = [math.sqrt(case.sampled_variance) * np.array(f) for f in case.polynomials]
    iterates = entrywise_amp(matrices, polynomials)
    factors = (iterates[:, t] for t, p in enumerate(case.powers, start=1) for _ in range(p))
    return np.array([np.mean(math.prod(factors))])


def _compute_gaussian_limit(case: Moment) -> int:
    factors = (iterate_trees(case.polynomials[:t]) ** p for t, p in enumerate(case.powers, start=1))
    return math.prod(factors, start=TreeSum({(): 1})).wick()


def check_case(case: Moment, context: Context) -> CheckResult:
    powers = dict(enumerate(case.powers, start=1))
    moment = exact_moment(case.polynomials, powers, onsager_scale=case.onsager_scale)
    exact = check_rate(
        "moment minus Gaussian moment", moment, _compute_gaussian_limit(case), case.exponent
    )
    sampled = check_sampled_moment(
        f"simulated moment at N={SIZE}",
        evaluate_at_size(substitute_law(moment, case.law), SIZE),
        partial(_sample_moment, case),
        partial(_sample_moment, replace(case, sampled_variance=1.0)),
        context,
    )
    return combine_results([exact, sampled], scope={"n": SIZE, "steps": len(case.polynomials)})


_AFFINE, _MIXED = ((0, 1), (1, 2)), ((0, 1), (1, 1, -1))
_POWERS = st.sampled_from([(0, 2), (1, 1), (3, 1), (2, 2)])
_LAWS = st.sampled_from(["rademacher", "skewed", "gaussian", "uniform16", "sparse"])

CLAIM = Claim(
    id="entrywise-moments",
    paper=TREE_PAIRINGS,
    source="Theorem 1.3; Propositions 4.12, 4.13",
    statement="Single and mixed moments of one coordinate reach the Gaussian ones as N^(-1/2) or "
    "faster, exactly; a skewed law attains the rate, and simulation matches the exact values.",
    formulas=[
        r"x_i^{t+1} = \sum_j A_{ij} f_t(x_j^t) - \sum_j A_{ij}^2 f_t'(x_j^t) f_{t-1}(x_i^{t-1})",
        r"\mathbb{E} \prod_t (x_i^t)^{m_t} = \mathbb{E} \prod_t (y^t)^{m_t} + O(N^{-1/2}), "
        r"\quad y^t \sim \mathcal{N}(0, \tau_t^2)",
    ],
    case_type=Moment,
    check=check_case,
    explicit_examples=lambda _: [
        Moment(_MIXED, (0, 2), "rademacher"),
        Moment(_MIXED, (0, 2), "sparse"),
        Moment(_AFFINE, (0, 3)),
        Moment(((0, 1), (0, 1)), (0, 2), "uniform"),
        Moment(((0, 1), (1, -1, 1), (2, 1)), (1, 0, 1), "gaussian"),
    ],
    controls={
        "Onsager term times 0.999": Moment(_MIXED, (0, 2), onsager_scale=0.999),
        "the rate N^-0.51": Moment(_AFFINE, (0, 3), exponent=-0.51),
        "simulated variance 1.02/N": Moment(_MIXED, (0, 2), "rademacher", sampled_variance=1.02),
    },
    cases=st.builds(Moment, strategies.polynomial_iterations(), _POWERS, _LAWS),
    has_effect=lambda case, _: _compute_gaussian_limit(case) != 0,
    cpu_seconds=4,
)

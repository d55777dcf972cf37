"""Section 5, a conjecture: coloured Wick products give spiked state evolution."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.amp import symmetric_amp
from ampverify.claims.claim import (
    TREE_PAIRINGS,
    Claim,
    Context,
    combine_results,
    make_exact_result,
)
from ampverify.claims.tree_pairings.sampled_moments import check_sampled_moment
from ampverify.ensembles import spiked
from ampverify.exact import iterate_trees, spiked_wick
from ampverify.exact.evolution import compute_mixed_moment, compute_polynomial_state_evolution
from ampverify.functions import Polynomial
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials

SIGNAL = (1, 1, -1, 1, 1)  # repeated; its mean is not 0, so it correlates with a start of ones
# The margin is one deviation of a batch mean. A larger batch would shrink it to the O(1/N) bias.
BATCH_SIZE = 8
# Of the mean square of (x^t)^power. Below it, simulation can hardly tell the moment from 0.
_MIN_SQUARED_MEAN_SHARE = 0.05


@recipe
class SpikedMoment:
    """The mean of (x^t)^`power`. The scales multiply `snr` in the Wick sum and in simulation."""

    polynomials: Polynomials
    power: int
    snr: int = 1
    law: str = "rademacher"
    wick_snr_scale: float = 1.0
    sampled_snr_scale: float = 1.0


def _compute_signal_moment(k: int) -> Fraction:
    return Fraction(sum(v**k for v in SIGNAL), len(SIGNAL))


def _predict_moment(case: SpikedMoment) -> Fraction:
    limit = compute_polynomial_state_evolution(case.polynomials, case.snr, _compute_signal_moment)
    return compute_mixed_moment(case.power, *limit, _compute_signal_moment)


def _check_wick_sum(case: SpikedMoment) -> CheckResult:
    trees = iterate_trees(case.polynomials, spiked=True) ** case.power
    snr, predicted = case.snr * Fraction(str(case.wick_snr_scale)), _predict_moment(case)
    wick_sum = sum(
        weight * spiked_wick(tree, snr, _compute_signal_moment)
        for tree, weight in trees.terms.items()
    )
    return make_exact_result(
        wick_sum == predicted,
        f"Wick sum {float(wick_sum):.10g}, state evolution {float(predicted):.10g}",
        ruled_out="any difference",
    )


def _sample_moment(case: SpikedMoment, n: int, rng: np.random.Generator) -> np.ndarray:
    signal, snr = np.tile(SIGNAL, n // len(SIGNAL)), case.snr * case.sampled_snr_scale
    matrices = spiked(case.law, signal, snr, rng=rng, batch=BATCH_SIZE)
    functions = [Polynomial(f) for f in case.polynomials[1:]]
    x = symmetric_amp(matrices, sum(case.polynomials[0]), functions).outputs[:, -1]
    return np.array([np.mean(x**case.power)])


def check_case(case: SpikedMoment, context: Context) -> CheckResult:
    n = context.profile.size // len(SIGNAL) * len(SIGNAL)
    sampled = check_sampled_moment(
        "simulated moment",
        float(_predict_moment(case)),
        partial(_sample_moment, case, n),
        partial(_sample_moment, replace(case, law="gaussian", sampled_snr_scale=1.0), n),
        context,
    )
    scope = {"n": n, "steps": len(case.polynomials)}
    result = combine_results([_check_wick_sum(case), sampled], scope=scope)
    return replace(result, summary=f"conjecture: {result.summary}")


def _has_large_moment(case: SpikedMoment, context: Context) -> bool:
    mean_square = _predict_moment(replace(case, power=2 * case.power))
    return _predict_moment(case) ** 2 >= _MIN_SQUARED_MEAN_SHARE * mean_square


_QUADRATIC = ((0, 1), (0, 1, 1))

CLAIM = Claim(
    id="spiked-wick",
    paper=TREE_PAIRINGS,
    source="Section 5 (a conjecture; the paper gives no proof)",
    statement="Coloured Wick products match spiked state evolution exactly, and simulation within "
    "its noise.",
    formulas=[
        r"A = \frac{\lambda}{N} v v^{\top} + W",
        r"\sum_{T} \mathrm{Wick}_S(T) \prod_{u} c_u = \mathbb{E}(\mu_t V + \sigma_t Z)^m "
        r"= \lim_{N \to \infty} \frac{1}{N} \sum_i (x_i^t)^m",
    ],
    case_type=SpikedMoment,
    check=check_case,
    explicit_examples=lambda _: [
        SpikedMoment(_QUADRATIC, 2, 5),
        SpikedMoment(_QUADRATIC, 2),
        SpikedMoment(((0, 1), (1, 1), (0, 1, 1)), 2, 2),
    ],
    controls={
        "yellow edges times 1.000001": SpikedMoment(_QUADRATIC, 2, wick_snr_scale=1.000001),
        "simulated spike 1% too strong": SpikedMoment(_QUADRATIC, 2, 5, sampled_snr_scale=1.01),
    },
    cases=st.builds(
        SpikedMoment,
        strategies.polynomial_iterations(),
        st.integers(1, 3),
        st.integers(1, 3),
        st.sampled_from(["rademacher", "gaussian"]),
    ),
    has_effect=_has_large_moment,
    cpu_seconds=2,
)

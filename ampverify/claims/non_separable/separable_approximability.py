"""Example 2.8: one polynomial approximates a Lipschitz function under every narrower Gaussian."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from ampverify import functions as fn
from ampverify import strategies
from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.functions.approximants import project_on_hermite
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult, Decay

DEGREES = (3, 15, 63, 255)
_DEVIATION_FRACTIONS = np.linspace(0, 1, 9)  # of the largest standard deviation
_GRID = np.linspace(-8, 8, 1601)  # in standard deviations; the mass beyond is below 1e-14
_WEIGHTS = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


@recipe
class SeparableApproximation:
    """Approximants of `gain` times `scalar`, for all variances up to `max_variance`."""

    scalar: fn.Scalar
    max_variance: float = 1.0
    gain: float = 1.0


def _compute_largest_error(case: SeparableApproximation, degree: int) -> float:
    """Return the largest mean squared error (2.18) of one polynomial over the variances."""
    deviation = case.max_variance**0.5
    points = np.outer(deviation * _DEVIATION_FRACTIONS, _GRID)
    values = case.gain * project_on_hermite(case.scalar, deviation, degree, points)
    return float(np.max((values - case.scalar(points)) ** 2 @ _WEIGHTS))


def check_case(case: SeparableApproximation, context: Context) -> CheckResult:
    """At the largest variance C, Poincare's inequality gives the bound L^2 C/(degree + 1)."""
    errors = np.array([_compute_largest_error(case, degree) for degree in DEGREES])
    lipschitz_constant = np.abs(case.scalar.derivative(_GRID)).max()
    bounds = lipschitz_constant**2 * case.max_variance / (np.array(DEGREES) + 1)
    fraction = float(np.max(errors / bounds))
    return make_exact_result(
        fraction <= 1,
        f"the error is at most {fraction:.2f} of L^2 C/(degree + 1)",
        fraction,
        ruled_out=f"an error above L^2 C/(degree + 1), up to degree {DEGREES[-1]}",
        scope={"degree": list(DEGREES)},
        decay=Decay("mean squared error", DEGREES, errors.tolist(), exponent=-1, variable="degree"),
    )


_RELU_CASE = SeparableApproximation(fn.Relu())

CLAIM = Claim(
    id="separable-approximability",
    source="Example 2.8",
    statement="For a Lipschitz function of one number, one polynomial has a small mean squared "
    "error under all centred Gaussians of bounded variance, and its degree depends on no more than "
    "the Lipschitz constant and that bound.",
    formulas=(
        r"\sup_{\sigma^2 \le C} \mathbb{E}_{Z \sim N(0, \sigma^2)} |f(Z) - p_D(Z)|^2 "
        r"\le \frac{L^2 C}{D + 1}",
    ),
    case_type=SeparableApproximation,
    check=check_case,
    explicit_examples=lambda _: [_RELU_CASE, SeparableApproximation(fn.SoftThreshold(), 9.0)],
    controls={"polynomials times 0.9": replace(_RELU_CASE, gain=0.9)},
    cases=st.builds(
        SeparableApproximation,
        strategies.lipschitz_scalars(),
        st.sampled_from([1.0, 0.25, 0.5, 2.0, 4.0, 9.0]),
    ),
    cpu_seconds=0.5,
)

import pytest
import sympy

from ampverify.claims.tree_pairings.exact_rates import check_rate
from ampverify.exact.moments import N

SKEWED_DECAY = 2 + sympy.Symbol("mu_3") / sympy.sqrt(N)


@pytest.mark.parametrize(
    ("expression", "limit", "exponent", "expected"),
    [
        (SKEWED_DECAY, 2, -0.5, "pass"),
        (SKEWED_DECAY, 2, -0.51, "fail"),
        (SKEWED_DECAY, 3, -0.5, "fail"),
        (sympy.S(2), 2, -5, "pass"),
        (2 + sympy.sqrt(N), 2, -0.5, "fail"),
    ],
)
def test_check_rate_given_limit_and_exponent_has_expected_verdict(
    expression, limit, exponent, expected
):
    assert check_rate("gap", expression, limit, exponent).verdict == expected


def test_check_rate_third_moment_term_plots_skewed_law():
    decay = check_rate("gap", SKEWED_DECAY, 2, -0.5).decay
    assert decay.values == pytest.approx([1.5 / n**0.5 for n in decay.sizes])

import numpy as np
import pytest

from ampverify.claims.claim import make_exact_result
from ampverify.claims.non_separable.power_laws import measure_rate


@pytest.mark.parametrize(
    ("list_terms", "exponent"),
    [
        (lambda n: [1e-6, 100 / n], 0),
        (lambda n: [3 / n**0.5, -3 / n**0.5, 2 / n], -1),
        (lambda n: [n**-0.49, -50 / n**0.5], -0.49),
        (lambda n: [1 / n, -1 / n, 0], None),
        (lambda n: [], None),
    ],
)
def test_measure_rate_power_laws_returns_leading_exponent(list_terms, exponent):
    rate = measure_rate(lambda n: np.array(list_terms(n)))
    assert (rate.exponent, rate.is_fitted) == (exponent, False)


def test_measure_rate_other_terms_returns_fit_that_cannot_fail():
    rate = measure_rate(lambda n: np.array([1 / n + 5 / n**2]))
    assert rate.exponent == pytest.approx(-1, abs=rate.tolerance)
    assert rate.qualify_result(make_exact_result(False, "")).verdict == "inconclusive"
    assert rate.qualify_result(make_exact_result(True, "")).verdict == "pass"

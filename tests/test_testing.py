"""`assert_converges` on statistics whose limits and rates are known."""

import math

import numpy as np
import pytest
from scipy.linalg import eigvalsh_tridiagonal

from ampverify import InputError
from ampverify.claims import Claim
from ampverify.stats.results import CheckResult
from ampverify.testing import InconclusiveError, assert_converges


def sample_mean_square(n, rng):
    return rng.chisquare(n) / n


def sample_largest_goe_eigenvalue(n, rng):
    """The tridiagonal model of Dumitriu and Edelman. The error is of order n^(-2/3)."""
    diagonal, off_diagonal = rng.normal(0, 2**0.5, n), rng.chisquare(np.arange(n - 1, 0, -1)) ** 0.5
    [largest] = eigvalsh_tridiagonal(diagonal, off_diagonal, "i", (n - 1, n - 1))
    return largest / n**0.5


def get_verdict(*arguments, **options):
    try:
        return assert_converges(*arguments, **options).verdict
    except InconclusiveError:
        return "inconclusive"
    except AssertionError:
        return "fail"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        (sample_mean_square, {"limit": 1}),
        (sample_mean_square, {"limit": 1, "rate": -0.5}),
        (sample_mean_square, {"limit": 1, "rate": -0.3}),
        (sample_mean_square, {"rate": -0.5}),
        (sample_mean_square, {"limit": 1, "sizes": [1024, 256]}),
        (sample_largest_goe_eigenvalue, {"limit": 2, "rate": -2 / 3}),
        (lambda n, rng: 1 + (3 + rng.normal()) / n**0.5, {"limit": 1}),
        (lambda n, rng: 1 + rng.standard_cauchy() / n, {"limit": 1}),
        (lambda n, rng: 1 + n**-0.25, {"limit": 1, "rate": -0.25}),
        (lambda n, rng: 1e-9 * rng.normal() / n**0.5, {"limit": 0}),
        (lambda n, rng: 1 / n, {"limit": 0}),
        (lambda n, rng: 0.0, {"limit": 0, "rate": -2}),
        (lambda n, rng: np.full(n, 0.1).mean(), {"limit": 0.1, "rate": -2}),
    ],
)
def test_assert_converges_true_statement_passes(statistic, options, seed):
    assert get_verdict(statistic, **options, seed=seed) == "pass"


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        (sample_mean_square, {"limit": 1.02}),
        (sample_mean_square, {"limit": 1, "rate": -0.62}),
        (sample_mean_square, {"rate": -0.62}),
        (sample_largest_goe_eigenvalue, {"limit": 2, "rate": -0.8}),
        (lambda n, rng: 1e-6 * sample_mean_square(n, rng), {"limit": 1.03e-6}),
        (lambda n, rng: 0.02 + rng.normal() / n**0.5, {"limit": 0}),
        (lambda n, rng: rng.normal(1, 0.01), {"limit": 1}),  # the right mean, and no convergence
        (lambda n, rng: math.nan, {"limit": 1}),
    ],
)
def test_assert_converges_slightly_false_statement_fails(statistic, options):
    assert get_verdict(statistic, **options) == "fail"


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        (sample_mean_square, {"limit": 1, "tolerance": 1e-4, "max_replicates": 256}),
        (lambda n, rng: 1 + n**-0.25, {"limit": 1}),
    ],
)
def test_assert_converges_undecidable_statement_raises_inconclusive(statistic, options):
    assert get_verdict(statistic, **options) == "inconclusive"


def test_assert_converges_failure_message_has_statement_and_measurements():
    with pytest.raises(AssertionError) as error:
        assert_converges(lambda n, rng: 2 + 1 / n, 1, rate=-1, sizes=[10, 100])
    message = str(error.value)
    assert message.startswith("fail: statistic -> 1, with error O(n^-1)\n")
    assert "extrapolated limit 2 [2, 2]; differs from limit=1" in message
    assert "n=100: mean 2.01, mean |error| 1.01" in message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "limit=None and rate=None"),
        ({"rate": 0.5}, "rate=0.5"),
        ({"limit": math.inf}, "limit=inf"),
        ({"limit": "1"}, "limit='1'"),
        ({"limit": 1, "sizes": [64, 64]}, r"sizes=\[64, 64\]"),
        ({"limit": 1, "sizes": 64}, "sizes=64"),
        ({"limit": 1, "tolerance": 0}, "tolerance=0"),
        ({"rate": -1, "tolerance": 0.1}, "tolerance=0.1 needs a limit"),
        ({"limit": 1, "max_replicates": 10}, "max_replicates=10"),
        ({"limit": 1, "case": 3}, "case=3 does not apply"),
    ],
)
def test_assert_converges_invalid_option_raises_input_error(options, expected):
    with pytest.raises(InputError, match=expected):
        assert_converges(sample_mean_square, **options)


def test_assert_converges_array_statistic_raises_input_error():
    with pytest.raises(InputError, match="must be one real number"):
        assert_converges(lambda n, rng: np.ones(2), 1)


@pytest.mark.parametrize("verdict", ["pass", "fail", "inconclusive"])
def test_assert_converges_claim_gives_the_verdict_of_its_check(verdict):
    claim = Claim("toy", "", "", str, lambda case, _: CheckResult("", case, ""), lambda _: [], {})
    assert get_verdict(claim, case=verdict) == verdict
    with pytest.raises(InputError, match="limit=1 does not apply"):
        assert_converges(claim, 1, case=verdict)

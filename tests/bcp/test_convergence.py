"""`check_bcp` decides only on an exponent or a bound that has converged."""

import numpy as np
import pytest
from scipy.fft import dct
from scipy.linalg import hadamard, toeplitz

from ampverify import check_bcp

SMALL_SIZES = [16, 64, 256]


@pytest.mark.parametrize(
    ("first_row", "sizes", "expected"),
    [
        (lambda k: 0.5**k, SMALL_SIZES, "certified"),
        (lambda k: 0.9**k, None, "certified"),
        (lambda k: 0.9**k, SMALL_SIZES, "no violation found"),
        (lambda k: 0.9999**k, SMALL_SIZES, "no violation found"),
        (lambda k: 1.0 * (k < 40), SMALL_SIZES, "no violation found"),
        (lambda k: (1 + k) ** -1.01, SMALL_SIZES, "no violation found"),
        (lambda k: (1 + k) ** -1.2, None, "no violation found"),
    ],
)
def test_check_bcp_summable_toeplitz_never_refutes(first_row, sizes, expected):
    result = check_bcp([lambda n: toeplitz(first_row(np.arange(n))), np.ones], sizes=sizes)
    assert result.outcome == expected
    assert ("larger sizes are needed" in result.summary) == (expected != "certified")


@pytest.mark.parametrize("sizes", [None, SMALL_SIZES, [16, 64, 256, 1024, 4096], [100, 101, 102]])
@pytest.mark.parametrize(
    "entry",
    [
        lambda n: 100 / np.sqrt(n) + n**0.25,
        lambda n: 1000 + np.log(n),
        lambda n: 1 + 1e-5 * n**0.25,
        lambda n: np.log(np.log(n)),
        lambda n: n**0.01,
    ],
)
def test_check_bcp_unbounded_vector_never_certifies(entry, sizes):
    assert check_bcp(lambda n: np.full(n, entry(n)), sizes=sizes).outcome != "certified"


@pytest.mark.parametrize(
    "family",
    [
        np.zeros,
        lambda n: np.arange(n) / n,
        lambda n: np.full(n, n**-0.5),
        lambda n: np.full(n, 1 + n**-0.5),
        lambda n: np.full(n, 1 - n**-0.5),
    ],
)
def test_check_bcp_converged_or_decaying_bound_certifies(family):
    assert check_bcp(family).outcome == "certified"


@pytest.mark.parametrize(
    ("matrix", "sizes", "exponent", "tolerance"),
    [
        (lambda n: hadamard(n) / n**0.5, SMALL_SIZES, 1.5, 1e-9),
        (lambda n: dct(np.eye(n), norm="ortho", axis=0), SMALL_SIZES, 1.5, 1e-9),
        (np.tri, SMALL_SIZES, 2, 0.05),  # an exponent that increases to its limit
        (lambda n: toeplitz((1 + np.arange(n)) ** -0.5), None, 1.5, 0.05),  # one that decreases
    ],
)
def test_check_bcp_converged_exponent_refutes(matrix, sizes, exponent, tolerance):
    result = check_bcp([matrix, np.ones], sizes=sizes)
    assert (result.outcome, result.exponent) == ("refuted", pytest.approx(exponent, abs=tolerance))


def test_check_bcp_gaussian_samples_at_default_sizes_never_refutes():
    for seed in range(20):
        result = check_bcp(lambda n, seed=seed: np.random.default_rng([seed, n]).standard_normal(n))
        assert result.outcome != "refuted"

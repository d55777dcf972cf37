import math

import numpy as np
import pytest
import scipy.special
import scipy.stats
import sympy

import ampverify
from ampverify.ensembles import LAWS, as_law


@pytest.mark.parametrize("name", [*LAWS, "gamma(3)", "binom(5, 0.3)"])
def test_sample_and_stored_entries_match_exact_moments(name):
    law = as_law(name)
    samples = law.sample(250_000, np.random.default_rng(0))
    entries = ampverify.rectangular(law, 500, 500, rng=0).toarray() * 500**0.5
    assert [law.moment(k) for k in range(3)] == pytest.approx([1, 0, 1])
    for k in range(1, 5):
        error = np.sqrt(abs(law.moment(2 * k) - law.moment(k) ** 2) / samples.size)
        assert abs(np.mean(samples**k) - law.moment(k)) < 6 * error + 1e-9
        assert abs(np.mean(entries**k) - law.moment(k)) < 6 * error + 1e-9


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("gaussian", scipy.stats.norm),
        ("uniform", scipy.stats.uniform(3, 2)),
        ("laplace", scipy.stats.laplace()),
        ("exponential", scipy.stats.expon(scale=2)),
        ("skewed", scipy.stats.bernoulli(0.2)),
    ],
)
def test_moment_of_named_law_matches_scipy(name, reference):
    for k in range(8):  # scipy integrates the higher ones, to 1.5e-8 of their size
        assert as_law(name).moment(k) == pytest.approx(
            as_law(reference).moment(k), rel=1e-7, abs=1e-9
        )


@pytest.mark.parametrize(
    ("distribution", "name"),
    [
        (scipy.stats.norm(1000, 1), "gaussian"),
        (scipy.stats.norm(loc=-1e18, scale=1e-200), "gaussian"),
        (scipy.stats.uniform(1e9, 1e-3), "uniform"),
        (scipy.stats.laplace(5, 1e200), "laplace"),
        (scipy.stats.gamma(a=1, loc=300), "exponential"),
        (scipy.stats.bernoulli(0.2, 10**6), "skewed"),
        (scipy.stats.randint(10**6, 10**6 + 2), "rademacher"),
        (scipy.stats.rv_discrete(values=([1000.25, 1000.75], [0.8, 0.2])), "skewed"),
    ],
)
def test_moment_of_shifted_and_scaled_law_equals_unshifted_moment(distribution, name):
    law = as_law(distribution)
    for k in (3, 4, 5, 6, 12):
        assert law.moment(k) == pytest.approx(LAWS[name].moment(k), rel=1e-6, abs=1e-6)
    assert law.sample(10_000, np.random.default_rng(0)).var() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("name", "compute_cumulant"),
    [
        ("gamma(100000)", lambda j: 100_000 * math.factorial(j - 1)),
        ("chi2(20)", lambda j: 20 * 2 ** (j - 1) * math.factorial(j - 1)),
        ("gamma(0.5)", lambda j: 0.5 * math.factorial(j - 1)),
        ("poisson(1000000)", lambda j: 10**6),
        ("poisson(0.01)", lambda j: 0.01),
        ("geom(0.001)", lambda j: float(sympy.polylog(1 - j, sympy.Rational(999, 1000)))),
    ],
)
def test_moment_with_extreme_shape_parameter_matches_cumulant_formula(name, compute_cumulant):
    k2, k3, k4, k6 = map(compute_cumulant, (2, 3, 4, 6))
    expected = (k6 + 15 * k4 * k2 + 10 * k3**2 + 15 * k2**3) / k2**3
    assert as_law(name).moment(6) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "k"),
    [("t(5)", 5), ("t(5)", 6), ("t(9)", 12), ("pareto(5.5)", 6), ("pareto(6)", 6), ("zipf(6)", 6)],
)
def test_moment_that_does_not_exist_is_not_finite(name, k):
    assert not math.isfinite(as_law(name).moment(k))


def test_moment_of_heavy_tailed_law_matches_closed_form():
    assert as_law("t(9, 500, 2)").moment(8) == pytest.approx(7**4)


def test_moment_of_slowly_converging_sum_matches_closed_form():
    raw_moments = [scipy.special.zeta(7.5 - j) / scipy.special.zeta(7.5) for j in range(7)]
    mean, variance = raw_moments[1], raw_moments[2] - raw_moments[1] ** 2
    central_moment = sum(math.comb(6, j) * raw_moments[j] * (-mean) ** (6 - j) for j in range(7))
    assert as_law("zipf(7.5)").moment(6) == pytest.approx(central_moment / variance**3)


@pytest.mark.parametrize(
    ("name", "limit"), [("weibull_min(100000)", 5.4), ("truncnorm(100, 101)", 9)]
)
def test_fourth_moment_far_from_origin_is_near_gumbel_or_exponential_limit(name, limit):
    assert as_law(name).moment(4) == pytest.approx(limit, rel=0.01)


@pytest.mark.parametrize("law", ["norm(0, -1)", "t(-1)", scipy.stats.norm([0, 1])])
def test_as_law_with_invalid_parameters_raises_input_error(law):
    with pytest.raises(ampverify.InputError, match="valid scalar parameters"):
        as_law(law)

import itertools

import numpy as np
import pytest
import scipy.stats

from ampverify.errors import InputError
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.moments import compute_excess_kurtosis, compute_skewness
from ampverify.stats.rates import fit_log_log_slopes, fit_power_law
from ampverify.stats.results import CheckResult, combine_verdicts, select_worst_result
from ampverify.stats.runner import Runner
from ampverify.stats.sign_test import compute_median_interval, compute_nanmedian
from ampverify.stats.staged import Band, run_sequential_test
from ampverify.stats.streams import Stream


def compute_verdict(draw, band, budget=None):
    return run_sequential_test(
        lambda indices: list(draw((len(indices), 1))), [band], budget or ErrorBudget()
    )[0].verdict


@pytest.mark.parametrize("count", [5, 12, 36, 324])
@pytest.mark.parametrize("level", [0.025, 1e-4, 1e-9])
def test_compute_median_interval_any_level_matches_scipy(count, level):
    values = np.random.default_rng(0).standard_cauchy(count)
    expected = scipy.stats.quantile_test(values).confidence_interval(1 - 2 * level)
    unbounded = (-np.inf, np.inf)
    assert compute_median_interval(values, level) == (
        unbounded if np.isnan(expected.low) else tuple(expected)
    )


def test_sequential_test_at_allowed_limit_keeps_false_alarm_rate():
    rng, band = np.random.default_rng(0), Band("x", allowed=0, detectable=1e-9)
    verdicts = [compute_verdict(rng.standard_cauchy, band, ErrorBudget(0.1)) for _ in range(1000)]
    assert 0 < verdicts.count("fail") <= 100


def test_sequential_test_at_detectable_limit_keeps_miss_rate():
    rng, band = np.random.default_rng(0), Band("x", 1e9, 0, upper_only=True)
    verdicts = [
        compute_verdict(rng.standard_cauchy, band, ErrorBudget(miss=0.1)) for _ in range(1000)
    ]
    assert 0 < verdicts.count("pass") <= 100


@pytest.mark.parametrize(
    ("value", "upper_only", "expected"),
    [
        (0.5, False, "pass"),
        (-3, False, "fail"),
        (-3, True, "pass"),
        (np.inf, True, "fail"),
        (np.nan, False, "inconclusive"),
        (np.nan, True, "inconclusive"),
    ],
)
def test_sequential_test_constant_values_returns_expected_verdict(value, upper_only, expected):
    assert (
        compute_verdict(lambda shape: np.full(shape, value), Band("x", 1, 2, 0, upper_only))
        == expected
    )


def test_combine_verdicts_no_results_is_inconclusive():
    assert combine_verdicts([]) == "inconclusive"


def test_fit_power_law_noisy_values_covers_true_exponent():
    rng, sizes = np.random.default_rng(0), np.array([100, 200, 400, 800, 1600])
    truth, noises = sizes**-0.5, rng.standard_normal((1000, 5))
    fits = [fit_power_law(sizes, truth * (1 + 0.1 * noise), 0.1 * truth) for noise in noises]
    assert 0.93 < np.mean([abs(fit.exponent + 0.5) < fit.half_widths[0] for fit in fits]) < 0.99
    tilted = truth * (1 + 30 / sizes)
    bent = [fit_power_law(sizes, tilted * (1 + 0.02 * noise), 0.02 * tilted) for noise in noises]
    assert np.mean([fit.interval[0] < -0.5 < fit.interval[1] for fit in bent]) > 0.93
    assert np.median([fit.limit for fit in bent]) == pytest.approx(-0.5, abs=0.03)
    assert np.median([fit.solve_for_size(0.01) for fit in fits]) == pytest.approx(10_000, rel=0.05)


def test_runner_any_job_count_returns_same_results_on_one_thread():
    def replicate(rng):
        import threadpoolctl

        blas = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
        return rng.random(), min(pool["num_threads"] for pool in blas)

    one, three = (Runner(jobs).map(replicate, Stream(5), range(7)) for jobs in (1, 3))
    assert one == three
    assert len(set(one)) == 7
    assert {threads for _, threads in one} == {1}


@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_compute_nanmedian_with_nans_matches_numpy(count):
    values = np.random.default_rng(count).standard_normal(count)
    assert compute_nanmedian(np.append(values, np.nan)) == np.median(values)


def test_compute_median_interval_any_count_is_tightest_binomial_bound():
    for count, level in itertools.product(range(1, 30), (0.13, 0.01, 1e-6)):
        k = np.sum(scipy.stats.binom.cdf(range(count), count, 0.5) <= level)
        assert compute_median_interval(np.arange(1.0, count + 1), level)[0] == (k or -np.inf)


def test_sequential_test_default_budget_splits_over_bands_stages_and_sides(monkeypatch):
    calls, classify_median = [], Band.classify_median
    monkeypatch.setattr(
        Band,
        "classify_median",
        lambda *arguments: calls.append(arguments[1:]) or classify_median(*arguments),
    )
    run_sequential_test(
        lambda indices: [np.full(3, np.nan)] * len(indices), [Band("x", 1, 2)] * 3, ErrorBudget()
    )
    assert [len(values) for values, _, _ in calls[::3]] == [12, 36, 108, 324]
    assert sum(2 * false_alarm for _, false_alarm, _ in calls) == pytest.approx(1e-6)
    assert sum(miss for _, _, miss in calls[::3]) == pytest.approx(1e-3)


def test_error_budget_above_one_raises_input_error():
    with pytest.raises(InputError, match=r"budget=1\.5"):
        ErrorBudget(1.5)


def test_band_around_mean_scales_limits_by_standard_deviation():
    assert Band.from_mean("x", 7, 0.2) == Band("x", 0.2, 0.5, 7)


def test_select_worst_result_equal_verdicts_returns_nearest_to_limit():
    near, far = (CheckResult("", "pass", "", x, None, limit) for x, limit in ((-0.09, 0.1), (1, 2)))
    inconclusive, failed = CheckResult("", "inconclusive", "", 0.1), CheckResult("", "fail", "")
    assert select_worst_result([far, CheckResult("", "pass", ""), near]) == near
    assert select_worst_result([near, inconclusive]) == inconclusive
    assert select_worst_result([inconclusive, failed, near]) == failed


def test_moments_centred_values_match_scipy():
    x = 3 * np.random.default_rng(0).exponential(size=50)
    x -= x.mean()
    assert compute_excess_kurtosis(x) == pytest.approx(scipy.stats.kurtosis(x))
    assert compute_skewness(x) == pytest.approx(scipy.stats.skew(x))


def test_fit_log_log_slopes_ignores_signs_and_needs_two_sizes():
    assert fit_log_log_slopes([10, 1000], np.array([[-3, 0.3], [2, 200]])) == pytest.approx(
        [-0.5, 1]
    )
    with pytest.raises(InputError, match="two different sizes"):
        fit_log_log_slopes([10, 10], np.ones(2))


@pytest.mark.parametrize("residual_scale", [1, 20])
def test_fit_power_law_weighted_points_matches_numpy(residual_scale):
    sizes, relative = np.array([100, 200, 400, 800]), np.array([0.02, 0.05, 0.1, 0.3])
    values = sizes**-0.5 * np.exp(residual_scale * np.array([0.01, -0.03, 0.02, 0.05]))
    fit, x, y = fit_power_law(sizes, values, relative * values), np.log(sizes), np.log(values)
    y += relative**2 / 2
    line, covariance = np.polyfit(
        x, y, 1, w=1 / relative, cov=True if residual_scale > 1 else "unscaled"
    )
    assert (fit.exponent, fit.half_widths[0]) == pytest.approx(
        (line[0], 2 * covariance[0, 0] ** 0.5)
    )
    design = np.vander(x, 2)
    half_widths = 2 * np.sqrt(np.diag(design @ covariance @ design.T))
    assert np.log(fit.compute_confidence_band(sizes)) == pytest.approx(
        design @ line + np.outer([0, -1, 1], half_widths)
    )
    if residual_scale == 1:  # the fit with a term in 1/n gives the interval
        design = np.column_stack([design, 1 / sizes]) / relative[:, None]
        slope = np.linalg.lstsq(design, y / relative)[0][0]
        half_widths = 2 * np.linalg.inv(design.T @ design)[0, 0] ** 0.5
        expected = sorted([half_widths, np.hypot(half_widths, 0.8 * (slope - line[0]))])
        assert sorted(np.abs(np.subtract(fit.interval, slope))) == pytest.approx(expected)

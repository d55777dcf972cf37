"""Rates and verdicts from synthetic replicates."""

import numpy as np
import pytest

from ampverify.stats.error_budget import ErrorBudget
from ampverify.studies.curves import Curve, make_rate_band


def make_curve(statistic, mean, std):
    sizes, rng = np.array([64, 256, 1024]), np.random.default_rng(0)
    columns = (mean(n) + std(n) * rng.standard_normal(2000) for n in sizes)
    return Curve(statistic, sizes, [np.outer(column, [1, 0, 0, 0]) for column in columns])


def test_build_series_pure_noise_gives_only_bounds():
    noise = make_curve("bias", lambda n: 0, lambda n: n**-0.5)
    assert (noise.fit, [line.style for line in noise.build_series("")]) == (None, ["bounds"])


@pytest.mark.parametrize(("statistic", "mean", "std"), [("bias", 0.3, -0.5), ("variance", 0, 0)])
def test_check_rate_no_decay_fails(statistic, mean, std):
    flat = make_curve(statistic, lambda n: mean, lambda n: n**std)
    assert flat.check_rate(make_rate_band(statistic), ErrorBudget(), 0.01).verdict == "fail"


def test_check_rate_bias_within_error_of_shared_prediction_does_not_fail():
    curve = make_curve("bias", lambda n: 0.3, lambda n: n**-0.5)
    uncertain = Curve("bias", curve.sizes, curve.tables, np.full(3, 0.2))
    assert uncertain.check_rate(make_rate_band("bias"), ErrorBudget(), 0.01).verdict != "fail"
    assert not uncertain.points.is_significant.any()


@pytest.mark.parametrize(("std", "expected"), [(-0.5, "pass"), (0, "fail")])
def test_check_rate_few_replicates_at_the_largest_size_decides(std, expected):
    curve = make_curve("variance", lambda n: 0, lambda n: n**std)
    uneven = Curve("variance", curve.sizes, [*curve.tables[:-1], curve.tables[-1][:240]])
    assert uneven.check_rate(make_rate_band("variance"), ErrorBudget(), 0.01).verdict == expected

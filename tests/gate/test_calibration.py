"""How pilot runs choose the estimator and the tested steps, on synthetic estimates."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from ampverify.gate import calibration as calibration_module
from ampverify.gate.calibration import Pilot, compute_remaining_changes, estimate_robust_stds
from ampverify.gate.coefficients import CoefficientEstimate
from ampverify.gate.estimators import assumptions, linear, stepwise
from ampverify.gate.estimators.linear import LinearEstimator
from ampverify.gate.estimators.linear_recursion import ResidualCache
from ampverify.gate.estimators.rank_one import RankOneEstimator
from ampverify.gate.estimators.stein_regression import SteinRegressionEstimator
from ampverify.models.design_matrices import DenseMatrix
from ampverify.models.problem import Problem, Trajectory
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

UNDAMPED = {"residual_damping": 1.0, "damping": 1.0, "unmodeled_lag_weight": 0.0}


def synthesize(stds=(0, 0, 0), missing=(0, 0, 0), **fields):
    """Run k has errors of 0 or +-`stds`. Of every 12 runs, `missing` give no estimate."""

    def estimate_run(k, _estimator=None):
        values = {key: v(k) if callable(v) else v for key, v in (UNDAMPED | fields).items()}
        return [
            CoefficientEstimate(1 + std * (k % 3 - 1), 1.0, **values)
            if k % 12 >= missing_count
            else CoefficientEstimate()
            for std, missing_count in zip(stds, missing, strict=True)
        ]

    return estimate_run


EXACT, UNKNOWN = synthesize(), synthesize(missing=(12, 12, 12))


@pytest.fixture
def calibrate(monkeypatch):
    """Return a function that gives the calibration and the number of pilot runs."""

    plain_start = SimpleNamespace(
        trajectory=SimpleNamespace(pseudo_data=None, left_estimates=None),
        depends_on_seed=lambda: False,
        depends_only_on_backprojection=lambda: True,
    )
    for module in (assumptions, stepwise):
        monkeypatch.setattr(module, "start_first_step_experiment", lambda _: plain_start)
    monkeypatch.setattr(linear, "_has_linear_denoiser", lambda _: False)
    monkeypatch.setattr(calibration_module, "_truncate", lambda trajectory, _: trajectory)

    def run(
        fitted=EXACT,
        stein=UNKNOWN,
        estimator=LinearEstimator,
        zeros=np.nan,
        declared=None,
        changes=(1, 1, 1, 1),
    ):
        monkeypatch.setattr(
            calibration_module, "compute_remaining_changes", lambda _: np.array(changes)
        )
        counter = count()
        for owner, function in ((estimator, fitted), (SteinRegressionEstimator, stein)):
            monkeypatch.setattr(
                owner, "estimate_coefficients", lambda self, run, f=function: f(run.index, self)
            )
        monkeypatch.setattr(linear, "estimate_damping_from_zeros", lambda _: zeros)
        experiment = SimpleNamespace(
            step_count=4,
            sample_trajectory=lambda *_: SimpleNamespace(index=next(counter), estimates=np.ones(1)),
        )
        pilot = Pilot(experiment, 2000, Runner(1), Stream(0), declared)
        return estimator().calibrate(pilot), next(counter)

    return run


@pytest.mark.parametrize(
    ("stds", "run_count"), [((0, 0, 0), 12), ((0, 0.1, 0), 12), ((0.016, 0.2, 0.7), 40)]
)
def test_calibrate_variation_of_first_coefficient_extends_pilot(calibrate, stds, run_count):
    calibration, actual_count = calibrate(synthesize(stds))
    assert (actual_count, calibration.tested_indices) == (run_count, [0, 1, 2])
    assert (calibration.damping_weights, calibration.unread, calibration.caveat) == ({}, None, None)
    assert calibration.robust_stds == pytest.approx(np.array(stds) / 1.28)


@pytest.mark.parametrize(
    ("fitted", "estimator", "expected"),
    [
        (synthesize((0, 0.8, 0)), LinearEstimator, [0]),
        (synthesize((0, 0.8, 0)), RankOneEstimator, [0]),
        (synthesize(missing=(0, 3, 4)), LinearEstimator, [0, 1]),
        (synthesize(missing=(0, 4, 0)), RankOneEstimator, [0]),
        (synthesize(missing=(0, 0, 12)), LinearEstimator, [0, 1]),
        (synthesize(missing=(4, 4, 4), damping=0.7), LinearEstimator, []),
        (synthesize(missing=(8, 8, 8), damping=0.7), LinearEstimator, []),
        (UNKNOWN, RankOneEstimator, []),
    ],
)
def test_calibrate_unreliable_coefficients_are_not_tested(calibrate, fitted, estimator, expected):
    calibration, _ = calibrate(fitted, estimator=estimator)
    assert (calibration.is_separable, calibration.tested_indices) == (True, expected)
    assert calibration.unread.step == 2 + len(expected)


def test_calibrate_unreadable_step_after_convergence_is_no_obstacle(calibrate):
    calibration, _ = calibrate(synthesize(missing=(0, 0, 12)), changes=(1, 1, 0.2, 0.04))
    assert (calibration.tested_indices, calibration.unread) == ([0, 1], None)


@pytest.mark.parametrize(
    "fitted", [UNKNOWN, synthesize(missing=(4, 4, 0)), synthesize(missing=(10, 10, 0), damping=0.7)]
)
def test_calibrate_failed_fit_falls_back_to_stein_regression(calibrate, fitted):
    calibration, run_count = calibrate(fitted, synthesize((0.1,) * 3))
    assert (calibration.estimator, calibration.is_separable) == (SteinRegressionEstimator(1), False)
    assert (run_count, calibration.tested_indices) == (52, [0, 1, 2])
    assert calibration.robust_stds == pytest.approx([0.1 / 1.28] * 3)


def test_calibrate_unknown_first_coefficient_tests_nothing(calibrate):
    assert calibrate(UNKNOWN, synthesize(missing=(8, 0, 0)))[0].tested_indices == []


@pytest.mark.parametrize(
    ("field", "name"), [("damping", "estimates"), ("residual_damping", "residuals")]
)
def test_calibrate_fitted_damping_is_recorded(calibrate, field, name):
    calibration, _ = calibrate(synthesize(**{field: 0.99}))
    assert calibration.damping_weights == {name: 0.99}
    assert f"damps its {name} by 0.99" in calibration.find_excuse(step=2)


@pytest.mark.parametrize("estimator", [LinearEstimator, RankOneEstimator])
@pytest.mark.parametrize(
    ("weight", "can_fail", "can_pass"),
    [(0.003, True, True), (-0.008, False, True), (0.03, False, False)],
)
def test_calibrate_unmodeled_lag_limits_verdicts(calibrate, estimator, weight, can_fail, can_pass):
    calibration, _ = calibrate(synthesize(unmodeled_lag_weight=weight), estimator=estimator)
    assert (not calibration.find_excuse(step=2), not calibration.unread) == (can_fail, can_pass)


@pytest.mark.parametrize(
    ("declared", "error", "can_fail"),
    [(None, -0.2, True), (None, 0.2, False), (1, 0.2, True), (0.7, -0.2, False)],
)
def test_calibrate_stein_regression_fails_only_where_damping_is_excluded(
    calibrate, declared, error, can_fail
):
    calibration, _ = calibrate(UNKNOWN, EXACT, declared=declared)
    assert (calibration.find_excuse(2, error) is None) == can_fail


@pytest.mark.parametrize("source", ["zeros", "declared"])
def test_calibrate_known_damping_reaches_stein_regression(calibrate, source):
    calibration, _ = calibrate(UNKNOWN, EXACT, **{source: 0.7})
    assert (calibration.estimator.damping, calibration.unread) == (0.7, None)


@pytest.mark.parametrize(
    ("centre", "half_width", "damping", "is_inconclusive"),
    [
        (0.954, 0.015, 0.95, False),
        (0.95, 0.03, 0.95, True),
        (0.8, 0, 0.8, True),
        (0.3, 0, 0.3, True),
        (0.1, 0, 1, False),
        (0.995, 0, 1, False),
        (0.6, 0.3, 1, False),
    ],
)
def test_calibrate_estimated_damping_is_used_if_accurate(
    calibrate, centre, half_width, damping, is_inconclusive
):
    def estimate_run(k, estimator):
        std = 0.1 if estimator.damping == damping else 0.5
        return synthesize((std,) * 3, damping=centre + half_width * (k % 3 - 1))(k)

    calibration, _ = calibrate(UNKNOWN, estimate_run)
    assert (calibration.damping, bool(calibration.unread)) == (
        damping,
        is_inconclusive,
    )
    assert calibration.robust_stds == pytest.approx([0.1 / 1.28] * 3)


@pytest.mark.parametrize(("undamped_count", "damping"), [(11, 0.95), (12, 1)])
def test_calibrate_damping_needs_significant_sign_test(calibrate, undamped_count, damping):
    stein = synthesize(damping=lambda k: 1.0 if k % 40 < undamped_count else 0.95)
    assert calibrate(UNKNOWN, stein)[0].damping == damping


def test_calibrate_damping_comes_from_second_coefficient(calibrate):
    def estimate_run(*_):
        return [CoefficientEstimate(1, 1, **UNDAMPED | {"damping": d}) for d in (1, 0.95, 1)]

    assert calibrate(estimate_run)[0].damping == calibrate(UNKNOWN, estimate_run)[0].damping == 0.95


@pytest.mark.parametrize("scale", [1, -0.01])
def test_compute_remaining_changes_includes_later_steps_at_any_scale(scale):
    x = scale * np.array([[0, 0], [1, 1], [1, 1], [2, 1], [2, 1.1], [2, 1.1]])
    problem = Problem(None, None, np.array([1.0, 0.0]), (2,), {}, 0)
    changes = compute_remaining_changes(Trajectory(problem, x))
    assert changes == pytest.approx([2, 1, 1, 0.01 / 1.21, 0], rel=1e-3)


def test_estimate_robust_stds_ignores_few_outliers():
    table = np.array([[0.0] * 34 + [-9.0] * 6, [0.0] * 28 + [-1.28] * 12]).T
    assert estimate_robust_stds(table).tolist() == [0, 1]


@pytest.mark.parametrize("unit", [1.0, 1 + 2j])
def test_residual_cache_holds_real_views_of_residuals(unit):
    rng = np.random.default_rng(0)
    matrix, y, x, signal = (unit * rng.normal(size=size) for size in ((3, 6), 3, (5, 6), 6))
    x[0], x[3] = 0, x[2]
    cache = ResidualCache(Trajectory(Problem(DenseMatrix(matrix), y, signal, (6,), {}, 0), x))
    residuals = y - x[:-1] @ matrix.T
    assert cache.residuals == pytest.approx(residuals.view(float))
    assert cache.backprojections == pytest.approx((residuals @ matrix.conj()).view(float))
    assert (cache.ratio, [*map(cache.has_changed, range(4))]) == (0.5, [True, True, False, True])

"""The staged test, on made-up readings whose errors are known."""

import numpy as np
import pytest

from ampverify.gate.diagnosis import DiagnosisCode
from ampverify.gate.recording.decision import RunSource, decide
from ampverify.gate.recording.runs import CoefficientId, MeasuredRun
from ampverify.gate.recording.statistics import ALL_STEPS, ErrorTable, compute_statistics
from ampverify.gate.recording.summary import summarize_decision
from ampverify.stats.error_budget import ErrorBudget
from ampverify.worker.recording.readings import DIVERGENCE, FIXED_POINT, ONSAGER, create_reading

STEPS, DIMENSION = np.arange(2, 13), 2000
EXPECTED = 0.3 + 0.4 / STEPS


def judge(sample_factors, seed=0, **flags):
    """`sample_factors(rng, n)` returns the solver's coefficients over the right ones."""

    def create_source(label, n):
        def create_run(index):
            factors = sample_factors(np.random.default_rng([seed, label, index]), n)
            readings = [
                create_reading(int(step), ONSAGER, actual, expected, expected)
                for step, actual, expected in zip(STEPS, factors * EXPECTED, EXPECTED, strict=True)
            ]
            by_id = {CoefficientId(*reading[:3]): reading for reading in readings}
            return MeasuredRun(np.zeros(13), by_id, [], {}, {}, np.zeros(13), None, None, **flags)

        return lambda count: [create_run(index) for index in range(count)]

    source = RunSource(
        create_source(0, DIMENSION),
        lambda fresh: create_source(fresh.round_index + 1, DIMENSION * (1 + fresh.is_larger)),
        (DIMENSION, 2 * DIMENSION),
    )
    return summarize_decision("onsager", decide(source, ErrorBudget()))


def sample_noise(rng, scale):
    return scale * rng.standard_normal(STEPS.size)


@pytest.mark.parametrize(
    "sample_factors",
    [
        lambda rng, n: 1.0,
        lambda rng, n: n / (n - 1),
        lambda rng, n: 1 + sample_noise(rng, 0.08),
        lambda rng, n: 1 + 0.1 * (rng.exponential(size=STEPS.size) - 1),
        lambda rng, n: 1 + 0.04 * rng.standard_normal(),
        lambda rng, n: 1 + 12 / n + sample_noise(rng, 0.002),
    ],
    ids=["exact", "n - 1", "probed", "skewed probe", "scheduled", "tuning bias"],
)
@pytest.mark.parametrize("seed", range(3))
def test_decide_correct_coefficients_pass(sample_factors, seed):
    result, _ = judge(sample_factors, seed)
    assert (result.verdict, "steps 2 to 12" in result.summary) == ("pass", True), result.summary


@pytest.mark.parametrize(
    ("sample_factors", "code", "text"),
    [
        (lambda rng, n: 0.995, DiagnosisCode.CONSTANT_FACTOR, "0.995 times"),
        (lambda rng, n: 1 + 0.005 * (STEPS == 12), DiagnosisCode.SPECIAL_STEP, "step 12:"),
        (lambda rng, n: STEPS != 2, DiagnosisCode.FIRST_RESIDUAL_ZERO, "later steps agree"),
        (lambda rng, n: STEPS < 8, DiagnosisCode.TERM_DROPPED, "from step 8"),
        (lambda rng, n: -1, DiagnosisCode.WRONG_SIGN, "steps 3 to 12 too"),
        (lambda rng, n: 0.98 + sample_noise(rng, 0.03), DiagnosisCode.CONSTANT_FACTOR, "average"),
        (lambda rng, n: rng.random() > 0.3, DiagnosisCode.SOME_RUNS, "runs have a gross error"),
    ],
)
def test_decide_wrong_coefficients_fail_with_their_cause(sample_factors, code, text):
    result, diagnosis = judge(sample_factors)
    assert (result.verdict, diagnosis.code) == ("fail", code), result.summary
    assert text in result.summary


def test_decide_unread_step_is_inconclusive():
    result, _ = judge(lambda rng, n: np.where(STEPS == 5, np.nan, 1))
    assert (result.verdict, "step 5 could not be read" in result.summary) == ("inconclusive", True)


def test_compute_statistics_tolerance_applies_to_the_mean():
    readings = [
        create_reading(step, ONSAGER, actual, 1, 1)._replace(lower=0.9, upper=1.1)
        for step, actual in enumerate([0.92, 0.92, 0.92, 1.24], start=2)
    ]
    by_id = {CoefficientId(*reading[:3]): reading for reading in readings}
    run = MeasuredRun(np.zeros(5), by_id, [], {}, {}, np.zeros(5), None, None)
    assert compute_statistics(run)[CoefficientId(ALL_STEPS, ONSAGER, "")] == 0


def test_decide_error_of_four_scatters_at_one_step_fails():
    result, _ = judge(lambda rng, n: 1 + sample_noise(rng, 0.02) + 0.08 * (STEPS == 5))
    assert (result.verdict, result.summary[:7]) == ("fail", "step 5:")


def test_decide_scheduled_coefficient_with_a_factor_names_the_factor():
    result, diagnosis = judge(lambda rng, n: 0.9 + 0.04 * rng.standard_normal())
    assert (result.verdict, diagnosis.code) == ("fail", DiagnosisCode.CONSTANT_FACTOR)


def test_decide_random_solver_gets_more_runs():
    assert [judge(lambda rng, n: 1.0, is_random=flag)[0].replicates for flag in (0, 1)] == [14, 40]


@pytest.mark.parametrize("coordinate_count", [6, 10, 14, 17])
def test_decide_exact_boundary_bias_of_non_separable_function_passes(coordinate_count):
    result, _ = judge(lambda rng, n: 1 - coordinate_count / n, is_separable=False)
    assert result.verdict == "pass", result.summary


@pytest.mark.parametrize("factor", [0.99, 0.993, 1.01, 1.015])
def test_decide_error_that_persists_at_twice_the_size_fails(factor):
    result, _ = judge(lambda rng, n: factor + sample_noise(rng, 1e-4), is_separable=False)
    assert result.verdict == "fail", result.summary


def test_decide_nearly_exact_readings_with_small_outliers_pass():
    def sample_factors(rng, n):
        return 1 + sample_noise(rng, 4.5e-4) + 0.035 * (rng.random(STEPS.size) < 0.02)

    result, _ = judge(sample_factors)
    assert result.verdict == "pass", result.summary


def test_get_margins_late_mean_of_vamp_does_not_grow_with_its_error():
    key = CoefficientId(FIXED_POINT, DIVERGENCE, "")
    readings = {key: create_reading(FIXED_POINT, DIVERGENCE, 0.01, 0, 0.2)}
    run = MeasuredRun(np.zeros(3), readings, [], {"estimates": 0.5}, {}, np.zeros(3), None, None)
    assert ErrorTable([run] * 14, 600).get_margins(key, 600).detectable < 0.01

"""The Onsager check on synthetic estimates, where the correct verdict is known."""

import numpy as np
import pytest

from ampverify.gate.calibration import Obstacle
from ampverify.gate.coefficients import CoefficientEstimate, select_damping_convention
from ampverify.gate.diagnosis import DiagnosisCode
from ampverify.gate.estimators.coefficient_test import judge_coefficients
from tests.gate.synthetic import create_sample_context as create

DAMPED_FROM_STEP_4, UNREAD_STEP_5 = Obstacle(4, "it damps"), Obstacle(5, "no fit")


def judge(context):
    return judge_coefficients(context, context.get_main_sample())


def check_onsager(context):
    return judge(context).result


@pytest.mark.parametrize(
    ("context", "verdict"),
    [
        (create(), "pass"),
        (create((1.003, 0.997, 1)), "pass"),
        (create((1, 1.015, 1)), "fail"),
        (create((1, 1, 0.985)), "fail"),
        (create((1.015,) * 3, only_at=2000), "pass"),
        (create((1.02,) * 3, 0.1, is_separable=False), "pass"),
        (create((1.02,) * 3, is_separable=False), "pass"),
        (create((1.02,) * 3, 0.05), "pass"),
        (create((0.9, 1, 1), 0.1, is_separable=False), "fail"),
        (create((1, 1, 1.1), 0.45, is_separable=False), "pass"),
        (create((1, 1, 1.5), 0.45, is_separable=False), "fail"),
        (create(std=2), "fail"),
        (create((np.nan, 1, 1)), "inconclusive"),
        (create(tested_indices=[]), "inconclusive"),
        (create(unread=UNREAD_STEP_5), "inconclusive"),
        (create((0.8, 1, 1), unread=UNREAD_STEP_5, caveat=UNREAD_STEP_5), "fail"),
        (create((1, 1, 0.8), unread=UNREAD_STEP_5, caveat=UNREAD_STEP_5), "inconclusive"),
        (create(caveat=DAMPED_FROM_STEP_4), "pass"),
        (create((0.8, 1, 1), caveat=DAMPED_FROM_STEP_4), "fail"),
        (create((1, 0.8, 1), caveat=DAMPED_FROM_STEP_4), "inconclusive"),
        (create((0.8, 1, 1), excess_caveat="it may damp"), "fail"),
        (create((1.2, 1, 1), excess_caveat="it may damp"), "inconclusive"),
        (create(lambda rng: [0.8 if rng.random() < 0.3 else 1] * 3), "fail"),
        (create(lambda rng: [0.8 if rng.random() < 0.01 else 1] * 3), "pass"),
    ],
)
def test_check_onsager_known_errors_gives_verdict(context, verdict):
    assert check_onsager(context).verdict == verdict


@pytest.mark.parametrize(
    ("context", "detectable"),
    [(create(), 0.0135), (create(n=500), 0.0297), (create(is_separable=False), 0.075)],
)
def test_check_onsager_pass_states_detectable_error(context, detectable):
    assert check_onsager(context).detectable == pytest.approx(detectable, abs=1e-4)


@pytest.mark.parametrize(
    ("context", "margins", "scale"),
    [
        (create(robust_stds=[0, 0.02, 0.05]), [0.005, 0.013, 0.025], 1),
        (create(robust_stds=[0.3, 0.9, 0.45]), [0.05, 0.1, 0.15], 1),
        (create(robust_stds=[0] * 3, n=64_000), [0.002] * 3, 1 / 8),
    ],
)
def test_check_onsager_margins_equal_those_of_the_measured_power(context, margins, scale):
    check_onsager(context)
    expected = [*np.outer(margins, [1, 2.5]), (0.3 * scale, 0.5 * scale)]
    assert context.test.recorded.limits == pytest.approx(np.array(expected))
    assert context.test.recorded.confirmation_margin_factor == 0.75


def test_check_onsager_failure_names_steps_and_coefficients():
    result = check_onsager(create((1, 0.5, 0.5)))
    expected = "step 3: Onsager coefficient 0.200, should be 0.400 +- 0.001; step 4 too"
    assert result.summary.startswith(expected)
    assert (result.parts[1].label, result.parts[1].values["step"]) == ("Onsager coefficient", 3)
    assert "later steps agree" in check_onsager(create((1, 0.5, 1))).summary
    assert "later steps agree" not in check_onsager(create((1, 1, 0.5))).summary
    assert "later steps agree" not in check_onsager(create((0.5, 1, np.nan))).summary


def test_check_onsager_pass_names_tested_steps():
    assert "right at steps 2 to 4" in check_onsager(create()).summary
    summary = check_onsager(create(tested_indices=[1], robust_stds=[0, 0.03, 0])).summary
    assert "right at step 3; the smallest errors ruled out are 4.2%" in summary
    assert "step 2: Onsager coefficient not judged" in summary
    assert "step 4 not judged, since the estimate has converged" in summary


def test_check_onsager_excused_error_gives_reason_and_no_failed_part():
    result, diagnosis = judge(create((1, 0.8, 1), caveat=DAMPED_FROM_STEP_4))
    assert (result.summary.endswith("but it damps"), diagnosis) == (True, None)
    assert "fail" not in {part.verdict for part in result.parts}


def test_check_onsager_mostly_unknown_coefficient_prints_no_infinite_interval():
    result = check_onsager(create(lambda rng: [0.5, 0.5, 1 if rng.random() < 0.1 else np.nan]))
    assert result.verdict == "fail"
    assert not any("inf" in part.summary for part in result.parts[:-1])


@pytest.mark.parametrize(
    ("factors", "code"),
    [
        ((0, 1, 1), DiagnosisCode.FIRST_RESIDUAL_ZERO),
        ((1, 0.5, 1), DiagnosisCode.SPECIAL_STEP),
        ((0, 0, 0), DiagnosisCode.TERM_MISSING),
        ((1, 1, 0, 0), DiagnosisCode.TERM_DROPPED),
        ((-1, -1, -1), DiagnosisCode.WRONG_SIGN),
        ((0.8,) * 3, DiagnosisCode.CONSTANT_FACTOR),
        (lambda rng: [float(rng.random() > 0.3)] * 3, DiagnosisCode.SOME_RUNS),
    ],
)
def test_judge_coefficients_known_fault_gives_code(factors, code):
    result, diagnosis = judge(create(factors))
    assert (result.verdict, diagnosis.code) == ("fail", code)
    assert result.summary.endswith(str(diagnosis))


@pytest.mark.parametrize(
    ("pair", "error"), [((0.6, 0.5), 0.2), ((0.05, 0), 0.2), ((-0.6, -0.5), -0.2)]
)
def test_coefficient_error_is_relative_with_a_floor(pair, error):
    assert CoefficientEstimate(*pair).error == pytest.approx(error)


def test_select_damping_convention_returns_closest_or_exact_pair():
    assert select_damping_convention([(0.5, 0.7), (0.5, 0.6)]) == (0.5, 0.6)
    assert select_damping_convention([(0.5, 0.4), (0.5, 0.3)]) == (0.5, 0.4)
    assert select_damping_convention([(0.5, 0.4), (0.5, 0.7)]) == (0.4, 0.4)

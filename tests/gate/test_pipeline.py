"""The order of the checks and their combination, with checks that return what they are told to."""

import contextlib
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from ampverify import InputError, check_solver
from ampverify.errors import TargetError
from ampverify.gate import pipeline
from ampverify.gate.checks import CHECKS
from ampverify.gate.settings import load_settings
from ampverify.isolation.worker_pool import (
    MalformedResultError,
    TargetRaisedError,
    UndecidableError,
)
from ampverify.models import Model
from ampverify.models.design_matrices import sample_iid_matrix
from ampverify.models.experiment import NonFiniteEstimateError
from ampverify.stats.results import CheckResult
from zoo import solvers

ALL_FUNCTIONS = dict.fromkeys(("denoiser", "divergence", "state_evolution", "reference"), print)


@pytest.fixture
def run_mocked(monkeypatch):
    def run(outcomes, run_all_stages=False, **options):
        tests = {}

        def run_check(check_id, context):
            tests[check_id] = context.test
            if isinstance(outcome := outcomes.get(check_id, "pass"), Exception):
                raise outcome
            return CheckResult(check_id, outcome, "")

        for check_id, check in CHECKS.items():
            mock = check._replace(run=partial(run_check, check_id))
            monkeypatch.setitem(CHECKS, check_id, mock)
        monkeypatch.setattr(pipeline, "WorkerPool", lambda *_: contextlib.nullcontext())
        monkeypatch.setattr(pipeline, "suggest_model", lambda *_: "another model")
        monkeypatch.setattr(pipeline, "measure_run", lambda *_: (None, "trajectory"))
        monkeypatch.setattr(pipeline, "is_measurable", lambda _: True)
        sample = SimpleNamespace(fits_recursion=True)
        monkeypatch.setattr(pipeline, "create_recorded_sample", lambda *_: sample)
        result = pipeline.run_gate(print, load_settings(options), run_all_stages=run_all_stages)
        return result, {each.id: each.verdict for each in result.results}, tests

    return run


def test_run_gate_all_checks_spend_the_budget(run_mocked):
    result, verdicts, tests = run_mocked({}, **ALL_FUNCTIONS)
    assert (bool(result), result.trajectory, list(verdicts)) == (True, None, list(CHECKS))
    statistical = [test for name, test in tests.items() if name not in ("output", "extreme-snr")]
    assert sum(test.budget.false_alarm for test in statistical) == pytest.approx(1e-6)
    assert not any(test.limit_stages for test in statistical)


@pytest.mark.parametrize("check_id", list(CHECKS)[1:])
@pytest.mark.parametrize("verdict", ["fail", "inconclusive"])
def test_run_gate_any_one_check_decides(run_mocked, check_id, verdict):
    result, verdicts, _ = run_mocked({check_id: verdict}, **ALL_FUNCTIONS)
    assert (result.verdict, verdicts[check_id], bool(result)) == (verdict, verdict, False)
    assert (result.trajectory is not None, len(verdicts)) == (verdict == "fail", len(CHECKS))


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (NonFiniteEstimateError("nan", None), "fail"),
        (MalformedResultError(""), "fail"),
        (UndecidableError(""), "inconclusive"),
    ],
)
def test_run_gate_invalid_output_does_not_pass(run_mocked, error, verdict):
    assert run_mocked({"laws": error})[0].verdict == verdict
    assert run_mocked({"output": error})[1] == {"output": verdict, "model": verdict}


def test_run_gate_exception_is_an_error_unless_it_follows_a_failure(run_mocked):
    error = TargetRaisedError("traceback", "ValueError: overflow")
    with pytest.raises(TargetError, match="traceback"):
        run_mocked({"progress": error})
    _, verdicts, _ = run_mocked({"onsager": "fail", "progress": error})
    assert (verdicts["progress"], verdicts["laws"]) == ("fail", "pass")


def test_run_gate_after_failure_limits_stages(run_mocked):
    outcomes = {"onsager": "inconclusive", "progress": "fail", "laws": "inconclusive"}
    _, verdicts, tests = run_mocked(outcomes)
    assert ("laws" in verdicts, verdicts["onsager"]) == (False, "inconclusive")
    assert (tests["progress"].limit_stages, tests["laws"].limit_stages) == (False, True)
    assert run_mocked(outcomes, run_all_stages=True)[1]["laws"] == "inconclusive"


def test_run_gate_check_of_another_model_is_omitted_or_refused(run_mocked):
    assert run_mocked({"effective-noise": "fail"}, model="vamp")[0].verdict == "pass"
    with pytest.raises(InputError, match="state_evolution cannot be checked under model=vamp"):
        run_mocked({}, model="vamp", **ALL_FUNCTIONS)


class NoiselessModel(Model):
    def sample_measurements(self, signal, rng, law):
        matrix = sample_iid_matrix(law, signal.size // 2, signal.size, rng)
        return matrix, matrix.multiply(signal)


def test_check_solver_model_without_estimator_runs_other_checks():
    def solve(A, y, iterations):
        return solvers.solve_amp(A.view(np.ndarray), y, iterations)

    result = check_solver(solve, model=NoiselessModel(), n=200, iterations=3, jobs=1)
    verdicts = {each.id: each.verdict for each in result.results if each.id != "model"}
    assert verdicts == {"onsager": "inconclusive"} | dict.fromkeys(
        ("output", "progress", "laws"), "pass"
    )

"""The `reference` check, and the note that stands in for it."""

from functools import partial

import numpy as np
import pytest

import ampverify
from ampverify.gate.settings import load_settings
from tests.models.sampled.test_model import sample_linear, sample_spike
from zoo import denoisers, solvers
from zoo.problems import low_rank

SMALL = {"n": 400, "iterations": 8, "jobs": 1, "budget": 0.01}
BAYES = partial(solvers.solve_amp, denoise=denoisers.denoise_bayes)


def get_result(solver, check_id="reference", **options):
    results = ampverify.check_solver(solver, **SMALL | options).results
    return next(result for result in results if result.id == check_id)


@pytest.mark.parametrize(
    ("solver", "options", "expected"),
    [
        (BAYES, {"reference": "bayes"}, "pass"),
        (solvers.solve_amp, {"reference": "bayes"}, "fail"),
        (solvers.solve_amp, {"reference": "bayes", "reference_margin": 20}, "pass"),
        (solvers.solve_amp, {"reference": "bayes", "problem": sample_linear}, "fail"),
        (solvers.solve_amp, {"reference": BAYES, "problem": sample_linear}, "fail"),
        (BAYES, {"reference": solvers.solve_amp, "problem": sample_linear}, "pass"),
    ],
)
def test_check_reference_compares_last_errors(solver, options, expected):
    assert get_result(solver, **options).verdict == expected


@pytest.mark.parametrize(("scale", "expected"), [(1e-4, "pass"), (1e-2, "fail")])
def test_check_reference_exact_reference_fails_only_an_error_above_the_floor(scale, expected):
    def solve(A, y, iterations, signal, scale=0.0):
        return np.tile((1 + scale) * signal, (iterations, 1))

    result = get_result(partial(solve, scale=scale), reference=solve, problem=sample_linear)
    assert result.verdict == expected


def test_check_reference_invalid_reference_raises_instead_of_failing():
    def diverge(A, y, iterations):
        return np.full((iterations, A.shape[1]), np.nan)

    with pytest.raises(ampverify.TargetError, match="result of the reference is invalid"):
        get_result(solvers.solve_amp, reference=diverge)


def test_check_reference_unknown_bayes_solver_raises():
    with pytest.raises(ampverify.InputError, match="reference='bayes' is unknown"):
        get_result(low_rank.solve, reference="bayes", problem=sample_spike, iterations=3)


def test_load_settings_misspelled_reference_raises():
    with pytest.raises(ampverify.InputError, match="reference='Bayes' must be bayes"):
        load_settings({"reference": "Bayes"})


def test_describe_bayes_ratio_without_option_is_in_progress_summary():
    note = get_result(solvers.solve_amp, "progress").summary.split("; ")[-1]
    assert note.endswith("times the error of Bayes-optimal AMP")
    assert 2 < float(note.split()[5]) < 20

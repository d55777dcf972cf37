"""The `problem` setting: a user's sampler, from its return value to the verdict."""

from functools import partial

import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator

import ampverify
from ampverify.gate.settings import load_settings
from zoo import solvers
from zoo.problems import low_rank, multiple_vectors, symmetric
from zoo.problems.function_classes import apply_anisotropic

SMALL = {"n": 400, "iterations": 4, "jobs": 1, "budget": 0.01}


def sample_linear(n, rng, column_count=None):
    shape = (n,) if column_count is None else (n, column_count)
    A = rng.choice([-1.0, 1.0], (n // 2, n)) / np.sqrt(n // 2)
    signal = (rng.standard_normal(shape).T * (rng.random(n) < 0.1)).T
    y = A @ signal
    return {"A": A, "y": y + 0.03 * rng.standard_normal(y.shape), "signal": signal}


def sample_operator(n, rng):
    problem = sample_linear(n, rng)
    A = problem["A"]
    return problem | {"A": LinearOperator(A.shape, lambda x: A @ x, lambda r: r @ A, dtype=float)}


def sample_spike(n, rng):
    noise, signal = np.triu(rng.choice([-1.0, 1.0], (n, n))), rng.choice([-1.0, 1.0], (n, 2))
    A = (noise + np.triu(noise, 1).T) / np.sqrt(n) + 2 / n * signal @ signal.T
    start = 0.2 * signal + 0.4 * rng.standard_normal((n, 2))
    return {"A": A, "y": -start[:, ::-1], "signal": signal, "snr": 2.0}


def get_verdicts(result):
    return {each.id: each.verdict for each in result.results}


@pytest.mark.parametrize("problem", [sample_linear, sample_operator])
@pytest.mark.parametrize(("factor", "expected"), [(1, "pass"), (0.9, "fail")])
def test_check_solver_problem_judges_arrays_and_operators(problem, factor, expected):
    result = ampverify.check_solver(
        partial(solvers.solve_amp, factor=factor), problem=problem, **SMALL
    )
    assert (result.verdict, get_verdicts(result)["onsager"]) == (expected, expected), result


def test_check_solver_problem_with_columns_finds_errors_that_cancel():
    solve = partial(multiple_vectors.solve, distort=lambda jacobian: jacobian * [1.2, 0.8])
    result = ampverify.check_solver(solve, problem=partial(sample_linear, column_count=2), **SMALL)
    assert (result.verdict, "entry (" in repr(result)) == ("fail", True), result


def test_check_solver_problem_ignores_sign_and_order_of_columns():
    result = ampverify.check_solver(low_rank.solve, problem=sample_spike, **SMALL)
    assert get_verdicts(result) == {"output": "pass", "onsager": "pass", "progress": "pass"}


def test_check_solver_problem_without_signal_omits_progress():
    def sample(n, rng):
        return sample_linear(n, rng) | {"signal": None}

    result = ampverify.check_solver(solvers.solve_amp, problem=sample, **SMALL)
    assert get_verdicts(result) == {"output": "pass", "onsager": "pass"}


def test_check_solver_problem_with_symmetric_model_reads_full_memory():
    def sample(n, rng):
        noise = rng.standard_normal((n, n))
        return {"A": (noise + noise.T) / np.sqrt(2 * n), "y": rng.standard_normal(n)}

    solve = partial(symmetric.solve, function=apply_anisotropic, wrong_pair=(4, 2), factor=0.5)
    result = ampverify.check_solver(solve, problem=sample, model="symmetric", **SMALL)
    assert (result.verdict, "b(4, 2)" in repr(result)) == ("fail", True), result


def test_check_solver_problem_passes_any_other_key_by_name():
    def sample(n, rng):
        extras = {"scale": lambda: 3, "seed": "text", "timeout": np.zeros(n), "unused": object()}
        return sample_linear(n, rng) | extras

    def solve(A, y, iterations, scale, seed, timeout):
        assert (scale(), seed, timeout.any()) == (3, "text", False)
        timeout += 1  # each call has its own copy
        return solvers.solve_amp(A, y, iterations)

    assert ampverify.check_solver(solve, problem=sample, **SMALL | {"jobs": 2})


def test_check_solver_problem_that_ignores_rng_raises():
    def sample(n, _rng):
        return sample_linear(n, np.random.default_rng())

    with pytest.raises(ampverify.TargetError, match="draw from its `rng`"):
        ampverify.check_solver(solvers.solve_amp, problem=sample, **SMALL)


def test_check_solver_invalid_problem_raises_instead_of_failing():
    with pytest.raises(ampverify.TargetError, match="the problem sampler returned no key 'y'"):
        ampverify.check_solver(solvers.solve_amp, problem=lambda n, rng: {"A": np.eye(n)}, **SMALL)


def test_check_solver_problem_with_last_estimate_alone_fails_output():
    result = ampverify.check_solver(solvers.return_final_estimate, problem=sample_linear, **SMALL)
    assert (result.results[0].verdict, "from_final" in repr(result)) == ("fail", True)


@pytest.mark.parametrize("option", [{"ratio": 0.7}, {"signal": "image"}, {"command": "solver"}])
def test_load_settings_problem_with_conflicting_option_raises(option):
    with pytest.raises(ampverify.InputError, match=f"{next(iter(option))}.* with problem"):
        load_settings({"problem": sample_linear, **option})


def test_load_settings_problem_ignores_model_settings_of_project(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.ampverify]\nratio = 0.7\nproblem = "p.py:f"')
    monkeypatch.chdir(tmp_path)
    assert load_settings({}).functions == {"problem": str(tmp_path / "p.py:f")}

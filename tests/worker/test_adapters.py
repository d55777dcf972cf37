import time

import numpy as np
import pytest

import ampverify
from ampverify import adapters
from zoo import denoisers
from zoo.solvers import solve_amp

SMALL = {"n": 400, "iterations": 4, "jobs": 1}


def solve_with_callback(A, y, iterations, callback):
    shared = np.empty(A.shape[1])
    for k, x in enumerate(solve_amp(A, y, iterations)):
        shared[:] = x
        callback(shared, k)


def run_step(A, y, state):
    x, r = state or (np.zeros(A.shape[1]), y)
    x, divergence = denoisers.threshold_soft(x + A.T @ r, np.sqrt(np.mean(r**2)))
    return x, y - A @ x + divergence / len(y) * r


def solve_unit_variance(A, y, iterations, noise_var, signal):
    assert y.shape == (len(A), 1)
    assert y.dtype == A.dtype == np.float32
    assert np.var(y - A @ signal) == pytest.approx(noise_var, rel=0.6)
    return solve_amp(A / len(A) ** 0.5, y[:, 0] / len(A) ** 0.5, iterations)[..., None]


def solve_unit_rows(A, y, iterations):
    scale = (A.shape[1] / A.shape[0]) ** 0.5
    return solve_amp(scale * A, scale * y, iterations)


def solve_and_overwrite_inputs(A, y, iterations):
    history = solve_amp(A, y, iterations)
    A[:], y[:] = 0, np.nan
    return history


VARIANTS = {
    "final": adapters.from_final(lambda A, y, k: solve_and_overwrite_inputs(A, y, k)[-1]),
    "start": lambda A, y, k: [np.zeros(A.shape[1]), *solve_amp(A, y, k)],
    "steps in columns": lambda A, y, k: solve_amp(A, y, k).T,
    "callback": adapters.from_callback(solve_with_callback),
    "step": adapters.from_step(run_step),
    "variance 1": adapters.with_inputs(
        solve_unit_variance, variance="1", columns=True, dtype=np.float32
    ),
    "variance 1/n": adapters.with_inputs(solve_unit_rows, variance="1/n"),
    "stacked": adapters.from_final(
        adapters.with_inputs(lambda A, y, k: solve_unit_rows(A, y, k)[-1], variance="1/n")
    ),
    "modifies its inputs": solve_and_overwrite_inputs,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_adapted_solver_matches_unadapted_solver(variant):
    plain, adapted = (ampverify.check_solver(s, **SMALL) for s in (solve_amp, VARIANTS[variant]))
    assert adapted.verdict == "pass", adapted
    assert adapted.results[2].estimate == pytest.approx(plain.results[2].estimate, rel=1e-3)


def test_from_final_with_operator_passes():
    solver = adapters.from_final(lambda A, y, k: solve_amp(A, y, k)[-1])
    assert ampverify.check_solver(solver, operators=True, **SMALL).verdict == "pass"


@pytest.mark.parametrize(
    ("solve", "reason"),
    [
        (lambda A, y, k: solve_amp(A, y, k, first_sigma=1 / k)[-1], "depend on `iterations`"),
        (
            lambda A, y, k: solve_amp(A, y * (1 + time.time_ns() % 997 / 1e3), k)[-1],
            "from one seed differ",
        ),
    ],
)
def test_from_final_inconsistent_runs_is_inconclusive(solve, reason):
    result = ampverify.check_solver(adapters.from_final(solve), **SMALL)
    assert result.verdict == "inconclusive"
    assert reason in result.results[0].summary


@pytest.mark.parametrize(
    ("solve", "expected"),
    [
        (lambda A, y, k: solve_amp(A, y, k)[-1], "from_final"),
        (lambda A, y, k: None, "NoneType"),
        (lambda A, y, k: (solve_amp(A, y, k), {}), "tuple"),
        (lambda A, y, k: solve_amp(A, y, k) + 0j, "complex"),
        (lambda A, y, k: [], "shape (0,)"),
        (lambda A, y, k: solve_amp(A, y, k + 3), "shape (7, 400)"),
        (lambda A, y, k: solve_amp(A, y, k) / 0, "step 1 holds"),
    ],
)
def test_check_solver_malformed_output_fails(solve, expected):
    result = ampverify.check_solver(solve, **SMALL)
    assert result.verdict == "fail"
    assert expected in result.results[0].summary

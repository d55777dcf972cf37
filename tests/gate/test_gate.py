"""Verdicts and diagnoses, on small problems. `nox -s power` measures them at full size."""

from functools import partial

import numpy as np
import pytest

import ampverify
from zoo import denoisers, solvers
from zoo.solvers import CONTROLS, MUTANTS

SMALL = {"n": 600, "iterations": 4, "jobs": 1}
SUBTLE = (
    "0.9-",
    "1.1-",
    "0.7-",
    "stale-coefficient",
    "stale-variance-damped",
    "chain-rule",
)  # these need the full size


def get_results(solver, **options):
    return {r.id: r for r in ampverify.check_solver(solver, **SMALL | options).results}


@pytest.mark.parametrize("name", CONTROLS)
def test_check_solver_correct_solver_passes(name):
    result = ampverify.check_solver(CONTROLS[name], **SMALL)
    assert result.verdict == "pass", result


@pytest.mark.parametrize("name", [n for n in MUTANTS if not any(mark in n for mark in SUBTLE)])
def test_check_solver_mutant_fails_with_its_cause(name):
    solver, cause = MUTANTS[name]
    result = ampverify.check_solver(solver, **SMALL, budget=0.001)  # fewer runs to confirm
    assert (result.verdict, bool(result)) == ("fail", False)
    assert cause in repr(result)


def test_check_solver_two_percent_at_one_step_names_that_step():
    result = ampverify.check_solver(MUTANTS["times-0.98-step-4"][0])
    assert result.verdict == "fail"
    assert [part.id for part in result.results[1].parts if part.verdict == "fail"] == ["step 4"]


def test_check_solver_operators_detect_one_percent():
    options = {"operators": True, "n": 4000, "iterations": 3}
    assert get_results(solvers.solve_amp, **options)["onsager"].detectable < 0.01
    assert (
        get_results(partial(solvers.solve_amp, factor=0.99), **options)["onsager"].verdict == "fail"
    )


def test_check_solver_damped_solver_reports_damping():
    assert "damps estimates by 0.95" in get_results(CONTROLS["damped-0.95"])["onsager"].summary

    smooth = partial(solvers.solve_amp, denoise=denoisers.denoise_bayes, damping=0.6)
    result = get_results(smooth)["onsager"]
    assert (result.verdict, "damps estimates by 0.60" in result.summary) == ("pass", True)
    assert "rests on the fixed point" in result.summary


def test_check_solver_damped_onsager_term_passes():
    def solve(A, y, iterations):
        x, r, term = np.zeros(A.shape[1]), y, 0
        for _ in range(iterations):
            denoised, divergence = denoisers.threshold_soft(x + A.T @ r, np.std(r))
            x, term = 0.7 * denoised + 0.3 * x, 0.7 * divergence / len(y) * r + 0.3 * term
            r = y - A @ x + term
            yield x

    assert get_results(solve)["onsager"].verdict == "pass"


def test_check_solver_damped_pseudo_data_passes():
    def solve(A, y, iterations):
        x, r, v = np.zeros(A.shape[1]), y, A.T @ y
        for _ in range(iterations):
            v = 0.7 * (x + A.T @ r) + 0.3 * v
            x, divergence = denoisers.threshold_soft(v, np.std(r))
            r = y - A @ x + divergence / len(y) * r
            yield x

    result = get_results(solve)["onsager"]
    assert (result.verdict, "damps pseudo-data by 0.70" in result.summary) == ("pass", True)


def test_check_solver_correct_only_in_median_fails():
    def solve(A, y, iterations, rng):
        return solvers.solve_amp(A, y, iterations, factor=1 + 1.5 * rng.choice([-1, 1]))

    assert get_results(solve)["onsager"].verdict == "fail"


def test_check_solver_true_signal_as_estimate_is_inconclusive():
    def return_signal(A, y, iterations, signal):
        return [signal] * iterations

    assert ampverify.check_solver(return_signal, **SMALL | {"n": 200}).verdict == "inconclusive"


def test_check_solver_same_seed_ignores_jobs():
    one, two = (get_results(CONTROLS["probed"], jobs=jobs, seed=5) for jobs in (1, 2))
    assert one == two != get_results(CONTROLS["probed"], seed=6)


def test_check_solver_user_sampler_is_used():
    def smooth(n, rng):
        return np.repeat(rng.standard_normal(n // 20), 20)

    def apply_box_filter(v, sigma):
        return np.convolve(v, np.full(5, 0.2), "same"), v.size / 5

    solver = partial(solvers.solve_amp, denoise=apply_box_filter)
    assert get_results(solver)["progress"].verdict == "fail"
    assert ampverify.check_solver(solver, signal=smooth, **SMALL).verdict == "pass"


def denoise(v, sigma):
    return denoisers.denoise_bayes(v, sigma)[0]


@pytest.mark.parametrize(
    ("divergence", "verdict", "expected_text"),
    [
        (lambda v, sigma: denoisers.denoise_bayes(v, sigma)[1], "pass", "rules out"),
        (lambda v, sigma: 1.03 * denoisers.denoise_bayes(v, sigma)[1], "fail", "0.03"),
        (lambda v, sigma: denoisers.denoise_bayes(v, sigma)[1] / v.size, "fail", "return the sum"),
        (lambda v, sigma: np.nan, "fail", "not finite"),
    ],
)
def test_check_solver_user_divergence_gives_verdict(divergence, verdict, expected_text):
    result = get_results(CONTROLS["bayes"], denoiser=denoise, divergence=divergence)["divergence"]
    assert result.verdict == verdict
    assert expected_text in result.summary


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.15, "fail")])
def test_check_solver_user_state_evolution_gives_verdict(factor, verdict):
    def predict(iterations, noise_var):
        return factor * np.array(
            solvers.predict_errors(iterations, noise_var, denoisers.denoise_bayes)
        )

    results_by_id = get_results(
        CONTROLS["bayes"], denoiser=denoise, state_evolution=predict, iterations=3
    )
    assert results_by_id["state-evolution"].verdict == verdict

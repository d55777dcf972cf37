"""Verdicts on solvers that take a plain view of A, whose products cannot be recorded."""

import functools

import numpy as np
import pytest

from ampverify import check_solver
from ampverify.gate.diagnosis import DiagnosisCode
from zoo import denoisers, models, solvers


def judge(solver, **options):
    @functools.wraps(solver)
    def solve_with_plain_view(A, *arguments, **keywords):
        return solver(A.view(np.ndarray), *arguments, **keywords)

    defaults = {"n": 600, "iterations": 8, "jobs": 1, "budget": 0.01}
    result = check_solver(solve_with_plain_view, **defaults | options)
    assert "from its estimates alone" in result.results[1].summary
    return result


def run_amp(
    A, y, iterations, rng, noise=0.0, damping=1.0, denoise=denoisers.threshold_soft, last_step=99
):
    """`noise` enters the first residual, and `damping` applies to the pseudo-data."""
    x, r = np.zeros(A.shape[1]), y + noise * rng.standard_normal(y.size)
    v = A.T @ r
    for step in range(1, iterations + 1):
        v = damping * (x + A.T @ r) + (1 - damping) * v
        x, divergence = denoise(v, np.std(r))
        r = y - A @ x + (step < last_step) * divergence / len(y) * r
        yield x


def run_moment_damped_amp(A, y, iterations, noise_var):
    m, n = A.shape
    x, variance, score = np.zeros(n), 0.1 * n / m, np.zeros(m)
    for _ in range(iterations):
        tau = noise_var + variance
        score = (y - A @ x + variance * score) / tau
        mean, divergence = denoisers.denoise_bayes(x + tau * (score @ A), np.sqrt(tau))
        x, variance = 0.8 * mean + 0.2 * x, 0.8 * tau * divergence / m + 0.2 * variance
        yield x


def run_stale_variance_amp(A, y, iterations):
    x, r, variance = np.zeros(A.shape[1]), y, 1.0
    for _ in range(iterations):
        x, divergence = denoisers.threshold_soft(x + A.T @ r, (1 + variance) / 7.5)
        r = y - A @ x + variance / (1 + variance) * r
        variance = (1 + variance) * divergence / len(y)
        yield x


def run_on_rounded_measurements(A, y, iterations):
    return solvers.solve_amp(A, np.round(4 * y) / 4, iterations)


def filter_linearly(v, sigma):
    gain = 0.1 / (0.1 + sigma**2)
    return gain * v, gain * v.size


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (solvers.solve_amp, {"iterations": 25}),
        (solvers.CONTROLS["early-stopping"], {}),
        (solvers.CONTROLS["damped-0.95"], {}),
        (solvers.CONTROLS["block"], {"n": 1000}),
        (models.solve_complex_amp, {"model": "complex", "n": 300, "iterations": 4}),
        (models.solve_vamp, {"model": "vamp", "n": 400, "iterations": 4}),
        (functools.partial(models.solve_vamp, report="linear"), {"model": "vamp", "iterations": 4}),
        (models.solve_gamp, {"model": "gamp", "channel": "sign", "iterations": 4}),
        (
            functools.partial(models.solve_spiked, denoised_start=False, side=1.0),
            {"model": "spiked"},
        ),
        (models.solve_spiked_from_eigenvector, {"model": "spiked", "start": "spectral"}),
    ],
)
def test_check_solver_plain_solver_passes(solver, options):
    result = judge(solver, **options)
    assert result.verdict == "pass", result


@pytest.mark.parametrize(
    ("solver", "options", "reason"),
    [
        (functools.partial(run_amp, noise=0.3), {}, "depends on random numbers"),
        (functools.partial(run_amp, damping=0.9), {}, "depends on an earlier iterate"),
        (functools.partial(run_amp, damping=0.8, denoise=denoisers.threshold_blocks), {}, "damp"),
        (functools.partial(solvers.solve_amp, denoise=filter_linearly, damping=0.7), {}, "damp"),
        (run_moment_damped_amp, {}, "damps its estimates by 0.80"),
        (run_on_rounded_measurements, {}, "not a function of A'y"),
        (
            functools.partial(models.solve_vamp, damping=0.9),
            {"model": "vamp", "n": 400, "iterations": 4},
            "depends on an earlier iterate",
        ),
    ],
)
def test_check_solver_correct_solver_outside_assumptions_is_inconclusive(solver, options, reason):
    result = judge(solver, **options)
    assert result.verdict == "inconclusive", result
    assert reason in result.results[1].summary
    assert "model" not in [each.id for each in result.results]


@pytest.mark.parametrize(
    ("solver", "code"),
    [
        (functools.partial(solvers.solve_amp, factor=0.8), DiagnosisCode.CONSTANT_FACTOR),
        (functools.partial(solvers.solve_amp, gain=0.7), DiagnosisCode.BACKPROJECTION_SCALED),
        (functools.partial(run_amp, last_step=4), DiagnosisCode.TERM_DROPPED),
        (solvers.MUTANTS["stale-variance"][0], DiagnosisCode.STALE_VARIANCE),
        (
            functools.partial(solvers.solve_amp, stale="coefficient"),
            DiagnosisCode.STALE_COEFFICIENT,
        ),
        (run_stale_variance_amp, DiagnosisCode.STALE_VARIANCE),
    ],
)
def test_check_solver_plain_mutant_fails_with_its_cause(solver, code):
    result = judge(solver)
    assert (result.verdict, result.diagnoses["onsager"].code) == ("fail", code), result


def test_check_solver_given_pseudo_data_is_not_requested():
    def solve(A, y, iterations):
        estimates = solvers.solve_amp(A, y, iterations)
        return estimates, estimates**3

    result = judge(solve, model="vamp", matrix="iid", n=200, iterations=3)
    assert result.results[1].verdict == "inconclusive"
    assert "pseudo_data" not in result.results[1].summary

"""The Bayes-optimal solvers, against state evolution and against the zoo's own."""

import numpy as np
import pytest

from ampverify.gate.settings import load_settings
from ampverify.models.problem import Trajectory
from ampverify.signals.prior import fit_prior
from ampverify.worker.keyword_injection import select_keyword_arguments
from zoo import denoisers, solvers
from zoo.problems import PROBLEMS


def compute_error(model, problem, estimate):
    history = np.array([estimate, estimate]).reshape(2, -1)
    return model.compute_errors(Trajectory(problem, history))[0]


@pytest.mark.parametrize("options", [{}, {"model": "vamp", "matrix": "iid"}])
def test_compute_bayes_estimate_reaches_state_evolution(options):
    model, errors = load_settings(options).model, []
    for rng in map(np.random.default_rng, range(9)):
        problem = model.sample_problem(1000, rng)
        errors.append(compute_error(model, problem, model.compute_bayes_estimate(problem, 25)))
    expected = solvers.predict_errors(25, 1e-3, denoisers.denoise_bayes)[-1] / 0.1
    assert np.mean(errors) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("name", [name for name in PROBLEMS if "bayes" in PROBLEMS[name].controls])
def test_compute_bayes_estimate_matches_zoo_solver(name):
    solve, options = PROBLEMS[name].get_entries(False)["bayes"]
    model, ratios = load_settings(options).model, []
    for rng in map(np.random.default_rng, range(3)):
        problem = model.sample_problem(600, rng)
        keywords = select_keyword_arguments(solve, 3, problem.get_injected_values())
        *_, actual = solve(problem.matrix.toarray(), problem.y, 25, **keywords)
        expected = model.compute_bayes_estimate(problem, 25)
        ratios.append(
            compute_error(model, problem, actual) / compute_error(model, problem, expected)
        )
    assert np.median(ratios) == pytest.approx(1, abs=0.1)


def test_fit_prior_signs_give_the_exact_denoiser():
    prior, v = fit_prior(np.tile([-1.0, 1.0], 50)), np.linspace(-2, 2, 9)[:, None]
    mean, variance = prior.denoise(v, 0.5)
    assert prior.is_exact
    assert np.hstack([mean, variance]) == pytest.approx(np.c_[np.tanh(2 * v), np.cosh(2 * v) ** -2])


def test_fit_prior_continuous_values_are_not_memorised():
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((600, 1)) * (np.arange(600)[:, None] < 60)
    v, prior = signal + 0.01 * rng.standard_normal((600, 1)), fit_prior(signal)
    assert not prior.is_exact
    assert prior.denoise(v, 1e-4)[0] == pytest.approx(
        denoisers.denoise_bayes(v, 0.01)[0], abs=0.002
    )

"""Solver studies: the gate, the reference, and the problem settings."""

from contextlib import closing

import numpy as np
import pytest

from ampverify import InputError, compute_state_evolution
from ampverify.amp import Mixture
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
from ampverify.studies import Study, run_studies
from ampverify.studies.subjects import create_subject
from ampverify.studies.user_code import UserCode
from examples.soft_threshold import solve
from zoo import models

SMALL = {"laws": ["skewed"], "sizes": [40, 80, 160], "rounds": 1}


def denoise(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - 1.5 * sigma, 0)


def sample_rows(n, count, **options):
    study = Study(**SMALL | options)
    with closing(UserCode(study)) as user_code:
        subject = create_subject(study, user_code)
        return subject.observable.sample(subject.laws[0], n, Stream(0), range(count))


def test_run_studies_solver_without_onsager_term_fails_gate():
    def solve_without_onsager(A, y, iterations):
        x = np.zeros(A.shape[1])
        for _ in range(iterations):
            r = y - A @ x
            yield (x := denoise(x + A.T @ r, np.std(r)))

    results = run_studies([Study(solver=solve_without_onsager, **SMALL)], runner=Runner(1)).results
    assert {result.id: result.verdict for result in results}["gate: onsager"] == "fail"


def test_solver_with_denoiser_is_centred_on_state_evolution():
    settings = {"ratio": 0.8, "noise_var": 0.05, "sparsity": 0.2, "sizes": [40, 80, 400]}
    rows = sample_rows(400, 60, solver=solve, denoiser=denoise, **settings)
    assert np.ptp(rows[:, 1]) == 0
    assert rows[:, 0].mean() == pytest.approx(rows[0, 1], rel=0.06)
    prior = Mixture((0.8, 0.2), (0, 0), (0, 1))
    expected = compute_state_evolution(denoise, prior, ratio=0.8, noise_var=0.05, iterations=2)
    assert rows[0, 1] == pytest.approx(expected.mse[-1], rel=0.01)


def test_constant_prediction_is_called_twice_for_each_size(tmp_path):
    log = tmp_path / "calls.txt"

    def predict(iterations, noise_var, snr):
        with log.open("a") as file:
            file.write("call\n")
        return [noise_var] * iterations

    assert np.all(sample_rows(40, 20, solver=solve, prediction=predict)[:, 1] == 1e-3)
    assert len(log.read_text().split()) == 2 * len(SMALL["sizes"])


@pytest.mark.parametrize(
    "predict",
    [lambda iterations, signal: [signal.max()], lambda iterations: [np.random.rand()]],  # noqa: NPY002
    ids=["signal", "random"],
)
def test_varying_prediction_is_called_for_each_replicate(predict):
    assert len(set(sample_rows(40, 5, solver=solve, prediction=predict)[:, 1])) == 5


def test_signal_sampler_sets_the_error():
    rows = sample_rows(
        40, 2, solver=lambda A, y, iterations: np.zeros((iterations, A.shape[1])), signal=constant
    )
    assert rows[:, 0] == pytest.approx(9)


def constant(n, rng):
    return np.full(n, 3.0)


def sample_problem(n, rng):
    A, signal = rng.standard_normal((n, n)) / n**0.5, 1.0 * (rng.random(n) < 0.3)
    return {"A": A, "y": A @ signal + 0.1 * rng.standard_normal(n), "signal": signal}


@pytest.mark.usefixtures("skip_gate")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"solver": solve, "problem": sample_problem}, ["variance, model's matrix"]),
        (
            {"solver": models.solve_complex_amp, "model": "complex"},
            ["bias, skewed", "variance, skewed"],
        ),
    ],
    ids=["problem", "complex"],
)
def test_run_studies_other_problems_give_the_rates_that_apply(options, expected):
    study = Study(statistics=["bias", "variance"], **SMALL | options | {"rounds": 2})
    results = run_studies([study], runner=Runner(1)).results
    assert [result.id for result in results] == expected
    assert results[-1].interval[0] < -1 < results[-1].interval[1] < 0


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"solver": solve, "ratio": -1}, "ratio=-1"),
        ({"solver": solve, "channel": "sign"}, "channel"),
        ({"denoiser": denoise, "model": "vamp"}, "only the linear model, not model='vamp'"),
        ({"denoiser": lambda v: v}, r"cannot be called as denoise\(v, sigma\)"),
        ({"denoiser": denoise, "signal": "image", "sizes": [60, 64, 256]}, "must all differ"),
    ],
)
def test_run_studies_invalid_setting_raises_before_sampling(options, pattern):
    with pytest.raises(InputError, match=pattern):
        run_studies([Study(**SMALL | options)], progress=lambda *_: 1 / 0)

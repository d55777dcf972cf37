"""The other models: state evolution against simulation, and verdicts on small problems."""

from functools import partial

import numpy as np
import pytest

import ampverify
from ampverify import amp
from ampverify.functions import Custom
from ampverify.models import MODELS
from zoo import denoisers, models, solvers

SMALL = {"n": 400, "iterations": 4, "jobs": 1}


def bayes(v, sigma):
    return denoisers.denoise_bayes(v, sigma)[0]


def test_vamp_follows_state_evolution():
    model, rng, runs = MODELS["vamp"](), np.random.default_rng(0), []
    for _ in range(8):
        problem = model.sample_problem(1500, rng)
        matrix, y, x = problem.matrix, problem.y, problem.signal
        runs.append(np.mean((models.solve_vamp(matrix.codes, y, 4, 1e-3) - x) ** 2, axis=1))
    spectrum = np.pad(np.linalg.eigvalsh(matrix.codes @ matrix.codes.T), (0, 750))
    long = model.sample_signal(400_000, rng)
    predicted = amp.vamp_state_evolution(long, bayes, 4, spectrum=spectrum, noise_var=1e-3)
    assert np.median(runs, axis=0) == pytest.approx(predicted, rel=0.2)
    assert predicted[0] > 10 * predicted[-1]


@pytest.mark.parametrize(
    ("channel", "output"),
    [("sign", models.compute_probit_score), ("logistic", models.compute_logistic_score)],
)
def test_gamp_follows_state_evolution(channel, output):
    model, rng, n = MODELS["gamp"](channel=channel), np.random.default_rng(0), 60_000
    signal = model.sample_signal(n, rng)
    scale = model.create_channel(signal).noise_scale

    def measure(z, rng):
        return np.sign(z + (rng.normal if channel == "sign" else rng.logistic)(0, scale, z.size))

    matrix = ampverify.rectangular("gaussian", n // 2, n, rng=rng)
    estimates = models.solve_gamp(matrix, measure(matrix @ signal, rng), 4, scale, output)
    predicted = amp.gamp_state_evolution(
        signal, bayes, 4, ratio=0.5, channel=measure, score=lambda *a: output(*a, scale)[0]
    )
    assert np.mean((estimates - signal) ** 2, axis=1) == pytest.approx(predicted, rel=0.08)


@pytest.mark.parametrize("ratio", [None, 0.5])
def test_rank_one_amp_follows_state_evolution(ratio):
    rng, n, snr = np.random.default_rng(0), 200_000, 1.9
    v, u = rng.choice([-1.0, 1.0], n), rng.choice([-1.0, 1.0], n // 2)
    start = 0.1 * v + 0.1**0.5 * rng.standard_normal(n)
    if ratio:
        from scipy.sparse.linalg import aslinearoperator as operator

        spike = operator(u[:, None] * snr / n) @ operator(v[None])
        noise = ampverify.rectangular("gaussian", n // 2, n, rng=rng) * 0.5**0.5
        estimates = models.solve_rank_one(spike + noise, start, 4, snr)[1]
    else:
        estimates = models.solve_spiked(
            ampverify.spiked("gaussian", v, snr, rng=rng), start, 5, snr
        )[1:]
    predicted = amp.spiked_state_evolution(
        v, lambda x: np.tanh(snr * x), np.tanh(start), 4, snr=snr, ratio=ratio
    )
    assert np.array(estimates) @ v / n == pytest.approx(predicted, rel=0.04)


def test_complex_amp_follows_the_state_evolution_of_pairs():
    model, rng = MODELS["complex"](), np.random.default_rng(0)

    def at_level(sigma):
        def denoise(v):
            z = v.view(complex)
            return (z * np.maximum(1 - 1.3 * 2**0.5 * sigma / np.abs(z), 0)).view(float)

        return Custom(denoise, lambda _: 0.0)

    runs = []
    for _ in range(6):
        problem = model.sample_problem(3000, rng)
        matrix, y, x = problem.matrix, problem.y, problem.signal
        estimates = np.array(list(models.solve_complex_amp(matrix.codes, y, 4)))
        runs.append(np.mean((estimates - x).view(float) ** 2, axis=1))
    long = model.sample_signal(100_000, rng).view(float)
    predicted = amp.linear_state_evolution(long, at_level, 4, ratio=0.5, noise_var=5e-4, chains=1)
    assert np.mean(runs, axis=0) == pytest.approx(predicted.mse, rel=0.1)


@pytest.mark.parametrize(
    ("study", "name"),
    [
        *(
            ("vamp", name)
            for name in ("bayes", "linear half-step", "oamp", "block, with pseudo-data")
        ),
        *(("gamp", name) for name in ("probit", "windowed, with pseudo-data")),
        *(("spiked", name) for name in models.get_entries("spiked", False)),
        ("complex", "soft"),
        ("matrices", "wiener"),
    ],
)
def test_check_solver_correct_solver_passes(study, name):
    solver, options = models.get_entries(study, False)[name]
    result = ampverify.check_solver(solver, **SMALL | options)
    assert result.verdict == "pass", result


@pytest.mark.parametrize(
    ("study", "name", "expected_text"),
    [
        ("vamp", "denoiser -10%", "extrinsic step after the denoiser too small"),
        ("vamp", "linear step -10%", "relative weight of the linear step 1.1"),
        ("vamp", "no extrinsic step", "too small or missing"),
        ("gamp", "Onsager -10%", "0.900 times"),
        ("gamp", "output slope +10%", "1.100 times"),
        ("spiked", "left -10%", "0.900 times"),
        ("spiked", "+10%, spectral", "times the right one"),
        ("complex", "missing", "missing"),
        ("matrices", "singular values, missing", "missing"),
    ],
)
def test_check_solver_mutant_fails_with_its_cause(study, name, expected_text):
    solver, options = models.get_entries(study, True)[name]
    result = ampverify.check_solver(solver, **SMALL | options | {"budget": 0.01})
    assert (result.verdict, expected_text in repr(result)) == ("fail", True), result


def test_check_solver_gaussian_channel_passes_per_coordinate_variances():
    assert ampverify.check_solver(solvers.solve_with_coordinate_variances, model="gamp", **SMALL)


def test_check_solver_non_separable_denoiser_needs_no_pseudo_data():
    solver = partial(models.solve_vamp, denoise=denoisers.threshold_blocks)
    assert ampverify.check_solver(solver, model="vamp", **SMALL)


@pytest.mark.parametrize(
    ("solver", "model", "advice"),
    [
        (solvers.solve_amp, "vamp", "linear"),
        (models.solve_gamp, "vamp", "gamp --channel sign"),
    ],
)
def test_check_solver_wrong_model_suggests_another(solver, model, advice):
    result = ampverify.check_solver(solver, model=model, **SMALL | {"n": 200, "iterations": 3})
    assert (bool(result), f"--model {advice}" in repr(result)) == (False, True), result


def test_check_solver_crash_under_wrong_model_suggests_another():
    with pytest.raises(ampverify.TargetError, match="--model spiked"):
        ampverify.check_solver(models.solve_spiked, **SMALL)


def test_check_solver_signal_file_reaches_solver(tmp_path):
    np.save(path := tmp_path / "wide.npy", np.add.outer(np.arange(30) / 30, np.arange(120) // 40))

    def solve(A, y, iterations, shape, noise_var):
        assert (shape[1] > 2 * shape[0], round(len(A) / A.shape[1], 1), noise_var > 0) == (
            True,
            0.8,
            True,
        )
        return models.solve_d_amp(A, y, iterations, shape, models.apply_box_filter).reshape(
            -1, *shape
        )

    assert ampverify.check_solver(solve, signal=str(path), ratio=0.8, noise_var=0.01, **SMALL)


def test_check_solver_setting_of_another_model_raises():
    with pytest.raises(ampverify.InputError, match="channel is for model=vamp or gamp"):
        ampverify.check_solver(solvers.solve_amp, channel="sign")

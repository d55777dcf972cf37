import numpy as np
import pytest

import ampverify
from ampverify import amp
from ampverify.functions import (
    Clip,
    Custom,
    Line,
    Local,
    Mixed,
    Polynomial,
    Relu,
    Separable,
    SoftThreshold,
    Tanh,
)
from ampverify.tensors import PeriodicVector

MEMORY = [
    Mixed(Separable(Tanh(2.0)), shift=PeriodicVector((0.5, -1.0))),
    Mixed(Separable(Relu()), (1.0, -0.7), offset=PeriodicVector((0.3, 0.0, 1.0))),
    Mixed(Separable(Clip(0.8)), (0.6, 0.5, 0.4), shift=0.2),
]


def hide_separability(function):
    """The same function, in a form that quadrature cannot look into."""
    scalar = function.map.scalar
    hidden = Custom(scalar, lambda x: scalar.derivative(x).sum())
    return Mixed(hidden, function.weights, function.shift, function.offset)


def build_threshold(sigma):
    return SoftThreshold(1.4 * sigma)


def test_linear_state_evolution_soft_threshold_matches_reference_values():
    evolution = amp.linear_state_evolution(
        amp.Mixture(), build_threshold, 6, ratio=0.5, noise_var=0.0025
    )
    reference = [0.04132927, 0.02109141, 0.01221881, 0.007800167, 0.005429157, 0.004097035]
    assert evolution.mse == pytest.approx(reference, rel=1e-6)
    assert not evolution.mse_error.any()


def test_quadrature_relu_matches_arc_cosine_kernel():
    evolution = amp.symmetric_state_evolution(np.ones(4), [Relu()] * 12)
    sigma = evolution.covariance
    scale = np.sqrt(np.outer(sigma.diagonal(), sigma.diagonal()))[:-1, :-1]
    angle = np.arccos(np.clip(sigma[:-1, :-1] / scale, -1, 1))
    kernel = scale * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi)
    np.testing.assert_allclose(sigma[1:, 1:], kernel, rtol=1e-7)
    np.testing.assert_allclose(evolution.onsager, np.eye(13, k=-1) / 2, atol=1e-12)


def test_quadrature_polynomial_returns_gaussian_moments():
    evolution = amp.symmetric_state_evolution(np.ones(4), [Polynomial((0, 0, 0, 1.0))] * 2)
    assert evolution.covariance.diagonal() == pytest.approx([1, 15, 15 * 15**3])
    assert evolution.onsager.diagonal(-1) == pytest.approx([3, 45])


def test_state_evolution_monte_carlo_matches_quadrature_within_standard_errors():
    start = PeriodicVector((1.0, -2.0)).build(600)
    exact = amp.symmetric_state_evolution(start, MEMORY)
    sampled = amp.symmetric_state_evolution(
        start, [*map(hide_separability, MEMORY)], chains=32, paths=50
    )
    assert 0 < sampled.covariance_error.max() < 0.005
    assert (
        abs(sampled.covariance - exact.covariance) <= 5 * sampled.covariance_error + 1e-12
    ).all()
    assert (abs(sampled.onsager - exact.onsager) <= 5 * sampled.onsager_error + 1e-12).all()


@pytest.mark.parametrize("uses_sample_divergence", [True, False])
def test_symmetric_amp_large_n_matches_state_evolution(uses_sample_divergence):
    n = 300_000
    start = PeriodicVector((1.0, -2.0)).build(n)
    evolution = amp.symmetric_state_evolution(start, MEMORY)
    onsager = None if uses_sample_divergence else evolution.onsager
    run = amp.symmetric_amp(ampverify.wigner("gaussian", n, rng=0), start, MEMORY, onsager=onsager)
    scale = np.sqrt(np.outer(*[evolution.covariance.diagonal()] * 2))
    assert (abs(run.outputs @ run.outputs.T / n - evolution.covariance) < 0.02 * scale).all()
    np.testing.assert_allclose(run.onsager, evolution.onsager, atol=0.01)


@pytest.mark.parametrize("sampled", [False, True])
def test_asymmetric_amp_unequal_dimensions_matches_state_evolution(sampled):
    m, n = 120_000, 300_000
    left, right, start = MEMORY, MEMORY[:2], np.ones(n)
    seen = [*map(hide_separability, right)] if sampled else right
    evolutions = amp.asymmetric_state_evolution(m, start, left, seen, chains=2)
    runs = amp.asymmetric_amp(ampverify.rectangular("gaussian", m, n, rng=0), start, left, right)
    for run, evolution in zip(runs, evolutions, strict=True):
        gram = run.outputs @ run.outputs.T / run.outputs.shape[1]
        scale = np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
        assert (abs(gram - evolution.covariance) < 0.03 * scale).all()
        np.testing.assert_allclose(run.onsager, evolution.onsager, atol=0.02)
    as_printed = start @ start / n
    assert np.mean(runs[0].outputs[0] ** 2) > 2 * as_printed


def test_linear_amp_change_of_variables_equals_asymmetric_amp():
    rng = np.random.default_rng(0)
    matrix = ampverify.rectangular("rademacher", 60, 80, rng=rng)
    signal, noise, eta = rng.standard_normal(80), rng.standard_normal(60), Local(Line(), Tanh())
    estimates = amp.linear_amp(matrix, matrix @ signal + noise, eta, 4)
    residual = Mixed(Separable(Polynomial()), shift=noise)
    error = Mixed(Local(Line(), Tanh(-1.0)), shift=signal, offset=signal)
    forward, _ = amp.asymmetric_amp(matrix, signal, [residual] * 5, [error] * 4)
    np.testing.assert_allclose(signal - forward.inputs[1:], estimates, atol=1e-9)


def test_linear_amp_fixed_signal_matches_state_evolution():
    rng, n = np.random.default_rng(0), 400_000
    signal, matrix = (
        amp.Mixture().sample(n, rng),
        ampverify.rectangular("gaussian", n // 2, n, rng=1),
    )
    y = matrix @ signal + 0.05 * rng.standard_normal(n // 2)
    evolution = amp.linear_state_evolution(signal, build_threshold, 4, ratio=0.5, noise_var=0.0025)
    mse = np.mean((amp.linear_amp(matrix, y, build_threshold, 4) - signal) ** 2, axis=1)
    assert mse == pytest.approx(evolution.mse, rel=0.05)


@pytest.mark.parametrize(
    ("start", "function", "expected_message"),
    [
        (1.0, lambda x: x[:-1], r"returned shape \(7,\)"),
        (1.0, lambda x: np.where(x > 0, np.nan, x), "returned nan"),
        (1.0, "tanh", "function='tanh'"),
        (np.ones(5), np.tanh, r"start has shape=\(5,\)"),
        (np.full(8, np.inf), np.tanh, "start holds inf"),
    ],
)
def test_amp_invalid_input_raises_input_error(start, function, expected_message):
    with pytest.raises(ampverify.InputError, match=expected_message):
        amp.symmetric_amp(ampverify.wigner("uniform", 8, rng=0), start, [function])

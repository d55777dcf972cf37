"""Each misprint of the non-separable paper that changes a number, against what AMP really does."""

import numpy as np
import pytest

import ampverify
from ampverify import amp
from ampverify import functions as fn
from ampverify.amp.embedding import run_embedded_amp
from ampverify.amp.linear import iterate_linear_amp
from ampverify.claims.non_separable.correlated_design import Design
from ampverify.claims.non_separable.non_universality import NonUniversalCase
from ampverify.stats.moments import compute_excess_kurtosis
from ampverify.stats.streams import Stream
from ampverify.tensors import Rotated
from ampverify.tensors.transforms import reflect

TANH = fn.as_function(fn.Tanh())


def test_definition_3_1_divides_by_m():
    m, n = 20_000, 80_000
    z = ampverify.rectangular("gaussian", m, n, rng=0) @ np.ones(n)
    omega = amp.asymmetric_state_evolution(m, np.ones(n), [TANH], [])[0].covariance[0, 0]
    assert np.mean(z**2) == pytest.approx(omega, rel=0.05)
    assert omega == 4  # as printed, 1


def test_f_19_has_the_inverse_factor():
    rng = np.random.default_rng(0)
    matrix, parts = rng.standard_normal((10, 30)) / 10**0.5, (np.ones(30), [TANH] * 2, [TANH])
    direct, embedded = amp.asymmetric_amp(matrix, *parts), run_embedded_amp(matrix, *parts, rng)
    printed = embedded[0].onsager * 10 / 40
    np.testing.assert_allclose(embedded[0].onsager, direct[0].onsager, atol=1e-12)
    assert direct[0].onsager[1, 0] == pytest.approx(4 * printed[1, 0])
    assert printed[1, 0] > 0.1


def test_example_3_4_takes_the_divergence_at_the_earlier_residual():
    n, rng, eta = 100_000, np.random.default_rng(0), fn.SoftThreshold(0.6)
    signal, matrix = (
        amp.Mixture().sample(n, rng),
        ampverify.rectangular("gaussian", n // 2, n, rng=1),
    )
    y = matrix @ signal
    predicted = amp.linear_state_evolution(signal, eta, 2, ratio=0.5, noise_var=0, chains=1)
    first, second = amp.linear_amp(matrix, y, eta, 2)
    b = 0.0
    for _ in range(6):  # as printed, b and r_t define each other
        b = 2 * eta.derivative(matrix.T @ (y - matrix @ first + b * y)).mean()
    printed = amp.linear_amp(matrix, y, eta, 2, onsager=b)[1]
    assert np.mean((second - signal) ** 2) == pytest.approx(predicted.mse[1], rel=0.03)
    assert np.mean((printed - signal) ** 2) > 1.2 * predicted.mse[1]


def test_example_3_6_takes_the_divergence_at_the_whitened_input():
    def ratio(case):
        evolution = case.compute_evolution(400, 150, np.random.default_rng(0))
        errors = case.sample_errors(400, evolution, 1, Stream(0).create_batch(range(150))).errors
        return 1 + np.median(errors, axis=0)

    colouring = Rotated((2.5, 1.5))  # the further K is from orthogonal, the more it matters
    assert ratio(Design("gaussian", colouring)) == pytest.approx(1, abs=0.06)
    assert ratio(Design("gaussian", colouring, "unwhitened coefficient"))[1] > 1.1


def test_example_1_1_rademacher_residual_has_small_effect():
    def kurtosis(law, seed):
        matrix, rng = ampverify.rectangular(law, 2000, 2000, rng=seed), np.random.default_rng(0)
        eta = fn.Custom(lambda v: reflect(np.tanh(v)), lambda v: fn.Tanh().derivative(v).sum())
        steps = iterate_linear_amp(matrix, matrix @ np.ones(2000), eta, rng)
        return compute_excess_kurtosis([next(steps), next(steps)][1])

    signs, sparse = (
        np.mean([kurtosis(law, k) for k in range(40)]) for law in ("rademacher", "sparse")
    )
    in_the_image = NonUniversalCase("rademacher", fn.Tanh()).compute_limit()
    assert abs(signs) < abs(in_the_image) / 3
    assert sparse > 0.1

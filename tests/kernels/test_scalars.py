import numpy as np
from numpy.polynomial import Polynomial

from ampverify.kernels import scalars


def test_evaluate_tanh_at_every_magnitude_matches_numpy():
    magnitudes = np.concatenate([np.geomspace(1e-300, 1e300, 2001), np.linspace(0, 25, 20_001)])
    x = np.array([magnitudes, -magnitudes])
    values, derivatives = scalars.evaluate_tanh(x, np.array([1.0, 0.5]))
    expected = np.tanh([[1.0], [0.5]] * x)
    np.testing.assert_allclose(values, expected, rtol=1e-15, atol=0)
    np.testing.assert_allclose(derivatives, [[1.0], [0.5]] * (1 - expected**2), atol=1e-15)


def test_evaluate_tanh_with_non_finite_values_matches_numpy():
    x = np.resize([np.nan, np.inf, -np.inf], (1, 39))
    np.testing.assert_array_equal(scalars.evaluate_tanh(x, np.ones(1))[0], np.tanh(x))


def test_evaluate_polynomial_matches_numpy():
    x, polynomial = np.linspace(-3, 3, 74).reshape(2, -1), Polynomial([1.0, -2.0, 0.0, 0.5])
    values, derivatives = scalars.evaluate_polynomial(x, polynomial.coef)
    np.testing.assert_allclose(values, polynomial(x), atol=1e-13)
    np.testing.assert_allclose(derivatives, polynomial.deriv()(x), atol=1e-13)


def test_evaluate_tanh_with_divergence_for_each_gain_sums_the_derivatives():
    x, gains = np.random.default_rng(0).standard_normal((2, 37)), np.array([0.5, -2.0])
    values, divergences = scalars.evaluate_tanh_with_divergence(x, gains)
    expected = np.tanh(gains[:, None] * x)
    np.testing.assert_allclose(values, expected, rtol=1e-14)
    np.testing.assert_allclose(divergences, gains * (1 - expected**2).sum(axis=1), rtol=1e-14)

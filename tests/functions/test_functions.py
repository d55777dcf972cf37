import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given

import ampverify
from ampverify import functions as fn
from ampverify import strategies
from ampverify.exact.dense import build_dense_matrix, build_dense_tensor
from ampverify.tensors import Alternating, Banded
from tests.oracles import estimate_jacobian_traces

RNG = np.random.default_rng(0)
HISTORY = RNG.standard_normal((3, 12))


@given(
    strategies.lipschitz_functions()
    | strategies.tensor_polynomials()
    | strategies.spectral_maps(polynomial=True).map(fn.Mixed)
)
def test_divergence_any_function_matches_finite_differences(function):
    expected = estimate_jacobian_traces(function, HISTORY)
    np.testing.assert_allclose(function.divergence(HISTORY, RNG), expected, atol=1e-5)


@given(strategies.tensor_polynomials())
def test_tensor_polynomial_any_terms_matches_dense_tensors(polynomial):
    expected = fn.TensorPolynomial((), polynomial.constant)(HISTORY)
    for term in polynomial.terms:
        tensor = build_dense_tensor(term.tensor, 12, len(term.lags) + 1)
        for lag in term.lags:
            tensor = np.tensordot(HISTORY[-1 - lag], tensor, 1)
        expected += term.coefficient * tensor
    np.testing.assert_allclose(polynomial(HISTORY), expected, atol=1e-10)


def test_spectral_odd_polynomial_equals_alternating_tensor_polynomial():
    spectral = fn.Spectral(fn.Polynomial((0, 2, 0, -1, 0, 0.5)))
    terms = (fn.Term(Alternating(), (0,) * d, c) for d, c in ((1, 2), (3, -1), (5, 0.5)))
    np.testing.assert_allclose(spectral(HISTORY[-1]), fn.TensorPolynomial(tuple(terms))(HISTORY))


@pytest.mark.parametrize("matrix", [np.eye(3, 4), np.zeros((3, 4)), np.ones((4, 3))])
def test_spectral_repeated_singular_values_returns_correct_divergence(matrix):
    function = fn.Mixed(fn.Spectral(fn.Tanh(), rows=len(matrix)))
    history = matrix.ravel(order="F")[None]
    assert function.divergence(history, RNG) == pytest.approx(
        estimate_jacobian_traces(function, history)
    )


@pytest.mark.parametrize(("pool", "scipy_filter"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_local_square_window_matches_scipy(pool, scipy_filter):
    image = RNG.standard_normal((5, 7))
    expected = scipy.ndimage.generic_filter(
        image, scipy_filter, size=3, mode="constant", cval=np.nan
    )
    smoothed = fn.Local(fn.Square(rows=5), pool=pool)(image.ravel(order="F"))
    np.testing.assert_allclose(smoothed, expected.ravel(order="F"))


def test_local_repeated_edge_counts_neighbour_once():
    smoother = fn.Local(fn.Graph(((0, 1), (1, 0), (1, 2))))
    np.testing.assert_allclose(smoother(np.array([0.0, 3, 9, 5])), [1.5, 4, 6, 5])


def test_anisotropic_any_input_matches_dense_formula():
    outer, inner = Banded((1.0, -2.0)), Banded((0.5, 0.3, 0.1), shift=-1)
    expected = build_dense_matrix(outer, 12) @ np.tanh(build_dense_matrix(inner, 12).T @ HISTORY[0])
    np.testing.assert_allclose(fn.Anisotropic(outer, fn.Tanh(), inner)(HISTORY[0]), expected)


def test_custom_estimated_divergence_matches_analytic_value():
    smoother, x = fn.Local(fn.Line(), fn.Tanh()), RNG.standard_normal(100_000)
    estimate = fn.Custom(smoother).divergence(x, RNG)
    assert estimate == pytest.approx(smoother.divergence(x, RNG), rel=0.02)


def test_custom_in_place_function_leaves_history_unchanged():
    history = HISTORY.copy()
    fn.as_function(lambda x: np.tanh(x, out=x))(history)
    assert np.array_equal(history, HISTORY)


@pytest.mark.parametrize(
    ("make", "expected_message"),
    [
        (lambda: fn.Spectral(fn.Polynomial((1.0,))), "0 at 0"),
        (lambda: fn.Local(fn.Line(), pool="max"), "pool='max'"),
        (lambda: fn.Local(fn.Square(rows=5)), "rows=5"),
        (lambda: fn.Local(fn.Line(-1)), "radius=-1"),
        (lambda: fn.Local(fn.Graph(((0, 12),))), "vertex=12"),
    ],
)
def test_map_invalid_input_raises_input_error(make, expected_message):
    with pytest.raises(ampverify.InputError, match=expected_message):
        make()(HISTORY[0])

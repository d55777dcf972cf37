import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.non_separable.network_cases import SQUARE
from ampverify.ensembles import Wigner
from ampverify.exact import network_moments
from ampverify.exact.dense import enumerate_matrices
from ampverify.exact.networks import list_cumulant_terms
from ampverify.tensors import GaussianVector, Network


@settings(max_examples=30)
@given(strategies.networks(max_matrices=2), st.booleans())
def test_network_moments_generated_network_matches_enumeration(network, diagonal):
    n, order = 4 - diagonal, 4 // network.matrix_count
    matrices, probabilities = enumerate_matrices("skewed", n, diagonal)
    values = np.array([network.value(matrix) for matrix in matrices])
    centred = values - probabilities @ values
    actual = network_moments(network, Wigner("skewed", float(diagonal)), n, order)
    assert actual.mean == pytest.approx(probabilities @ values, abs=1e-8)
    assert actual.variance == pytest.approx(probabilities @ centred**2, abs=1e-8)
    assert order == 2 or actual.fourth == pytest.approx(probabilities @ centred**4, abs=1e-7)


def test_network_moments_eight_factors_matches_enumeration():
    matrices, probabilities = enumerate_matrices("skewed", 3, True)
    values = np.sum(matrices.sum(axis=1) ** 2, axis=1)
    expected = probabilities @ (values - probabilities @ values) ** 4
    assert network_moments(SQUARE, Wigner("skewed"), 3).fourth == pytest.approx(expected)


def test_list_cumulant_terms_gaussian_vectors_are_averaged():
    quadratic_form = Network((GaussianVector(),) * 2, ((0, 1, 1),))
    n = 7  # Var(g' W g) is 2 |g|^4 / n under GOE
    terms = list_cumulant_terms(quadratic_form, Wigner("gaussian"), n, 2)
    assert sum(terms) == pytest.approx(2 * (n + 2))

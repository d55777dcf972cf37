"""The sampled iteration is the one that the exact moments describe."""

import numpy as np
import pytest

import ampverify
from ampverify.amp import entrywise_amp
from ampverify.ensembles import LAWS, ThreePoint
from tests.oracles import run_dense_amp


@pytest.mark.parametrize("law", [*LAWS, ThreePoint(0.01), "t(5)", ("skewed", "uniform")])
@pytest.mark.parametrize("n", [3, 45, 1500])
def test_entrywise_amp_any_law_matches_dense_iteration(law, n):
    matrix = ampverify.wigner(law, n, rng=n, diagonal=n % 2)
    polynomials, start = [[0, 1], [1, 0, 0.5], [0, 1, 0, -0.1]], np.cos(np.arange(n))
    expected = np.concatenate(run_dense_amp(matrix.toarray()[None], polynomials, start))
    np.testing.assert_allclose(entrywise_amp(matrix, polynomials, start), expected, 1e-7, 1e-7)

import numpy as np
import pytest

from ampverify.kernels.gram_matrix import compute_gram_matrices


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (8, 8), (9, 9), (40, 40), (5, 21), (21, 12)])
def test_compute_gram_matrices_at_any_size_matches_numpy_and_is_symmetric(shape):
    matrices = np.random.default_rng(0).standard_normal((3, *shape))
    actual = compute_gram_matrices(matrices)
    np.testing.assert_allclose(actual, matrices.mT @ matrices, rtol=0, atol=1e-13)
    np.testing.assert_array_equal(actual, actual.mT)


def test_compute_gram_matrices_with_a_nan_leaves_other_replicates_finite():
    matrices = np.ones((2, 11, 11))
    matrices[0] = np.nan
    np.testing.assert_array_equal(compute_gram_matrices(matrices)[1], 11)

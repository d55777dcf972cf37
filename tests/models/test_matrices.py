"""What every registered family of matrices must satisfy."""

import numpy as np
import pytest

from ampverify.models.matrices import MATRIX_FAMILIES


def sample_matrix(name, dtype, shape):
    family = MATRIX_FAMILIES[name](dtype, condition=5)
    return family, family.sample(*shape, np.random.default_rng(0), None)


@pytest.mark.parametrize("shape", [(100, 200), (200, 200), (300, 120)])
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", MATRIX_FAMILIES)
def test_sample_products_and_variances_agree_with_entries(name, dtype, shape):
    family, matrix = sample_matrix(name, dtype, shape)
    entries, ensemble = matrix.toarray(), family.describe_ensemble(*shape)
    x, r = entries[:2], entries.T[:2]
    assert entries.dtype == dtype
    assert matrix.multiply(x) == pytest.approx(x @ entries.T, abs=1e-5)
    assert matrix.multiply(r, adjoint=True) == pytest.approx(r @ entries.conj(), abs=1e-5)
    squares = np.abs(entries) ** 2
    assert squares.sum() == pytest.approx(shape[1], rel=0.01)
    if ensemble.row_blocks is not None:
        expected = ensemble.variances[ensemble.row_blocks][:, ensemble.column_blocks]
        assert squares == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shape", [(100, 200), (200, 200), (300, 120)])
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("name", "condition"), [("ill-conditioned", 5), ("dct", 1)])
def test_sample_singular_values_are_geometric(name, condition, dtype, shape):
    values = np.linalg.svd(sample_matrix(name, dtype, shape)[1].toarray(), compute_uv=False)
    assert values / values[-1] == pytest.approx(np.geomspace(condition, 1, min(shape)))

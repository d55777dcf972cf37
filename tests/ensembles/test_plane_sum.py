"""Packed products match the dense product in every row, for any range of magnitudes in x."""

import pickle

import numpy as np
import pytest

import ampverify
from ampverify.ensembles import LAWS, ThreePoint, storage

N = 70
PACKED_LAWS = [*LAWS, ThreePoint(0.01), "binom(2, 0.5)", ("sparse", "uniform16")]
BASE_VECTOR = np.random.default_rng(0).standard_normal(N)


@pytest.fixture(autouse=True, params=["float64", "fixed point", "threaded"])
def select_product_kernels(request, monkeypatch):
    if request.param != "float64":
        monkeypatch.setattr(storage, "_MAX_FLOAT_BIT_ENTRIES", 0)
    if request.param == "threaded":
        monkeypatch.setattr(storage, "_MIN_BIT_CHUNK", N**2 // 4)
        monkeypatch.setattr(storage, "_MIN_PANEL_CHUNK", N**2 // 4)


def replace_entries(*values):
    x = BASE_VECTOR.copy()
    x[3 : 3 + len(values)] = values
    return x


FINITE_VECTORS = [
    *(replace_entries(outlier) for outlier in (1e4, 1e7, 1e12, -1e30, 1e300)),
    replace_entries(1e40, -1e25, 1e12, 3e11),
    BASE_VECTOR * np.geomspace(1e-150, 1e150, N),
    BASE_VECTOR * 1e-303,
    np.abs(BASE_VECTOR) * 5e306,  # the sum of x overflows, and the product does not
]


def assert_rows_accurate(actual, dense, x):
    """Each row's error is small relative to the terms that this row sums."""
    assert (np.abs(actual - dense @ x) <= 1e-8 * (np.abs(dense) @ np.abs(x))).all()


def sample_matrices(law):
    yield ampverify.wigner(law, N, rng=0, diagonal=0)
    if law != "gaussian":  # which is sampled lazily
        yield ampverify.rectangular(law, 45, N, rng=0)
        yield ampverify.rectangular(law, N, 45, rng=0).T


@pytest.mark.parametrize("law", PACKED_LAWS, ids=str)
def test_multiply_with_wide_dynamic_range_is_accurate_in_every_row(law):
    for matrix in sample_matrices(law):
        for x in FINITE_VECTORS:
            assert_rows_accurate(matrix @ x, matrix.toarray(), x)


@pytest.mark.parametrize("law", [*LAWS, ThreePoint(0.01)], ids=str)
def test_with_squares_with_wide_dynamic_range_is_accurate_in_every_row(law):
    matrix = ampverify.wigner(law, N, rng=0, diagonal=0)
    dense = matrix.toarray()
    for x in FINITE_VECTORS:
        [product], [squares_product] = matrix.multiply_with_squares(x[None], x[None])
        assert_rows_accurate(product, dense, x)
        assert_rows_accurate(squares_product, dense**2, x)


@pytest.mark.parametrize("law", PACKED_LAWS, ids=str)
@pytest.mark.parametrize(
    "values", [[np.nan], [np.inf], [np.inf, -np.inf], [np.inf, np.nan]], ids=str
)
@np.errstate(invalid="ignore")
def test_multiply_with_non_finite_entries_matches_dense_product(law, values):
    x = replace_entries(*values)
    for matrix in sample_matrices(law):
        np.testing.assert_array_equal(matrix @ x, (matrix.toarray() * x).sum(axis=1))


@pytest.mark.parametrize("law", ["rademacher", "sparse", "uniform", "uniform16"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 33), (32, 64), (50, 100), (63, 9)], ids=str)
def test_multiply_with_outliers_in_several_blocks_is_accurate_in_every_replicate(law, shape):
    batch = ampverify.rectangular(law, *shape, rng=0, batch=40)
    for matrices in (batch, batch.T):
        xs = np.random.default_rng(1).standard_normal((40, matrices.shape[-1]))
        xs[[17, 18, 39], 0] = 1e30, 1e300, -1e20
        for actual, dense, x in zip(matrices.matvec(xs), matrices.toarray(), xs, strict=True):
            assert_rows_accurate(actual, dense, x)


def test_pickle_after_a_product_does_not_copy_the_planes():
    matrix = ampverify.wigner("uniform", N, rng=0)
    byte_count, expected = len(pickle.dumps(matrix)), matrix @ BASE_VECTOR
    assert len(pickle.dumps(matrix)) == pytest.approx(byte_count, rel=0.01)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(matrix)) @ BASE_VECTOR, expected)

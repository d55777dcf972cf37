import pickle

import numpy as np
import pytest
import scipy.stats
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import threadpool_limits

import ampverify
from ampverify.ensembles import LAWS, ThreePoint, TwoPoint

TESTED_LAWS = [*LAWS, "t(9)", ThreePoint(0.01), ("gaussian", "skewed", "uniform16")]


def assert_close(actual, expected):
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=1e-10 * np.abs(expected).max() + 1e-12
    )


@pytest.mark.parametrize("law", TESTED_LAWS, ids=str)
@pytest.mark.parametrize("n", [1, 2, 7, 8, 33, 100, 1061])
def test_wigner_product_matches_dense_array(law, n):
    matrix = ampverify.wigner(law, n, rng=n)
    x = np.random.default_rng(0).standard_normal(n) + 0.3
    y = matrix @ x
    dense = matrix.toarray()
    assert isinstance(matrix, LinearOperator)
    assert np.array_equal(dense, dense.T)
    assert_close(y, dense @ x)


@pytest.mark.parametrize("law", TESTED_LAWS, ids=str)
@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 9), (40, 3), (67, 130), (1100, 1061)])
def test_rectangular_product_matches_dense_array(law, m, n):
    matrix = ampverify.rectangular(law, m, n, rng=1)
    rng = np.random.default_rng(0)
    x, r = rng.standard_normal(n), rng.standard_normal(m)
    forward, backward = matrix @ x, matrix.T @ r
    dense = matrix.toarray()
    assert_close(forward, dense @ x)
    assert_close(backward, dense.T @ r)
    assert_close(matrix.rmatvec(r), backward)
    assert_close(r @ matrix, backward)
    assert_close(matrix.T.toarray(), dense.T)


@pytest.mark.parametrize("law", ["rademacher", "uniform16", "laplace"])
def test_product_with_any_thread_count_is_bit_identical(law):
    x = np.random.default_rng(0).standard_normal(4101)
    results = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            square = ampverify.wigner(law, x.size, rng=3)
            wide = ampverify.rectangular(law, 4099, x.size, rng=3)
            results.append(np.concatenate([square @ x, wide.T @ (wide @ x)]))
    assert np.array_equal(*results)
    dense = wide.toarray()
    assert_close(results[0], np.concatenate([square.toarray() @ x, dense.T @ (dense @ x)]))


@pytest.mark.parametrize("law", ["gaussian", "rademacher", "uniform"])
def test_wigner_with_scipy_inputs_and_eigsh_matches_dense_array(law):
    matrix = ampverify.wigner(law, 20, rng=0)
    block = np.random.default_rng(0).standard_normal((20, 3))
    inputs = [block, block[:, :1], block[:, 0], block[:, 0] + 1j * block[:, 1], np.arange(20)]
    outputs = [matrix @ x for x in inputs]
    top_eigenvalue = eigsh(matrix, k=1, which="LA")[0]
    for x, y in zip(inputs, outputs, strict=True):
        assert_close(y, np.asarray(matrix) @ x)
    assert_close(top_eigenvalue, np.linalg.eigvalsh(matrix.toarray())[-1:])
    assert_close(pickle.loads(pickle.dumps(matrix)) @ block, outputs[0])


@pytest.mark.parametrize("law", ["gaussian", "rademacher", "uniform"])
def test_product_with_nan_propagates_it_and_leaves_matrix_unchanged(law):
    matrix, x = ampverify.wigner(law, 12, rng=0), np.linspace(-1, 2, 12)
    assert np.isnan(matrix @ np.where(x > 1, np.nan, x)).all()
    assert not (matrix @ np.zeros(12)).any()
    tiny, huge = matrix @ (1e-200 * x), matrix @ (1e200 * x)
    assert np.isnan(matrix @ np.where(x > 1, np.nan, x)).all()
    assert_close(tiny * 1e200, matrix.toarray() @ x)
    assert_close(huge / 1e200, matrix.toarray() @ x)


def test_wigner_with_law_list_selects_law_by_index_sum():
    dense = ampverify.wigner(["rademacher", "skewed"], 9, rng=0).toarray() * 3
    odd = np.add.outer(np.arange(9), np.arange(9)) % 2 == 1
    assert set(dense[~odd].round(9)) == {-1, 1}
    assert set(dense[odd].round(9)) == {-0.5, 2}


def test_wigner_with_diagonal_scales_diagonal_entries():
    assert not ampverify.wigner("gaussian", 9, rng=0, diagonal=0).toarray().diagonal().any()
    assert_close(
        abs(ampverify.wigner("rademacher", 9, rng=0, diagonal=4).toarray().diagonal()), 2 / 3
    )


def test_spiked_with_same_seed_equals_wigner_plus_spike():
    signal = np.resize([1.0, -1.0, 1.0], 30)
    matrix = ampverify.spiked("uniform", signal, 2.5, rng=4)
    expected = ampverify.wigner("uniform", 30, rng=4).toarray() + np.outer(signal, signal) / 12
    assert_close(matrix.toarray(), expected)
    assert_close(matrix @ signal, expected @ signal)


@pytest.mark.parametrize(
    ("call", "expected_text"),
    [
        (lambda: ampverify.wigner("gausian", 4, rng=0), "law='gausian'"),
        (lambda: ampverify.wigner("t()", 4, rng=0), "law='t()'"),
        (lambda: ampverify.wigner(scipy.stats.t, 4, rng=0), "law='t'"),
        (lambda: ampverify.wigner(scipy.stats.cauchy(), 4, rng=0), "law=cauchy()"),
        (lambda: ampverify.wigner("t(2)", 4, rng=0), "law=t(2)"),
        (lambda: ampverify.wigner([], 4, rng=0), "law=[]"),
        (lambda: ampverify.wigner("uniform", 0, rng=0), "n=0"),
        (lambda: ampverify.wigner("uniform", 2.5, rng=0), "n=2.5"),
        (lambda: ampverify.wigner("uniform", 4, rng=-1), "rng=-1"),
        (lambda: ampverify.wigner("uniform", 4, rng=0, diagonal=-1), "diagonal=-1"),
        (lambda: ampverify.rectangular("uniform", -3, 4, rng=0), "m=-3"),
        (lambda: ampverify.wigner("uniform", 10**7, rng=0), "10000000"),
        (lambda: ampverify.wigner("rademacher", 10**8, rng=0), "100000000"),
        (lambda: ampverify.wigner(ThreePoint(0.01), 10**8, rng=0), "100000000"),
        (lambda: ampverify.wigner("gaussian", 10**12, rng=0), "n=1000000000000"),
        (lambda: ampverify.wigner("gaussian", 10**6, rng=0).toarray(), "1000000"),
        (lambda: TwoPoint(1), "probability=1"),
    ],
)
def test_ensembles_with_invalid_input_raise_one_line_error(call, expected_text):
    with pytest.raises(ampverify.InputError) as caught:
        call()
    assert expected_text in str(caught.value)
    assert "\n" not in str(caught.value)

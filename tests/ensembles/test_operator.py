"""Every operator meets SciPy's `LinearOperator` contract, and stays one matrix when shared."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import ampverify

SAMPLERS = {
    "goe": partial(ampverify.wigner, "gaussian", 40),
    "gaussian": partial(ampverify.rectangular, "gaussian", 30, 40),
    "haar": partial(ampverify.haar, 40),
    "spiked": partial(ampverify.spiked, "gaussian", np.ones(40), 2.0),
    "laplace": partial(ampverify.wigner, "laplace", 40),
    "sparse": partial(ampverify.rectangular, "sparse", 30, 40),
    "interleaved": partial(ampverify.rectangular, ["skewed", "laplace"], 30, 40),
    "transposed": lambda rng: ampverify.rectangular("gaussian", 40, 30, rng=rng).T,
}
assert_close = partial(np.testing.assert_allclose, atol=1e-9, strict=True)


@pytest.fixture(params=SAMPLERS)
def matrix(request):
    return SAMPLERS[request.param](rng=0)


@pytest.mark.parametrize("batch_shape", [(), (4,), (2, 3), (0,)])
@pytest.mark.parametrize("dtype", [float, complex, np.float32, int])
def test_products_with_batch_dimensions_match_scipy_operator(matrix, batch_shape, dtype):
    rng, (m, n) = np.random.default_rng(0), matrix.shape

    def sample_array(*shape):
        real, imaginary = 10 * rng.standard_normal((2, *batch_shape, *shape))
        return real + 1j * imaginary if dtype is complex else real.astype(dtype)

    x, r, columns, left_columns = (sample_array(*shape) for shape in [[n], [m], [n, 3], [m, 3]])

    def compute_products(A):
        return [
            *(A.matvec(x), A.rmatvec(r), A.matmat(columns), A.rmatmat(left_columns)),
            *(A @ columns, left_columns.mT @ A, A.H @ left_columns, A.T.T.dot(columns)),
            *((2j * A / 3 - A).H.matvec(r), ((A.T @ A) ** 2).matvec(x)),
        ]

    products = compute_products(matrix)
    expected_products = compute_products(aslinearoperator(matrix.toarray()))
    for actual, expected in zip(products, expected_products, strict=True):
        assert_close(actual, expected)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_products_with_sparse_or_matrix_operands_match_dense_array(matrix):
    n = matrix.shape[1]
    assert_close(matrix @ scipy.sparse.eye_array(n, 2), matrix.toarray()[:, :2])
    assert_close(matrix.matvec(np.asmatrix(np.eye(n, 1))), matrix.toarray()[:, :1])
    assert (matrix @ np.ones((n, 0))).shape == (matrix.shape[0], 0)
    with pytest.raises(ValueError, match="shape"):
        matrix.matvec(np.asmatrix(np.eye(n + 1, 1)))


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))],
    ids=["copy", "deepcopy", "pickle"],
)
def test_copies_with_different_queries_remain_the_same_matrix(matrix, duplicate):
    rng, (m, n) = np.random.default_rng(0), matrix.shape
    vectors, r = rng.standard_normal((4, n)), rng.standard_normal(m)
    first_product = matrix @ vectors[0]
    matvecs = [duplicate(matrix).matvec, duplicate(matrix.matvec), matrix.matvec]
    transposed = duplicate(matrix.T)
    products = [matvec(x) for matvec, x in zip(matvecs, vectors[1:], strict=True)]
    backprojection = transposed @ r
    dense = matrix.toarray()
    assert_close(np.array([first_product, *products]), vectors @ dense.T)
    assert_close(backprojection, r @ dense)


@pytest.mark.parametrize("law", ["gaussian", "haar", "sparse"])
def test_products_from_several_threads_come_from_one_matrix(law):
    n = 2000
    matrix = ampverify.haar(n, rng=0) if law == "haar" else ampverify.rectangular(law, n, n, rng=0)
    x, r = np.random.default_rng(0).standard_normal((2, 60, n))
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: (matrix @ x[k], matrix.T @ r[k]), range(len(x)))
        products, backprojections = map(np.array, zip(*results, strict=True))
    assert_close(products, matrix.matvec(x))
    assert_close(r @ products.T, backprojections @ x.T)

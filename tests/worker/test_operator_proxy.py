import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator, lsqr

from ampverify.worker.operator_proxy import create_operator

RNG = np.random.default_rng(0)
ENTRIES, X, R, BATCH = (
    RNG.standard_normal((*shape, 2)) @ [1, 1j] for shape in [(3, 5), (5,), (3,), (4, 5, 3)]
)
OPERATIONS = {
    "matmul": lambda A: A @ X,
    "real vector": lambda A: A @ X.real,
    "mul": lambda A: A * X,
    "call": lambda A: A(X),
    "batch of matrices": lambda A: A @ BATCH,
    "batch of vectors": lambda A: A.matvec(BATCH.swapaxes(1, 2)),
    "column": lambda A: A @ X[:, None],
    "no columns": lambda A: A @ np.ones((5, 0)),
    "rmatvec": lambda A: A.rmatvec(R),
    "rmatmat": lambda A: A.rmatmat(ENTRIES),
    "adjoint": lambda A: A.adjoint() @ R,
    "transpose": lambda A: A.T.H.T @ R,
    "left vector": lambda A: R @ A,
    "left matrix": lambda A: BATCH[0] @ A,
    "scale": lambda A: (np.complex128(2j) * A * 3 / 5).H @ R,
    "sum": lambda A: (-A + 3 * A - aslinearoperator(ENTRIES)).rmatvec(R),
    "compose": lambda A: (A @ aslinearoperator(ENTRIES.T)).H @ R,
    "power": lambda A: (A.H * A) ** 2 @ X,
    "SciPy wrapper": lambda A: aslinearoperator(A).H @ ENTRIES,
    "SciPy solver": lambda A: lsqr(A, R.real)[0],
}


def create_proxy(matrix):
    def multiply(x, adjoint):
        assert (x.dtype, x.ndim) == (float, 1)
        vector = np.ascontiguousarray(x).view(matrix.dtype)
        return ((matrix.conj().T if adjoint else matrix) @ vector).view(float)

    return create_operator(matrix.shape, multiply, np.iscomplexobj(matrix))


@pytest.mark.parametrize("matrix", [ENTRIES.real, ENTRIES], ids=["real", "complex"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_operator_proxy_operation_matches_scipy(name, matrix):
    expected = OPERATIONS[name](aslinearoperator(matrix))
    np.testing.assert_allclose(OPERATIONS[name](create_proxy(matrix)), expected, strict=True)


@pytest.mark.parametrize(
    "operation",
    [lambda A: A @ R, lambda A: X @ A, lambda A: A**2, lambda A: A * A, lambda A: A @ 2],
)
def test_operator_proxy_wrong_shape_raises_value_error(operation):
    with pytest.raises(ValueError, match=r"shape|scalar"):
        operation(create_proxy(ENTRIES))

"""The intercepted matrix computes what a plain array does, and logs what it multiplies."""

import copy

import numpy as np
import pytest

from ampverify.worker.recording.interception import intercept_matrix
from ampverify.worker.recording.tape import Tape

ROW_COUNT, COLUMN_COUNT = 40, 60


def scale_in_place(A, x):
    A = A.copy()
    A /= 4
    return A @ x


def multiply_by_factors(A, x):
    left, values, right = np.linalg.svd(A, full_matrices=False)
    return (left * values) @ (right @ x)


# name: (operation, the number of logged products)
OPERATIONS = {
    "matmul": (lambda A, x: A @ x, 1),
    "adjoint": (lambda A, x: A.conj().T @ (A @ x), 2),
    "from the left": (lambda A, x: x @ A.T, 1),
    "columns": (lambda A, x: A.dot(np.column_stack([x, 2 * x])), 1),
    "einsum": (lambda A, x: np.einsum("ij,j->i", A, x), 1),
    "multi_dot": (lambda A, x: np.linalg.multi_dot([A.T, A, x]), 2),
    "deepcopy": (lambda A, x: copy.deepcopy(A) @ x, 1),
    "in place": (scale_in_place, 1),
    "svd": (multiply_by_factors, 2),
    "solve": (lambda A, x: np.linalg.solve(A.conj().T @ A + np.eye(x.size), x), 1),
    "squares": (lambda A, x: np.abs(A) ** 2 @ x, 0),
    "block": (lambda A, x: A[:35] @ x, 0),
    "row": (lambda A, x: A[3] * x, 0),
    "reductions": (lambda A, x: A.sum(axis=0) * np.linalg.norm(A) * A.max().real * A.std(), 0),
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("dtype", [float, complex])
def test_intercept_matrix_operation_matches_plain_array_and_replays(name, dtype):
    rng, parts = np.random.default_rng(0), 2 if dtype is complex else 1
    entries = rng.standard_normal((ROW_COUNT, parts * COLUMN_COUNT)).view(dtype)
    x = rng.standard_normal(parts * COLUMN_COUNT).view(dtype)
    operation, product_count = OPERATIONS[name]
    tape, matrix = Tape(entries, dtype is complex, is_symmetric=False), entries.copy()
    expected = operation(entries.copy(), x)

    def run_operation():
        return operation(intercept_matrix(matrix, tape), x)

    assert np.allclose(run_operation(), expected)
    assert len(tape.products) == product_count
    assert np.allclose(tape.replay(run_operation, lambda *_: None, 0, None)[1], expected)

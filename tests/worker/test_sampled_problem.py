"""The validation of what a user's problem sampler returns."""

import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from ampverify.worker.result_conversion import ResultTypeError
from ampverify.worker.sampled_problem import describe_problem, validate_problem

VALID = {"A": np.arange(24.0).reshape(4, 6), "y": np.ones(4), "signal": np.ones(6)}


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ((VALID["A"], VALID["y"]), "a tuple; expected a dict"),
        ({"matrix": VALID["A"], "y": VALID["y"]}, r"no key 'A'.* got \['matrix', 'y'\]"),
        (VALID | {"A": np.ones(4)}, r"'A' with shape \(4,\); expected a two-dimensional"),
        (VALID | {"A": np.dot}, "'A' of type .*; expected .* LinearOperator"),
        (VALID | {"A": np.zeros((4, 6))}, "'A' with all entries zero"),
        (VALID | {"y": np.ones(5)}, r"'y' with shape \(5,\); expected .* 4 or 6 rows"),
        (VALID | {"y": [[1], [1, 2]]}, "'y' of type list"),
        (VALID | {"y": np.full(4, np.nan)}, "'y' with NaN"),
        (VALID | {"signal": np.ones((3, 6))}, r"'signal' with shape \(3, 6\)"),
        (VALID | {"signal": np.zeros(6)}, "'signal' with all entries zero"),
    ],
)
def test_validate_problem_invalid_result_names_key_and_expectation(result, message):
    with pytest.raises(ResultTypeError, match=message):
        validate_problem(result)


@pytest.mark.parametrize("convert", [np.asarray, lambda A: LinearOperator(A.shape, A.dot)])
def test_validate_problem_detects_only_hermitian_matrix_as_symmetric(convert):
    A = np.random.default_rng(0).standard_normal((6, 12)).view(complex)
    matrices = [A + A.conj().T, A.real + A.real.T, A + A.T, A.real]
    problems = [validate_problem({"A": convert(each), "y": np.ones(6)}) for each in matrices]
    assert [problem.is_symmetric for problem in problems] == [True, True, False, False]


@pytest.mark.parametrize("shape", [(4, 6), (6, 4)])
def test_describe_problem_operator_gives_its_entries(shape):
    A = np.random.default_rng(0).standard_normal((*shape, 2)) @ [1, 1j]
    functions = {"problem": lambda n, rng: {"A": aslinearoperator(A), "y": np.ones(4)}}
    request = {"problem.n": shape[1], "problem.seed": 0, "needs_entries": True}
    assert describe_problem(functions, request)["entries"] == pytest.approx(A)

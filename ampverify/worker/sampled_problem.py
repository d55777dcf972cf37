"""Run a user's `sample_problem(n, rng)`, and validate what it returns.

The problem stays in the workers, since an operator or a prior object cannot be sent to another
process. A worker that is asked for a problem it does not hold samples it again from its seed.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

import numpy as np

from ampverify.worker.keyword_injection import seed_global_generators
from ampverify.worker.protocol import NUMERIC_KINDS
from ampverify.worker.result_conversion import ResultTypeError

_SYMMETRY_TOLERANCE = 1e-5  # relative; allows for float32
_SLICE_COUNT = 64  # rows and columns of an operator, which give its variance to about 0.3%


class SampledProblem(NamedTuple):
    """`values` holds every key but "A" and "y". The other fields are validated arrays."""

    matrix: Any
    y: np.ndarray
    signal: np.ndarray | None
    values: dict[str, Any]
    is_symmetric: bool

    @property
    def is_operator(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @property
    def is_complex(self) -> bool:
        arrays: tuple[Any, ...] = self.matrix, self.y, self.signal
        return any(map(np.iscomplexobj, arrays))

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        """Return A x or A' x, for a vector. A symmetric operator needs no `rmatvec`."""
        if not self.is_operator:
            return (x.conj() @ self.matrix).conj() if adjoint else self.matrix @ x
        apply = self.matrix.rmatvec if adjoint and not self.is_symmetric else self.matrix.matvec
        return np.ravel(apply(x))

    def multiply_rows(self, rows: Any, adjoint: bool = False) -> np.ndarray:
        return np.array([self.multiply(row, adjoint) for row in rows])

    def multiply_interleaved(self, x: np.ndarray, adjoint: bool) -> np.ndarray:
        """Multiply as `operator_proxy.create_operator` expects."""
        dtype = complex if self.is_complex else float
        product = self.multiply(np.array(x).view(dtype), adjoint)
        return np.array(product, dtype).view(float)

    def copy_values(self) -> dict[str, Any]:
        """Return `values` for one call of a solver, which may modify the arrays."""
        return {
            name: value.copy("K") if isinstance(value, np.ndarray) else value
            for name, value in self.values.items()
        }


def _convert_array(key: str, value: Any, expected: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):  # a ragged sequence
        array = np.array(None)
    if array.dtype.kind not in NUMERIC_KINDS:
        raise ResultTypeError(f"{key!r} of type {type(value).__name__}; expected {expected}")
    if not np.isfinite(array).all():
        raise ResultTypeError(f"{key!r} with NaN or infinity; expected finite numbers")
    return array


def _convert_matrix(value: Any) -> Any:
    expected = "a two-dimensional array of numbers, or a LinearOperator"
    is_operator = hasattr(value, "matvec") and hasattr(value, "shape")
    matrix = value if is_operator else _convert_array("A", value, expected)
    if len(matrix.shape) != 2 or min(matrix.shape) < 2:
        raise ResultTypeError(f"'A' with shape {matrix.shape}; expected {expected}")
    if not is_operator and not matrix.any():
        raise ResultTypeError("'A' with all entries zero; expected a random matrix")
    return matrix


def _convert_iterate(key: str, value: Any, matrix_shape: tuple[int, int]) -> np.ndarray:
    """Return an array with a row for each row or column of A, or an image of a matching size."""
    lengths = " or ".join(map(str, dict.fromkeys(matrix_shape)))
    expected = f"an array of numbers with {lengths} rows, since 'A' has shape {matrix_shape}"
    array = _convert_array(key, value, expected)
    has_rows = array.ndim in (1, 2) and len(array) in matrix_shape and array.size
    if not (has_rows or array.size in matrix_shape):
        raise ResultTypeError(f"{key!r} with shape {array.shape}; expected {expected}")
    return array


def _is_symmetric(problem: SampledProblem) -> bool:
    m, n = problem.matrix.shape
    if m != n:
        return False
    u, v = np.random.default_rng(0).standard_normal((2, n))
    left, right = problem.multiply(u), problem.multiply(v)
    difference = abs(np.vdot(left, v) - np.vdot(u, right))
    return bool(difference < _SYMMETRY_TOLERANCE * np.linalg.norm(left))


def validate_problem(result: Any) -> SampledProblem:
    """Return the problem in a sampler's `result`, or raise ResultTypeError that names the key."""
    if not isinstance(result, Mapping):
        raise ResultTypeError(
            f"a {type(result).__name__}; expected a dict with the keys 'A' and 'y'"
        )
    for key in ("A", "y"):
        if key not in result:
            raise ResultTypeError(f"no key {key!r}; expected 'A' and 'y', and got {list(result)}")
    matrix = _convert_matrix(result["A"])
    shape = (int(matrix.shape[0]), int(matrix.shape[1]))
    y, signal = _convert_iterate("y", result["y"], shape), result.get("signal")
    if signal is not None:
        signal = _convert_iterate("signal", signal, shape)
        if not signal.any():
            raise ResultTypeError("'signal' with all entries zero; expected a non-zero entry")
    values = {key: value for key, value in result.items() if key not in ("A", "y")}
    problem = SampledProblem(matrix, y, signal, values, False)
    return problem._replace(is_symmetric=_is_symmetric(problem))


def _call_sampler(sampler: Callable[..., Any], n: int, seed: int) -> SampledProblem:
    return validate_problem(sampler(n, seed_global_generators({"seed": seed})["rng"]))


@functools.lru_cache(maxsize=1)
def _get_cached_problem(get_sampler: Any, n: int, seed: int) -> SampledProblem:
    return _call_sampler(get_sampler("problem"), n, seed)


def get_problem(functions: dict[str, Any], request: dict[str, Any]) -> SampledProblem:
    """Return the problem that `request` identifies. The latest one is kept."""
    return _get_cached_problem(functions.get, request["problem.n"], request["problem.seed"])


def _list_unit_vectors(length: int, indices: Any) -> Any:
    return (np.eye(1, length, index)[0] for index in indices)


def _sample_slices(problem: SampledProblem) -> dict[str, np.ndarray]:
    """Return some rows and columns of an operator, and those columns of A'A, each as a row."""
    (m, n), rng = problem.matrix.shape, np.random.default_rng(0)
    row_indices, column_indices = (np.sort(rng.permutation(k)[:_SLICE_COUNT]) for k in (m, n))
    columns = problem.multiply_rows(_list_unit_vectors(n, column_indices))
    return {
        "rows": problem.multiply_rows(_list_unit_vectors(m, row_indices), adjoint=True),
        "columns": columns,
        "gram_columns": problem.multiply_rows(columns, adjoint=True),
    }


def _compute_entries(problem: SampledProblem) -> np.ndarray:
    m, n = problem.matrix.shape
    if m < n:
        return problem.multiply_rows(_list_unit_vectors(m, range(m)), adjoint=True).conj()
    return problem.multiply_rows(_list_unit_vectors(n, range(n))).T


def describe_problem(functions: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Return what the gate needs of a problem. An operator's `entries` must be requested."""
    problem = get_problem(functions, request)
    if request.get("check_seed"):
        repeated = _call_sampler(
            functions["problem"], request["problem.n"], request["problem.seed"]
        )
        probe = np.ones(problem.matrix.shape[1])
        is_repeated = np.array_equal(repeated.y, problem.y)
        if not (is_repeated and np.allclose(repeated.multiply(probe), problem.multiply(probe))):
            raise ResultTypeError(
                "two different problems for one seed; expected it to draw from its `rng` argument"
            )
    reply = {
        "matrix_shape": problem.matrix.shape,
        "y": problem.y,
        "signal": problem.signal,
        "is_symmetric": problem.is_symmetric,
        "is_complex": problem.is_complex,
        "is_operator": problem.is_operator,
    }
    n = problem.matrix.shape[1]
    if problem.signal is not None and n in (len(problem.signal), problem.signal.size):
        columns = np.array(
            problem.signal.reshape(n, -1).T, complex if problem.is_complex else float
        )
        if len(columns) <= _SLICE_COUNT:  # a larger signal is a matrix, which A does not multiply
            reply["noiseless"] = problem.multiply_rows(columns).T
    if not problem.is_operator:
        return {**reply, "entries": problem.matrix}
    if request.get("needs_entries"):
        return {**reply, "entries": _compute_entries(problem)}
    return {**reply, **_sample_slices(problem)}

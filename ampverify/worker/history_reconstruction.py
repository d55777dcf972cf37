"""Reconstruct the history of a solver that returns only its final estimate, by rerunning it."""

from __future__ import annotations

import contextlib
import copy
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ampverify.worker.operator_proxy import OperatorProxy
from ampverify.worker.recording.interception import intercept_matrix
from ampverify.worker.recording.tape import Tape

# Relative to the largest entry; far above float32 rounding (1e-7) accumulated over a run.
_RELATIVE_TOLERANCE = 1e-4
# The run that is repeated to test determinism: the third step uses every term of the recursion.
_REPEATED_ITERATIONS = 3
# A run's last products, one by A and one by its transpose, may serve only its return value.
_TRAILING_PRODUCT_COUNT = 2


class InconsistentTrajectoryError(Exception):
    """A shorter run is not a prefix of a longer one, so the runs do not form a history."""


class _Rerun(NamedTuple):
    estimate: np.ndarray
    queries: list[np.ndarray]  # the vectors that were multiplied by A or its transpose


def _is_close(first: Any, second: Any) -> bool:
    if np.shape(first) != np.shape(second):
        return False
    tolerance = _RELATIVE_TOLERANCE * np.abs(np.nan_to_num(first)).max(initial=0)
    return np.allclose(first, second, rtol=0, atol=tolerance, equal_nan=True)


def _run_recorded(solve: Callable[[Any], Any], matrix: Any, tape: Tape | None) -> _Rerun:
    """Run `solve` on `matrix`, which `tape` intercepts already unless it is None."""
    if tape is None or isinstance(matrix, OperatorProxy):
        is_array = isinstance(matrix, np.ndarray)
        matrix = np.array(matrix) if is_array else matrix  # the solver may modify it
        tape = Tape(matrix if is_array else None, matrix.dtype.kind == "c", is_symmetric=False)
        try:
            estimate = np.array(solve(intercept_matrix(matrix, tape)))
            return _Rerun(estimate, [product.query for product in tape.products])
        finally:
            tape.release()
    estimate = np.array(solve(matrix))
    return _Rerun(estimate, [product.query for product in tape.products])


def reconstruct_history(
    solve: Callable[..., Any], matrix: Any, y: np.ndarray, iterations: int, keywords: dict[str, Any]
) -> list[Any]:
    """Run `solve` for 1 to `iterations` steps, each time from the same inputs and random state.

    Under record and replay, only the longest run is recorded, and a replay makes only that run.
    """
    outer_tape = Tape.active
    if outer_tape and (outer_tape.is_replaying or not outer_tape.needs_history):
        return [solve(matrix, y, iterations, **keywords)]
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002

    def run_solver(step_count: int, tape: Tape | None = None) -> _Rerun:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
        options = copy.deepcopy(keywords)
        return _run_recorded(lambda A: solve(A, y.copy(), step_count, **options), matrix, tape)

    repeated = min(_REPEATED_ITERATIONS, iterations)
    with outer_tape.pause() if outer_tape else contextlib.nullcontext():
        runs = {count: run_solver(count) for count in range(1, iterations)}
        repetition = run_solver(repeated)
    runs[iterations] = run_solver(iterations, outer_tape)
    if not _is_close(runs[repeated].estimate, repetition.estimate):
        raise InconsistentTrajectoryError(
            f"two runs of {repeated} iterations from one seed differ; take `rng`, or use "
            "np.random, for every random draw"
        )
    for count in range(1, iterations):
        prefix = runs[count].queries[:-_TRAILING_PRODUCT_COUNT]
        if not all(map(_is_close, prefix, runs[count + 1].queries)):
            raise InconsistentTrajectoryError(
                f"the run of {count + 1} iterations does not begin as the run of {count} does; "
                "does a schedule depend on `iterations`? Return the history instead"
            )
    return [run.estimate for run in runs.values()]

"""Bring the forms of history that solvers return to one form."""

import math

import numpy as np

from ampverify.isolation.worker_pool import MalformedResultError
from ampverify.worker.result_conversion import remove_start


def normalize_history(result: np.ndarray, step_count: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return rows for steps 0 to `step_count`, each a flattened estimate of `shape`.

    `result` may begin with the start, stop early, or have its steps in columns. Row 0 is zero, and
    the last estimate is repeated after an early stop.
    """
    n = math.prod(shape)
    rows = result.reshape(-1, n) if result.shape[1:] in (shape, (n, 1)) else result
    if rows.ndim == 2 and rows.shape[0] == n and rows.shape[1] not in (1, n):
        rows = rows.T
    if rows.ndim == 2:
        rows = remove_start(rows, step_count)
    if rows.ndim != 2 or rows.shape[1] != n or not 0 < len(rows) <= step_count:
        advice = "; wrap it in ampverify.adapters.from_final" if result.size == n else ""
        raise MalformedResultError(
            f"the solver returned shape {result.shape}, not {(step_count, n)}{advice}"
        )
    history = np.zeros((step_count + 1, n), np.result_type(rows, float))
    history[1 : len(rows) + 1] = rows
    history[len(rows) + 1 :] = rows[-1]
    return history

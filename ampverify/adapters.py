"""Adapt solvers with other signatures to the gate's: `solve(A, y, iterations) -> estimates`.

Each adapter wraps a function, and adapters can be nested. The wrapped function still receives
`noise_var`, `rng` and the other injected keywords that it names.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from ampverify.errors import InputError
from ampverify.worker.history_reconstruction import reconstruct_history
from ampverify.worker.operator_proxy import OperatorProxy

__all__ = ["from_callback", "from_final", "from_step", "with_inputs"]

Solver = Callable[..., Any]


def from_final(solve: Solver) -> Solver:
    """Adapt a solver that returns only its last estimate.

    The solver is rerun with 1, 2, ..., `iterations` steps from the same random state. If a
    shorter run is not a prefix of a longer one, the gate's verdict is inconclusive.

    Parameters
    ----------
    solve : callable
        The solver, `solve(A, y, iterations) -> estimate`.

    Returns
    -------
    callable
        A solver that returns the list of estimates, one for each step.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.adapters import from_final
    >>> solve = from_final(lambda A, y, iterations: iterations * (A.T @ y))
    >>> np.array(solve(np.eye(2), np.array([1.0, 2.0]), 3)).tolist()
    [[1.0, 2.0], [2.0, 4.0], [3.0, 6.0]]
    """

    @functools.wraps(solve)
    def run_adapted_solver(
        matrix: Any, y: np.ndarray, iterations: int, **keywords: Any
    ) -> list[Any]:
        return reconstruct_history(solve, matrix, y, iterations, keywords)

    return run_adapted_solver


def from_callback(solve: Solver) -> Solver:
    """Adapt a solver that passes each estimate to a callback.

    Parameters
    ----------
    solve : callable
        The solver, `solve(A, y, iterations, callback)`. It calls `callback(estimate, ...)` after
        each step, and its return value is ignored.

    Returns
    -------
    callable
        A solver that returns the list of estimates, one for each step.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.adapters import from_callback
    >>> def solve(A, y, iterations, callback):
    ...     x = np.zeros(A.shape[1])
    ...     for _ in range(iterations):
    ...         x += A.T @ (y - A @ x) / 2
    ...         callback(x)
    >>> np.array(from_callback(solve)(np.eye(1), np.array([4.0]), 3)).tolist()
    [[2.0], [3.0], [3.5]]
    """

    @functools.wraps(solve)
    def run_adapted_solver(
        matrix: Any, y: np.ndarray, iterations: int, **keywords: Any
    ) -> list[Any]:
        estimates: list[Any] = []
        solve(matrix, y, iterations, lambda x, *_, **__: estimates.append(np.array(x)), **keywords)
        return estimates

    return run_adapted_solver


def from_step(step: Solver) -> Solver:
    """Adapt a function that performs one step.

    Parameters
    ----------
    step : callable
        The function `step(A, y, state) -> (estimate, ...)`. `state` is None in the first call,
        and the previous return value in each later call.

    Returns
    -------
    callable
        A solver that returns the list of estimates, one for each step.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.adapters import from_step
    >>> def step(A, y, state):
    ...     x, residual = state or (0, y)
    ...     x = x + A.T @ residual / 2
    ...     return x, y - A @ x
    >>> np.array(from_step(step)(np.eye(1), np.array([4.0]), 3)).tolist()
    [[2.0], [3.0], [3.5]]
    """

    @functools.wraps(step)
    def run_adapted_solver(
        matrix: Any, y: np.ndarray, iterations: int, **keywords: Any
    ) -> list[Any]:
        state, estimates = None, []
        for _ in range(iterations):
            state = step(matrix, y, state, **keywords)
            estimates.append(np.array(state[0]))
        return estimates

    return run_adapted_solver


def with_inputs(
    solve: Solver, *, variance: str = "1/m", columns: bool = False, dtype: Any = None
) -> Solver:
    """Adapt a solver that expects another scaling, shape or dtype of its inputs.

    Parameters
    ----------
    solve : callable
        The solver, whose first two arguments are `A` and `y`.
    variance : {"1/m", "1/n", "1"}, optional
        The variance that the solver expects of the entries of the m x n matrix `A`. `y` and
        `noise_var` are scaled together with `A`, so the signal is unchanged.
    columns : bool, optional
        Whether to pass `y` and `signal` as column vectors.
    dtype : data-type, optional
        The dtype to which `A` and `y` are converted. By default they keep theirs.

    Returns
    -------
    callable
        A solver that converts its inputs and returns the result of `solve`.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.adapters import with_inputs
    >>> def describe(A, y, iterations):
    ...     return float(A[0, 0]), y.shape
    >>> with_inputs(describe, variance="1", columns=True)(np.full((4, 8), 0.5), np.ones(4), 1)
    (1.0, (4, 1))
    """
    if str(variance) not in ("1/m", "1/n", "1"):
        raise InputError(f"variance={variance!r} must be '1/m', '1/n' or '1'")

    @functools.wraps(solve)
    def run_adapted_solver(matrix: Any, y: np.ndarray, *arguments: Any, **keywords: Any) -> Any:
        m, n = matrix.shape
        factor = {"1/m": 1, "1/n": m / n, "1": m}[str(variance)] ** 0.5
        if isinstance(matrix, OperatorProxy):
            matrix = matrix.map_inputs(lambda x: factor * x)
        else:
            matrix = (factor * matrix).astype(dtype or matrix.dtype, copy=False)
        if "noise_var" in keywords:
            keywords["noise_var"] *= factor**2
        if columns and "signal" in keywords:
            keywords["signal"] = keywords["signal"][:, None]
        y = (factor * y).astype(dtype or y.dtype)
        return solve(matrix, y[:, None] if columns else y, *arguments, **keywords)

    return run_adapted_solver

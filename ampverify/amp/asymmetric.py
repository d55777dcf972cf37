"""Asymmetric AMP (3.1) and its state evolution (Definition 3.1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ampverify.amp.arguments import as_functions, as_rows
from ampverify.amp.expectations import MonteCarloExpectations, QuadratureExpectations
from ampverify.amp.iterates import IterateBuilder, Iterates, split_chunks
from ampverify.amp.state_evolution import (
    DEFAULT_CHAIN_COUNT,
    CovarianceRecursion,
    StateEvolution,
    average_chains,
    validate_step_count,
)
from ampverify.errors import InputError, require_count
from ampverify.functions import Function
from ampverify.stats.streams import GeneratorBatch, Seed, create_generator
from ampverify.tensors.vectors import as_vector


def _convert_functions(
    left: Sequence[Any], right: Sequence[Any]
) -> tuple[list[Function], list[Function]]:
    left_functions, right_functions = as_functions(left, "left"), as_functions(right, "right")
    if len(left) != len(right) + 1:
        raise InputError(
            f"left has {len(left)} functions and right has {len(right)}; left needs one more"
        )
    return left_functions, right_functions


def asymmetric_amp(
    matrix: Any,
    start: Any,
    left: Sequence[Any],
    right: Sequence[Any],
    *,
    onsager: tuple[Any, Any] = (None, None),
    rng: Seed | GeneratorBatch = 0,
) -> tuple[Iterates, Iterates]:
    """Run asymmetric AMP, equation (3.1).

        z_t = W u_t - sum_(s<t) b_ts v_s,     v_t = f_t(z_1, ..., z_t),
        y_t = W' v_t - sum_(s<=t) a_ts u_s,   u_(t+1) = g_t(y_1, ..., y_t).

    Parameters
    ----------
    matrix : array or LinearOperator
        The m x n matrix W, or a batch of shape (R, m, n).
    start : float, array or Vector
        The first input u_1, of length n. With a batch, it may have one row for each replicate.
    left : sequence
        The functions f_1, ..., f_T, each of a type that `as_function` accepts.
    right : sequence
        The functions g_1, ..., g_(T-1).
    onsager : tuple of two arrays, optional
        The T x T coefficients b and a. The default is the divergences at the run's own
        iterates, divided by m.
    rng : int, numpy.random.Generator or GeneratorBatch, optional
        The seed of the probes, for divergences that have to be estimated.

    Returns
    -------
    tuple of two Iterates
        The first holds u, z and b. The second holds v, y and a.

    Examples
    --------
    >>> from ampverify import functions, rectangular
    >>> matrix, tanh = rectangular("gaussian", 30, 60, rng=0), functions.Tanh()
    >>> z, y = asymmetric_amp(matrix, 1.0, [tanh, tanh], [tanh])
    >>> z.outputs.shape, y.outputs.shape
    ((2, 30), (2, 60))
    """
    left_functions, right_functions = _convert_functions(left, right)
    forward = IterateBuilder(matrix, False, len(left_functions), onsager[0])
    backward = IterateBuilder(matrix, True, len(left_functions), onsager[1])
    starts = as_rows(start, matrix, matrix.shape[-1], "start")
    for chunk in split_chunks(matrix, rng):
        forward.set_input(chunk, 0, starts[chunk.replicates])
        for t, f in enumerate(left_functions):
            if t:
                forward.advance(chunk, t, right_functions[t - 1], backward, t)
            backward.advance(chunk, t, f, forward, t + 1)
    return forward.get_iterates(), backward.get_iterates()


def asymmetric_state_evolution(
    m: int,
    start: np.ndarray,
    left: Sequence[Any],
    right: Sequence[Any],
    *,
    rng: Seed = 0,
    chains: int = DEFAULT_CHAIN_COUNT,
    paths: int | None = None,
) -> tuple[StateEvolution, StateEvolution]:
    """Compute the state evolution of `asymmetric_amp` (Definition 3.1).

    Every inner product is divided by m. Definition 3.1 prints n for the first one, in error.

    Parameters
    ----------
    m : int
        The number of rows of W.
    start : array
        The first input u_1. Its length is n.
    left : sequence
        The functions f_1, ..., f_T, each of a type that `as_function` accepts.
    right : sequence
        The functions g_1, ..., g_(T-1).
    rng : int or numpy.random.Generator, optional
        The seed of the Monte Carlo expectations.
    chains : int, optional
        The number of independent Monte Carlo chains. Their spread gives the standard errors.
    paths : int, optional
        The number of Gaussian paths in each chain. By default there are enough to sample 2^17
        coordinates, up to 1,024 paths.

    Returns
    -------
    tuple of two StateEvolution
        The first holds Omega and b, for z. The second holds Sigma and a, for y.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Tanh
    >>> z, y = asymmetric_state_evolution(30, np.ones(60), [Tanh()], [])
    >>> z.covariance.tolist()
    [[2.0]]
    """
    left_functions, right_functions = _convert_functions(left, right)
    steps = validate_step_count(len(left))
    m, n, generator = require_count("m", m), np.size(start), create_generator(rng)
    start_vector = as_vector(start, n, "start")
    exact_left, exact_right = (
        QuadratureExpectations.create_if_applicable(m, None, left_functions),
        QuadratureExpectations.create_if_applicable(n, start_vector, right_functions),
    )
    if not (exact_left and exact_right):  # an exact side keeps state, so it serves one chain only
        exact_left = exact_right = None

    def run_chain() -> list[CovarianceRecursion]:
        z_expectations = exact_left or MonteCarloExpectations(m, None, steps, paths, generator)
        y_expectations = exact_right or MonteCarloExpectations(
            n, start_vector, steps - 1, paths, generator
        )
        z, y = (
            CovarianceRecursion(steps, m, start_vector @ start_vector / m),
            CovarianceRecursion(steps, m),
        )
        for t, f in enumerate(left_functions):
            if t:
                z.extend(y_expectations, right_functions[t - 1], y.get_covariance())
            y.extend(z_expectations, f, z.get_covariance())
        return [z, y]

    z, y = average_chains(run_chain, exact_left is not None, chains)
    return z, y

"""Symmetric AMP (2.1) and its state evolution (Definition 2.1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ampverify.amp.arguments import as_functions, as_rows, get_square_size
from ampverify.amp.expectations import MonteCarloExpectations, QuadratureExpectations
from ampverify.amp.iterates import IterateBuilder, Iterates, split_chunks
from ampverify.amp.state_evolution import (
    DEFAULT_CHAIN_COUNT,
    CovarianceRecursion,
    StateEvolution,
    average_chains,
    validate_step_count,
)
from ampverify.stats.streams import GeneratorBatch, Seed, create_generator
from ampverify.tensors.vectors import as_vector


def symmetric_amp(
    matrix: Any,
    start: Any,
    functions: Sequence[Any],
    *,
    onsager: Any = None,
    rng: Seed | GeneratorBatch = 0,
) -> Iterates:
    """Run symmetric AMP, equation (2.1).

        z_t = W u_t - sum_(s<t) b_ts u_s,    u_(t+1) = f_t(z_1, ..., z_t).

    Parameters
    ----------
    matrix : array or LinearOperator
        The symmetric n x n matrix W, or a batch of shape (R, n, n).
    start : float, array or Vector
        The first input u_1. With a batch, it may have one row for each replicate.
    functions : sequence
        The functions f_1, ..., f_(T-1), each of a type that `as_function` accepts.
    onsager : array, optional
        The T x T coefficients b. The default is the divergence at the run's own iterates,
        divided by n (Corollary 2.10).
    rng : int, numpy.random.Generator or GeneratorBatch, optional
        The seed of the probes, for divergences that have to be estimated.

    Returns
    -------
    Iterates
        The vectors u as `inputs`, the vectors z as `outputs`, and the coefficients b. With a
        batch, `outputs` has shape (R, T, n).

    Examples
    --------
    >>> from ampverify import functions, wigner
    >>> run = symmetric_amp(wigner("gaussian", 100, rng=0), 1.0, [functions.Tanh()] * 2)
    >>> run.outputs.shape
    (3, 100)
    """
    n, steps = get_square_size(matrix), as_functions(functions, "functions")
    builder = IterateBuilder(matrix, False, len(steps) + 1, onsager)
    starts = as_rows(start, matrix, n, "start")
    for chunk in split_chunks(matrix, rng):
        builder.set_input(chunk, 0, starts[chunk.replicates])
        for t, function in enumerate(steps, start=1):
            builder.advance(chunk, t, function, builder, t)
    return builder.get_iterates()


def symmetric_state_evolution(
    start: np.ndarray,
    functions: Sequence[Any],
    *,
    rng: Seed = 0,
    chains: int = DEFAULT_CHAIN_COUNT,
    paths: int | None = None,
) -> StateEvolution:
    """Compute the state evolution of `symmetric_amp` (Definition 2.1).

    Separable functions whose side information takes at most 32 values are integrated by
    quadrature. All other functions are averaged by Monte Carlo.

    Parameters
    ----------
    start : array
        The first input u_1. Its length is n.
    functions : sequence
        The functions f_1, ..., f_(T-1), each of a type that `as_function` accepts.
    rng : int or numpy.random.Generator, optional
        The seed of the Monte Carlo expectations.
    chains : int, optional
        The number of independent Monte Carlo chains. Their spread gives the standard errors.
    paths : int, optional
        The number of Gaussian paths in each chain. By default there are enough to sample 2^17
        coordinates, up to 1,024 paths.

    Returns
    -------
    StateEvolution
        The T x T covariance Sigma of the iterates z, and the coefficients b.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Relu
    >>> limit = symmetric_state_evolution(np.ones(10), [Relu()])
    >>> limit.covariance.diagonal().round(6).tolist()
    [1.0, 0.5]
    """
    n, steps = np.size(start), as_functions(functions, "functions")
    start_vector, step_count = as_vector(start, n, "start"), validate_step_count(len(steps))
    exact, generator = (
        QuadratureExpectations.create_if_applicable(n, start_vector, steps),
        create_generator(rng),
    )

    def run_chain() -> list[CovarianceRecursion]:
        expectations = exact or MonteCarloExpectations(
            n, start_vector, step_count, paths, generator
        )
        recursion = CovarianceRecursion(step_count + 1, n, start_vector @ start_vector / n)
        for function in steps:
            recursion.extend(expectations, function, recursion.get_covariance())
        return [recursion]

    return average_chains(run_chain, exact is not None, chains)[0]

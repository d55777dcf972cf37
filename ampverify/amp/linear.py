"""AMP for linear measurements y = A x + noise (3.10), and its state evolution."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ampverify.amp.arguments import as_rows, move_batch_axis, validate_call
from ampverify.amp.expectations import MonteCarloExpectations, QuadratureExpectations
from ampverify.amp.iterates import split_chunks
from ampverify.amp.state_evolution import (
    DEFAULT_CHAIN_COUNT,
    CovarianceRecursion,
    StateEvolution,
    average_chains,
    validate_step_count,
)
from ampverify.errors import InputError, require_count, require_memory
from ampverify.functions import Custom, Function, Map, Mixed, Scalar
from ampverify.functions.batching import (
    compute_batch_divergence,
    evaluate_batch,
    is_batched,
)
from ampverify.functions.history import as_map
from ampverify.functions.maps import FusedDivergenceMap, Generators
from ampverify.specs import recipe
from ampverify.stats.streams import GeneratorBatch, Seed, create_generator, wrap_generators
from ampverify.tensors.batches import count_replicates, multiply_rows
from ampverify.tensors.vectors import as_vector

Denoiser = Map | Scalar | Callable[[Any], Any]


@recipe
class Mixture:
    """A prior with independent coordinates from a mixture of Gaussians.

    The default is a Bernoulli-Gaussian prior with 10% of its entries non-zero.

    Parameters
    ----------
    weights : tuple of float, optional
        The probability of each component. They add up to 1.
    means : tuple of float, optional
        The mean of each component.
    deviations : tuple of float, optional
        The standard deviation of each component. A value of 0 gives a point mass.

    Examples
    --------
    >>> import numpy as np
    >>> Mixture((1.0,), (2.0,), (0.0,)).sample(3, np.random.default_rng(0)).tolist()
    [2.0, 2.0, 2.0]
    """

    weights: tuple[float, ...] = (0.9, 0.1)
    means: tuple[float, ...] = (0.0, 0.0)
    deviations: tuple[float, ...] = (0.0, 1.0)

    def __post_init__(self) -> None:
        if not len(self.weights) == len(self.means) == len(self.deviations):
            raise InputError(f"{self!r} needs as many weights as means and deviations")
        if min(self.weights) < 0 or not math.isclose(sum(self.weights), 1):
            raise InputError(f"weights={self.weights} must be at least 0 and add up to 1")

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        components = rng.choice(len(self.weights), n, p=self.weights)
        return np.take(self.means, components) + np.take(
            self.deviations, components
        ) * rng.standard_normal(n)


def _validate_denoiser(denoiser: Denoiser) -> None:
    if not isinstance(denoiser, Map | Scalar):
        hint = "; ampverify.compute_state_evolution takes denoise(v, sigma)"
        validate_call(denoiser, "denoiser", "sigma", hint=hint)


def _build_denoiser(denoiser: Denoiser, sigma: float) -> Map:
    return as_map(denoiser if isinstance(denoiser, Map | Scalar) else denoiser(sigma))


def _list_denoisers(denoiser: Denoiser, residuals: np.ndarray) -> list[tuple[slice, Map]]:
    """Return the maps for each replicate's noise level, with the replicates that each serves."""
    if isinstance(denoiser, Map | Scalar):
        return [(slice(None), as_map(denoiser))]
    sigmas = np.sqrt(np.vecdot(residuals, residuals) / residuals.shape[1])
    if is_batched(denoiser):
        eta = denoiser(sigmas[:, None])
        batch_map = as_map(eta) if isinstance(eta, Map | Scalar) else Custom(eta, batched=True)
        return [(slice(None), batch_map)]
    return [(slice(r, r + 1), as_map(denoiser(sigma))) for r, sigma in enumerate(sigmas.tolist())]


def _iterate_chunk(
    matrix: Any, y: np.ndarray, denoiser: Denoiser, rng: GeneratorBatch, onsager: Any
) -> Iterator[np.ndarray]:
    """Yield estimates and residuals in turn, with one replicate in each row."""
    m, n = matrix.shape[-2:]
    estimate, residual = np.zeros((len(y), n)), np.array(y, float, order="C")
    for t in itertools.count():
        pseudo_data = estimate + multiply_rows(matrix, residual, transposed=True)
        estimate, traces, deferred = np.empty((len(y), n)), np.empty(len(y)), []
        for rows, eta in _list_denoisers(denoiser, residual):
            if onsager is None and isinstance(eta, FusedDivergenceMap):
                estimate[rows], traces[rows] = eta.value_and_divergence(pseudo_data[rows], rng)
            else:
                estimate[rows] = evaluate_batch(eta, pseudo_data[rows])
                deferred.append((rows, eta))
        yield estimate
        if onsager is None:
            for rows, eta in deferred:  # these cost further calls, which the last step never needs
                probe_rng = rng if rows == slice(None) else wrap_generators(rng.generators[rows])
                traces[rows] = compute_batch_divergence(eta, pseudo_data[rows], probe_rng)
        b = traces[:, None] / m if onsager is None else onsager[t]
        yield (residual := y - multiply_rows(matrix, estimate) + b * residual)


def iterate_linear_amp(
    matrix: Any, y: np.ndarray, denoiser: Denoiser, rng: Generators, onsager: Any = None
) -> Iterator[np.ndarray]:
    """An estimate, the residual that follows it, the next estimate, and so on."""
    if not isinstance(rng, GeneratorBatch):
        rng = wrap_generators([rng] * count_replicates(matrix))
    measurements = np.broadcast_to(y, (count_replicates(matrix), matrix.shape[-2]))
    for rows in _iterate_chunk(matrix, measurements, denoiser, rng, onsager):
        yield rows if len(matrix.shape) == 3 else rows[0]


def linear_amp(
    matrix: Any,
    y: Any,
    denoiser: Denoiser,
    steps: int,
    *,
    onsager: Any = None,
    rng: Seed | GeneratorBatch = 0,
) -> np.ndarray:
    """Run AMP for the measurements y = A x + noise, equation (3.10).

    Starting from x = 0 and r = y, each step is

        x <- eta(x + A' r),    r <- y - A x + b r.

    The noise level of a step is estimated as sigma = norm(r) / sqrt(m).

    Parameters
    ----------
    matrix : array or LinearOperator
        The m x n matrix A, whose entries have variance 1/m, or a batch of shape (R, m, n).
    y : array
        The m measurements. With a batch, they may have one row for each replicate.
    denoiser : Map, Scalar or callable
        The denoiser eta, or a function that takes the noise level sigma and returns it.
    steps : int
        The number of denoising steps.
    onsager : float or array, optional
        The coefficient b of each step. The default is the divergence of eta over m, at the
        input that it has just denoised. Example 3.4 prints the next input, in error.
    rng : int, numpy.random.Generator or GeneratorBatch, optional
        The seed of the probes, for divergences that have to be estimated.

    Returns
    -------
    numpy.ndarray
        The estimate after each step, with shape ``(steps, n)``, or ``(R, steps, n)``.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify import functions, rectangular
    >>> matrix = rectangular("gaussian", 200, 400, rng=0)
    >>> signal = Mixture().sample(400, np.random.default_rng(1))
    >>> estimates = linear_amp(matrix, matrix @ signal, functions.SoftThreshold, 20)
    >>> bool(np.mean((estimates[-1] - signal) ** 2) < 1e-3)
    True
    """
    count, steps = count_replicates(matrix), require_count("steps", steps)
    m, n = matrix.shape[-2:]
    require_memory(8 * count * steps * n, f"keeping {count * steps} estimates with n={n}")
    _validate_denoiser(denoiser)
    if onsager is not None:
        onsager = as_vector(onsager, steps, "onsager")
    measurements, estimates = as_rows(y, matrix, m, "y"), np.empty((steps, count, n))
    for replicates, chunk, generators in split_chunks(matrix, rng):
        iterates = _iterate_chunk(chunk, measurements[replicates], denoiser, generators, onsager)
        for t, estimate in enumerate(itertools.islice(iterates, 0, 2 * steps - 1, 2)):
            estimates[t, replicates] = estimate
    return move_batch_axis(estimates, matrix)


def linear_state_evolution(
    signal: Mixture | np.ndarray,
    denoiser: Denoiser,
    steps: int,
    *,
    ratio: float,
    noise_var: float,
    rng: Seed = 0,
    chains: int = DEFAULT_CHAIN_COUNT,
    paths: int | None = None,
) -> StateEvolution:
    """Compute the state evolution of `linear_amp`.

    A separable denoiser is integrated by quadrature, given a prior or a signal with at most
    32 distinct values. All other cases are averaged by Monte Carlo.

    Parameters
    ----------
    signal : Mixture or array
        The prior of the signal, or the signal itself. A prior needs a separable denoiser.
    denoiser : Map, Scalar or callable
        The denoiser eta, or a function that takes the noise level sigma and returns it.
    steps : int
        The number of denoising steps.
    ratio : float
        The number of measurements over the number of unknowns, m/n.
    noise_var : float
        The variance of the noise in each measurement.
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
        Entry t of `mse` and of `onsager` belongs to step t + 1.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import SoftThreshold
    >>> limit = linear_state_evolution(Mixture(), SoftThreshold, 5, ratio=0.5, noise_var=0)
    >>> bool(np.all(np.diff(limit.mse) < 0))
    True
    """
    steps, generator = validate_step_count(require_count("steps", steps)), create_generator(rng)
    _validate_denoiser(denoiser)
    are_numbers = isinstance(ratio, numbers.Real) and isinstance(noise_var, numbers.Real)
    if not (are_numbers and 0 < ratio < math.inf and 0 <= noise_var < math.inf):
        raise InputError(f"ratio={ratio!r} must be above 0, and noise_var={noise_var!r} at least 0")
    probe = Mixed(_build_denoiser(denoiser, 1.0))
    exact: QuadratureExpectations | None
    if isinstance(signal, Mixture):
        if not QuadratureExpectations.create_if_applicable(1, None, [probe]):
            raise InputError(f"denoiser={probe.map!r} is not Separable; pass a signal, not a prior")
        n, truth = 1, np.column_stack([signal.means, signal.deviations])
        exact = QuadratureExpectations(np.array(signal.weights), np.asarray, -truth)
        power = np.sum(truth**2, axis=1) @ signal.weights
    elif callable(signal) or hasattr(signal, "rvs"):
        raise InputError(
            f"signal={signal!r} must be a Mixture or an array; "
            "ampverify.compute_state_evolution takes a sampler or a scipy.stats law"
        )
    else:
        n, truth = np.size(signal), as_vector(signal, np.size(signal), "signal")
        exact, power = (
            QuadratureExpectations.create_if_applicable(n, -truth, [probe]),
            truth @ truth / n,
        )

    def build_error_function(sigma: float) -> Function:
        return Mixed(_build_denoiser(denoiser, sigma), shift=truth, offset=-truth)

    def run_chain() -> list[CovarianceRecursion]:
        source = exact or MonteCarloExpectations(n, -truth, steps, paths, generator)
        errors = CovarianceRecursion(steps + 1, n, power)
        for _ in range(steps):
            noise = noise_var + errors.get_covariance() / ratio
            errors.extend(source, build_error_function(math.sqrt(noise[-1, -1])), noise)
        return [errors]

    errors = average_chains(run_chain, exact is not None, chains)[0]
    return StateEvolution(
        covariance=noise_var + errors.covariance[:-1, :-1] / ratio,
        onsager=errors.onsager.diagonal(-1) / ratio,
        covariance_error=errors.covariance_error[:-1, :-1] / ratio,
        onsager_error=errors.onsager_error.diagonal(-1) / ratio,
        mse=errors.covariance.diagonal()[1:],
        mse_error=errors.covariance_error.diagonal()[1:],
    )

"""The `signal` of a denoiser's state evolution: whole samples, and the law of one coordinate."""

import inspect
import math
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import ndtr

from ampverify.amp.linear import Mixture
from ampverify.errors import InputError, require_count
from ampverify.signals import resolve_signal

DEFAULT_SIZE = 4096  # a square and a power of two, so that images and wavelets fit
_CELL_COUNT = 4096  # merging the values of a cell changes their variance by about 1e-6
_MAX_ATOM_COUNT, _MIN_ATOM_WEIGHT = 256, 1e-4  # rarer repeats are collisions of rounded values
_MAX_NORMAL_SCORE = 7  # quantiles reach a tail probability of 1e-12
_SIGNAL_FORMS = "an array, a scipy.stats distribution, a Mixture, or sampler(n, rng)"


class Marginal(NamedTuple):
    """The law of one coordinate: point masses, and sorted values that stand for a density.

    `positions` maps `values` into [0, 1], so that a short interval has a small weight and a small
    width. `distinct_count` is the number of values that the density was estimated from.
    """

    atoms: np.ndarray
    atom_weights: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    positions: np.ndarray
    distinct_count: int


@dataclass(frozen=True)
class Prior:
    """`sample(rng)` returns a whole signal. `tabulate(sample_count, rng)` returns its marginal."""

    sample: Callable[[np.random.Generator], np.ndarray]
    tabulate: Callable[[int, np.random.Generator], Marginal]
    mixture: Mixture | None = None


def average_bins(
    bins: np.ndarray, weights: np.ndarray, *columns: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the weight of each non-empty bin, and its weighted mean of each column."""
    starts = np.flatnonzero(np.diff(bins, prepend=-1))  # `bins` is sorted
    totals = np.add.reduceat(weights, starts)
    return totals, *(np.add.reduceat(weights * column, starts) / totals for column in columns)


def _compute_positions(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average the rank with a logarithmic scale, which resolves tails and gaps in the support."""
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    lower, median, upper = np.interp([0.25, 0.5, 0.75], ranks, values)
    scaled = np.arcsinh((values - median) / (upper - lower or 1))
    return (ranks + (scaled - scaled[0]) / (scaled[-1] - scaled[0] or 1)) / 2


def _build_marginal(samples: np.ndarray, sample_weights: np.ndarray | None = None) -> Marginal:
    if sample_weights is None:
        values, counts = np.unique(samples, return_counts=True)
        weights = counts / samples.size
    else:
        values, inverse, counts = np.unique(samples, return_inverse=True, return_counts=True)
        weights = np.bincount(inverse, sample_weights) / sample_weights.sum()
    repeated = np.flatnonzero((counts > 1) & (weights >= _MIN_ATOM_WEIGHT))
    atom_indices = repeated[np.argsort(weights[repeated])[-_MAX_ATOM_COUNT:]]
    atoms, atom_weights = values[atom_indices], weights[atom_indices]
    values, weights = np.delete(values, atom_indices), np.delete(weights, atom_indices)
    distinct_count, positions = values.size, np.empty(0)
    if distinct_count:
        positions = _compute_positions(values, weights)
        cells = (positions * _CELL_COUNT).astype(int)
        weights, values, positions = average_bins(cells, weights, values, positions)
    return Marginal(atoms, atom_weights, values, weights, positions, distinct_count)


def _sample_normal_grid(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a randomly shifted grid, and the standard normal density on it up to a factor."""
    scores = _MAX_NORMAL_SCORE * (2 * (np.arange(_CELL_COUNT) + rng.random()) / _CELL_COUNT - 1)
    return scores, np.exp(-0.5 * scores**2)


def _convert_to_real_array(values: Any, description: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{description} has rows of different lengths") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{description} has dtype={array.dtype}, and must hold real numbers")
    if not array.size or not np.isfinite(array).all():
        raise InputError(f"{description} must hold finite numbers; it has shape={array.shape}")
    return array.astype(float, copy=False)


def _resolve_mixture(mixture: Mixture, n: int) -> Prior:
    def tabulate(_: int, rng: np.random.Generator) -> Marginal:
        scores, densities = _sample_normal_grid(rng)
        values = np.array(mixture.means)[:, None] + np.outer(mixture.deviations, scores)
        weights = np.outer(mixture.weights, densities)
        return _build_marginal(values[weights > 0], weights[weights > 0])

    return Prior(lambda rng: mixture.sample(n, rng), tabulate, mixture)


def _resolve_distribution(quantile_function: Callable[..., Any], n: int) -> Prior:
    def compute_quantiles(probabilities: np.ndarray) -> np.ndarray:
        try:
            quantiles = quantile_function(probabilities)
        except TypeError as error:
            raise InputError(f"signal is a distribution without its parameters: {error}") from None
        return _convert_to_real_array(quantiles, "a sample of the distribution in `signal`")

    def tabulate(_: int, rng: np.random.Generator) -> Marginal:
        scores, densities = _sample_normal_grid(rng)
        return _build_marginal(compute_quantiles(ndtr(scores)), densities)

    return Prior(lambda rng: compute_quantiles(rng.random(n)), tabulate)


def _resolve_sampler(sampler: Callable[..., Any], n: int) -> Prior:
    def sample(rng: np.random.Generator) -> np.ndarray:
        values = _convert_to_real_array(sampler(n, rng), "the result of signal(n, rng)")
        if values.size != n:
            raise InputError(f"signal(n, rng) returned shape={values.shape} for n={n}")
        return values

    def tabulate(sample_count: int, rng: np.random.Generator) -> Marginal:
        return _build_marginal(np.array([sample(rng) for _ in range(math.ceil(sample_count / n))]))

    return Prior(sample, tabulate)


def _resolve_array(array: np.ndarray) -> Prior:
    get_marginal = cache(lambda: _build_marginal(array))
    return Prior(lambda _: array, lambda *_: get_marginal())


def _resolve_name(name: str | Path, n: int) -> Prior:
    if name == "sparse":
        return _resolve_mixture(Mixture(), n)
    source = resolve_signal(name)
    shape = (math.isqrt(n),) * 2 if source.ndim == 2 else (n,)
    return _resolve_sampler(lambda _, rng: source.sample(shape, rng), math.prod(shape))


def list_parameters(function: Any, name: str, form: str) -> list[str]:
    """Return the parameters after the first two. Raise `InputError` unless it has the `form`.

    `shape` and `rng` may be required too, since a denoiser receives them by name.
    """
    try:
        signature = inspect.signature(function, annotation_format=Format.STRING)
    except ValueError:  # compiled functions may have no signature
        return []
    further_names = list(signature.parameters)[2:]
    try:
        signature.bind(None, None, **dict.fromkeys({"shape", "rng"}.intersection(further_names)))
    except TypeError as error:
        label = getattr(function, "__name__", type(function).__name__)
        raise InputError(f"{name}={label} cannot be called as {form}: {error}") from None
    return further_names


def resolve_prior(signal: Any, n: int | None) -> Prior:
    """Return the prior for any form of `signal`. `n` is the length of a sampled signal."""
    size = DEFAULT_SIZE if n is None else require_count("n", n)
    if isinstance(signal, Mixture):
        return _resolve_mixture(signal, size)
    if quantile_function := getattr(signal, "ppf", None) or getattr(signal, "icdf", None):
        return _resolve_distribution(quantile_function, size)
    if callable(signal):
        list_parameters(signal, "signal", "sampler(n, rng)")
        return _resolve_sampler(signal, size)
    if isinstance(signal, str | Path):
        return _resolve_name(signal, size)
    if not (isinstance(signal, list | tuple) or hasattr(signal, "__array__")) or np.isscalar(
        signal
    ):
        raise InputError(f"signal={signal!r:.80} must be {_SIGNAL_FORMS}")
    array = _convert_to_real_array(signal, "signal")
    if n not in (None, array.size):
        raise InputError(f"n={n} differs from the size of signal, which has shape={array.shape}")
    return _resolve_array(array)

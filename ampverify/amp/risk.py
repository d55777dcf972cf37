"""A denoiser's risk: its mean squared error on the signal plus Gaussian noise of level sigma.

The risk has several independent estimates, called chains, whose spread gives a standard error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ampverify.amp.arguments import as_result_array
from ampverify.amp.posterior import create_posterior_mean
from ampverify.amp.priors import Marginal, Prior, average_bins, list_parameters, resolve_prior
from ampverify.amp.state_evolution import DEFAULT_CHAIN_COUNT
from ampverify.errors import InputError, require_count, require_memory
from ampverify.stats.streams import Seed, create_generator

type Denoise = Callable[[np.ndarray, float], np.ndarray]

BAYES = "bayes"
# Coordinates in all chains, for a denoiser that is not separable: a sparse signal's error is
# then known to about 2%.
_DEFAULT_SAMPLE_COUNT = 2**18
_BIN_COUNT = 128
# The noise grid of one value. Its spacing of 1/2 integrates a smooth function to rounding error.
_MAX_NOISE, _MIN_NODE_COUNT = 7, 28
_NODES_PER_WEIGHT = 2048  # a point mass gets more nodes, since no other value averages its kinks
_PROBE_NOISE_LEVELS = (1, 0.1, 1e-3)  # in units of the signal; a threshold may zero all at one
_SEPARABILITY_TOLERANCE = 1e-6  # above the rounding error of float32 code


class CheckedDenoiser:
    """A user's `denoise(v, sigma)`, which also receives `shape` and `rng` if it names them."""

    def __init__(self, denoise: Any, rng: np.random.Generator) -> None:
        if not callable(denoise):
            raise InputError(f"denoise={denoise!r:.80} must be denoise(v, sigma) or {BAYES!r}")
        self._names = list_parameters(denoise, "denoise", "denoise(v, sigma)")
        self._denoise, self.rng = denoise, rng

    def __call__(self, v: np.ndarray, sigma: float) -> np.ndarray:
        """Return the estimate. The denoiser may overwrite `v`."""
        values = {"shape": v.shape, "rng": self.rng}
        keywords = {name: value for name, value in values.items() if name in self._names}
        result = self._denoise(v, sigma, **keywords)
        return as_result_array(result, v.shape, f"denoise(v, sigma={sigma:.3g})")


def detect_shape(denoise: Denoise, signal: np.ndarray) -> tuple[int, ...]:
    """Return the shape of `signal`, or a square if the denoiser accepts only that."""
    sigma, side = math.sqrt(np.mean(signal**2)) or 1.0, math.isqrt(signal.size)
    try:
        denoise(signal.copy(), sigma)
    except Exception as error:  # the user's code may raise anything
        if isinstance(error, InputError) or signal.shape != (side**2,):
            raise
        try:
            denoise(signal.reshape(side, side).copy(), sigma)
        except Exception:
            raise error from None
        return side, side
    return signal.shape


def _is_separable(denoise: Denoise, signal: np.ndarray, rng: np.random.Generator) -> bool:
    """Test whether an entry's estimate ignores its index, the other entries and their number."""
    scale = math.sqrt(np.mean(signal**2)) or 1.0
    for level in _PROBE_NOISE_LEVELS:
        sigma = level * scale
        v = signal + sigma * rng.standard_normal(signal.shape)
        indices = rng.permutation(v.size)[: (v.size + 1) // 2]
        kept, expected = v.ravel()[indices], denoise(v, sigma).ravel()[indices]
        # The other entries are larger, so that every norm and quantile of the input changes.
        others = 4 * scale * (1 + rng.random(v.size))
        try:
            actual = denoise(np.concatenate([kept, others]), sigma)[: kept.size]
        except Exception:  # it needs the signal's own shape
            return False
        if not np.allclose(
            actual, expected, _SEPARABILITY_TOLERANCE, _SEPARABILITY_TOLERANCE * sigma
        ):
            return False
    return True


class _QuadratureChain:
    """For a separable denoiser: the prior in bins, times a randomly shifted grid of noise."""

    def __init__(self, denoise: Denoise, marginal: Marginal, rng: np.random.Generator) -> None:
        centres, masses = marginal.atoms, marginal.atom_weights
        deviations = np.zeros(centres.size)
        minimum, maximum = centres, centres
        if marginal.distinct_count:
            bins = (marginal.positions * _BIN_COUNT + rng.random()).astype(int)
            values = marginal.values
            totals, means, squares = average_bins(bins, marginal.weights, values, values**2)
            starts = np.flatnonzero(np.diff(bins, prepend=-1))
            centres, masses = np.append(centres, means), np.append(masses, totals)
            deviations = np.append(deviations, np.sqrt(np.maximum(squares - means**2, 0)))
            minimum = np.append(minimum, np.minimum.reduceat(values, starts))
            maximum = np.append(maximum, np.maximum.reduceat(values, starts))
        counts = np.maximum(_MIN_NODE_COUNT, (_NODES_PER_WEIGHT * masses).astype(int))
        owners = np.repeat(np.arange(counts.size), counts)
        nodes = np.arange(owners.size) - (np.cumsum(counts) - counts)[owners]
        fractions = (nodes + rng.random(counts.size)[owners]) / counts[owners]
        self._noise = _MAX_NOISE * (2 * fractions - 1)
        densities = np.exp(-0.5 * self._noise**2)
        self._weights = densities * (masses / np.bincount(owners, densities))[owners]
        # Alternate nodes lie on either side of a bin's mean, which keeps its variance. They stay
        # inside the bin, since a denoiser may rely on the support of the prior.
        signal = centres[owners] + np.where(nodes % 2, 1, -1) * deviations[owners]
        self._signal = np.clip(signal, minimum[owners], maximum[owners])
        self._denoise, self.power = denoise, float(self._weights @ self._signal**2)

    def evaluate(self, sigma: float) -> float:
        errors = self._denoise(self._signal + sigma * self._noise, sigma) - self._signal
        return float(self._weights @ (errors * errors))

    def resample_noise(self) -> None:
        """The grid stays, since its error is negligible beside that of sampled noise."""


class _MonteCarloChain:
    """For any denoiser: whole signals, each with one sample of noise."""

    def __init__(self, denoise: Denoise, signals: np.ndarray, rng: np.random.Generator) -> None:
        self._denoise, self._signals, self._rng = denoise, signals, rng
        self._noise, self.power = np.empty_like(signals), float(np.mean(signals**2))
        self.resample_noise()

    def evaluate(self, sigma: float) -> float:
        total = 0.0
        for signal, noise in zip(self._signals, self._noise, strict=True):
            errors = self._denoise(signal + sigma * noise, sigma) - signal
            total += float(np.vdot(errors, errors))
        return total / self._signals.size

    def resample_noise(self) -> None:
        """Fix the energy of the noise at its mean, which removes much of the sampling error."""
        self._rng.standard_normal(out=self._noise)
        self._noise *= math.sqrt(self._noise.size / np.vdot(self._noise, self._noise))


@dataclass(frozen=True)
class Risk:
    """Each chain is a deterministic function of sigma until its noise is resampled."""

    chains: list[_QuadratureChain] | list[_MonteCarloChain]
    method: str

    @property
    def power(self) -> float:
        """The signal's mean square."""
        return float(np.mean([chain.power for chain in self.chains]))

    def evaluate(self, sigma: float) -> np.ndarray:
        """Return each chain's estimate of the risk."""
        return np.array([chain.evaluate(float(sigma)) for chain in self.chains])


def compute_standard_error(chain_values: np.ndarray) -> Any:
    """Return the standard error of the mean over the first axis."""
    return np.std(chain_values, axis=0, ddof=1) / math.sqrt(len(chain_values))


def _create_quadrature_risk(
    denoise: Denoise | None, prior: Prior, sample_count: int, rng: np.random.Generator
) -> Risk:
    chains = []
    for _ in range(DEFAULT_CHAIN_COUNT):
        marginal = prior.tabulate(math.ceil(sample_count / DEFAULT_CHAIN_COUNT), rng)
        chain_denoiser = denoise or create_posterior_mean(prior, marginal)
        chains.append(_QuadratureChain(chain_denoiser, marginal, rng))
    return Risk(chains, "quadrature")


def _create_monte_carlo_risk(
    denoise: Denoise,
    prior: Prior,
    shape: tuple[int, ...],
    sample_count: int,
    rng: np.random.Generator,
) -> Risk:
    total_count = max(2, math.ceil(sample_count / math.prod(shape)))
    chain_count = min(DEFAULT_CHAIN_COUNT, total_count)
    require_memory(16 * total_count * math.prod(shape), f"sampling with samples={sample_count}")
    chains = []
    for _ in range(chain_count):
        signals = [prior.sample(rng).reshape(shape) for _ in range(total_count // chain_count)]
        chains.append(_MonteCarloChain(denoise, np.array(signals), rng))
    return Risk(chains, "Monte Carlo")


def create_risk(
    denoise: Any, signal: Any, n: int | None, samples: int | None, rng: Seed, separable_samples: int
) -> Risk:
    """Validate the public arguments, and choose quadrature if the denoiser is separable.

    `separable_samples` is the default of `samples` for a separable denoiser.
    """
    generator = create_generator(rng)
    is_bayes = isinstance(denoise, str) and denoise == BAYES
    checked = None if is_bayes else CheckedDenoiser(denoise, generator)
    prior = resolve_prior(signal, n)
    sample_count = None if samples is None else require_count("samples", samples)
    if checked:
        example = prior.sample(generator)
        example = example.reshape(detect_shape(checked, example))
    if checked is None or _is_separable(checked, example, generator):
        risk = _create_quadrature_risk(checked, prior, sample_count or separable_samples, generator)
    else:
        sample_count = sample_count or _DEFAULT_SAMPLE_COUNT
        risk = _create_monte_carlo_risk(checked, prior, example.shape, sample_count, generator)
    if not 0 < risk.power < math.inf:
        raise InputError(f"signal has mean square {risk.power:g}, which must be above 0 and finite")
    return risk

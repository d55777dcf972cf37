"""The Bayes-optimal denoiser of a prior with independent coordinates."""

import math
from dataclasses import dataclass

import numpy as np

from ampverify.amp.priors import Marginal, Prior

_MAX_COMPONENT_COUNT = 48
# In units of the distance between components. The fitted density then has a ripple of about 1%.
_KERNEL_WIDTH = 0.5
_MIN_RELATIVE_DEVIATION = 0.25  # of the distance to the nearest component
_MIN_COMPONENT_SHARE = 1e-3  # of some value's weight; a component in a gap has less
_BLOCK_ENTRY_COUNT = 2**15  # inputs times components, so that every array stays in cache


@dataclass(frozen=True)
class PosteriorMean:
    """`denoise(v, sigma)` for a mixture of Gaussians. A variance of 0 is a point mass."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def __call__(self, v: np.ndarray, sigma: float) -> np.ndarray:
        means, variances = self.means[:, None], self.variances[:, None]
        totals = variances + sigma**2
        log_factors = np.log(self.weights)[:, None] - 0.5 * np.log(totals)
        inputs, estimates = v.ravel(), np.empty(v.size)
        block_size = _BLOCK_ENTRY_COUNT // means.size
        for start in range(0, v.size, block_size):
            offsets = inputs[start : start + block_size] - means
            logs = log_factors - offsets**2 * (0.5 / totals)
            # A subnormal result is slow to compute, and exp(-100) is as negligible.
            likelihoods = np.exp(np.maximum(logs - logs.max(axis=0), -100))
            conditional_means = means + offsets * (variances / totals)
            weighted_sums = np.einsum("kv,kv->v", likelihoods, conditional_means)
            estimates[start : start + block_size] = weighted_sums / likelihoods.sum(axis=0)
        return estimates.reshape(v.shape)


def _fit_components(marginal: Marginal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Smooth the density by overlapping Gaussians, each with the moments of its own values."""
    count = min(_MAX_COMPONENT_COUNT, math.isqrt(marginal.distinct_count))
    distances = marginal.positions * count - (np.arange(count) + 0.5)[:, None]
    shares = np.exp(-0.5 * (distances / _KERNEL_WIDTH) ** 2)
    shares /= shares.sum(axis=0)
    masses = shares[shares.max(axis=1) > _MIN_COMPONENT_SHARE] * marginal.weights
    weights = masses.sum(axis=1)
    means = masses @ marginal.values / weights
    variances = np.vecdot(masses, (marginal.values - means[:, None]) ** 2) / weights
    if means.size > 1:  # a component that holds one outlier must not become a point mass
        gaps = np.diff(means, prepend=-np.inf, append=np.inf)
        min_deviations = _MIN_RELATIVE_DEVIATION * np.minimum(gaps[:-1], gaps[1:])
        variances = np.maximum(variances, min_deviations**2)
    return weights, means, variances


def create_posterior_mean(prior: Prior, marginal: Marginal) -> PosteriorMean:
    """Return the exact posterior mean of a `Mixture`, or that of a smooth fit to `marginal`."""
    if mixture := prior.mixture:
        table = np.array([mixture.weights, mixture.means, np.square(mixture.deviations)], float)
        return PosteriorMean(*table[:, table[0] > 0])
    table = np.array([marginal.atom_weights, marginal.atoms, np.zeros(marginal.atoms.size)])
    if marginal.distinct_count:
        table = np.hstack([table, _fit_components(marginal)])
    return PosteriorMean(*table)

"""Denoisers for the zoo. Each takes (v, sigma) and returns (estimate, divergence)."""

import numpy as np


def threshold_soft(v, sigma):
    estimate = np.sign(v) * np.maximum(np.abs(v) - 1.5 * sigma, 0)
    return estimate, np.count_nonzero(estimate)


def threshold_garrote(v, sigma):
    kept = np.abs(v) > 1.8 * sigma
    shrink = (1.8 * sigma) ** 2 / np.where(kept, v, 1) ** 2
    return kept * v * (1 - shrink), np.sum(kept * (1 + shrink))


def _compute_posterior(v, sigma):
    """Return the posterior probability of a non-zero, and the Wiener gain, at sparsity 0.1."""
    gain = 1 / (1 + sigma**2)
    log_odds = 0.5 * gain * (v / sigma) ** 2 + 0.5 * np.log(1 - gain + 1e-30) - np.log(9)
    return 0.5 + 0.5 * np.tanh(log_odds / 2), gain


def denoise_bayes(v, sigma):
    active, gain = _compute_posterior(v, sigma)
    derivatives = gain * active * (1 + (1 - active) * gain * (v / sigma) ** 2)
    return gain * active * v, derivatives.sum()


def denoise_non_monotone(v, sigma):
    """Not monotone."""
    estimate, divergence = threshold_soft(v, sigma)
    phase = 3 * v / sigma
    return estimate + 0.2 * sigma * np.sin(phase), divergence + 0.6 * np.cos(phase).sum()


def threshold_blocks(v, sigma):
    """Soft thresholding of the norms of blocks of four."""
    blocks = v.reshape(-1, 4)
    shrinkage = np.minimum(2.55 * sigma / np.linalg.norm(blocks, axis=1, keepdims=True), 1)
    return (blocks * (1 - shrinkage)).ravel(), np.sum((shrinkage < 1) * (4 - 3 * shrinkage))


def denoise_windowed(v, sigma):
    """A smooth gain from the energy of three neighbours, with no exact zeros."""
    energy = (np.roll(v, 1) ** 2 + 2 * v**2 + np.roll(v, -1) ** 2) / (10 * sigma**2)
    gain = energy**3 / (1 + energy**3)
    gain_term = 3 * energy**2 / (1 + energy**3) ** 2 * 0.4 * (v / sigma) ** 2
    return gain * v, np.sum(gain + gain_term)


def denoise_bayes_without_chain_rule(v, sigma):
    active, gain = _compute_posterior(v, sigma)
    return gain * active * v, np.sum(gain * active)


def create_gated_denoiser(fault):
    """v times a logistic gate, written so that it is right until |v|/sigma is in the hundreds."""

    def denoise(v, sigma):
        size = np.abs(v) / sigma
        if fault == "overflow":
            gate = np.exp(2 * size - 5) / (1 + np.exp(2 * size - 5))
        else:
            gate = np.exp(-size) / (np.exp(-size) + np.exp(5 - 3 * size))
        return gate * v, np.sum(gate * (1 + 2 * size * (1 - gate)))

    return denoise


def add_monte_carlo_divergence(denoise, redrawn=False):
    """The divergence from a Monte Carlo probe, drawn from NumPy's global state."""

    def denoise_with_divergence(v, sigma):
        estimate, step = denoise(v, sigma)[0], sigma / 1000
        probe = np.random.standard_normal(v.size)
        change = (denoise(v + step * probe, sigma)[0] - estimate) / step
        return estimate, (np.random.standard_normal(v.size) if redrawn else probe) @ change

    return denoise_with_divergence


def replace_divergence_by_sum(denoise, transform):
    """The sum of the estimate, or of its size, in place of the divergence."""

    def denoise_with_divergence(v, sigma):
        estimate = denoise(v, sigma)[0]
        return estimate, transform(estimate).sum()

    return denoise_with_divergence

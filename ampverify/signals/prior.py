"""The prior of a signal as a Gaussian mixture, and its Bayes-optimal denoiser."""

from dataclasses import dataclass

import numpy as np

_MAX_ATOM_COUNT, _MIN_ATOM_REPEATS = 64, 3
# With fewer samples in a component, a prior fitted to a signal would beat the true prior on it.
_MIN_SAMPLES_PER_COMPONENT, _MAX_COMPONENT_COUNT = 50, 16


@dataclass(frozen=True)
class MixturePrior:
    """The law of independent groups of real coordinates, such as the two parts of a complex entry.

    Component k has the probability `weights[k]`, the mean `means[k]`, and the variance
    `variances[k]` in each coordinate. `is_exact` is false for a fit to a continuous law.
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    is_exact: bool = True

    def denoise(self, v: np.ndarray, noise_var: np.ndarray | float) -> tuple[np.ndarray, ...]:
        """Return the posterior mean and variance, given `v` = signal + noise of shape (n, k).

        `noise_var` is a scalar or has shape (n, 1). The variance has shape (n, 1). Both are for
        one real coordinate, and are constant within a group.
        """
        group_size = self.means.shape[1]
        coordinates = np.ascontiguousarray(v).view(float)
        groups = coordinates.reshape(-1, group_size)
        noise = np.broadcast_to(noise_var, coordinates.shape).reshape(groups.shape)[:, 0]
        totals = self.variances[:, None] + noise
        offsets = groups - self.means[:, None]
        logits = np.log(self.weights)[:, None] - group_size / 2 * np.log(totals)
        logits -= np.einsum("kgd,kgd->kg", offsets, offsets) / (2 * totals)
        probabilities = np.exp(logits - logits.max(axis=0))
        probabilities /= probabilities.sum(axis=0)
        gains = self.variances[:, None] / totals
        component_means = self.means[:, None] + gains[..., None] * offsets
        mean = np.einsum("kg,kgd->gd", probabilities, component_means)
        spreads = np.mean((component_means - mean) ** 2, axis=2) + gains * noise
        variance = np.repeat(np.sum(probabilities * spreads, axis=0), group_size)
        return (
            mean.reshape(coordinates.shape).view(v.dtype),
            variance.reshape(coordinates.shape).mean(axis=1, keepdims=True),
        )


def fit_prior(signal: np.ndarray) -> MixturePrior:
    """Return a law of independent entries with the histogram of `signal`.

    Each repeated value is an atom. The other values are split by quantile into Gaussian components.
    """
    entries = signal.ravel()
    values, counts = np.unique(entries, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[:_MAX_ATOM_COUNT]
    atoms = values[frequent[counts[frequent] >= _MIN_ATOM_REPEATS]]
    groups = [entries[entries == atom] for atom in atoms]
    remainder = entries[~np.isin(entries, atoms)]
    if remainder.size:
        order = np.argsort(np.abs(remainder) if np.iscomplexobj(remainder) else remainder)
        count = np.clip(remainder.size // _MIN_SAMPLES_PER_COMPONENT, 1, _MAX_COMPONENT_COUNT)
        groups += np.array_split(remainder[order], count)
    coordinates = [group[:, None].view(float) for group in groups]
    return MixturePrior(
        np.array([group.size / entries.size for group in groups]),
        np.array([group.mean(axis=0) for group in coordinates]),
        np.array([group.var(axis=0).mean() for group in coordinates]),
        is_exact=not remainder.size,
    )

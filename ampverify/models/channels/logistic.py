"""y = sign(A x + logistic noise)."""

import math

lazy import numpy as np

from ampverify.models.channels.sign import SignChannel

_NODE_COUNT, _MAX_NODE = 81, 6.0  # a grid for a standard normal variable


class LogisticChannel(SignChannel):
    default_noise_var = math.pi**2 / 300  # the variance of a logistic law of scale 0.1

    @property
    def noise_scale(self) -> float:
        """The scale of the logistic law of one real coordinate."""
        return math.sqrt(self.component_noise_var * (3 / math.pi**2))

    def sample_noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.logistic(0, self.noise_scale, self.component_count * count).view(self.dtype)

    def compute_score(
        self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        nodes = np.linspace(-_MAX_NODE, _MAX_NODE, _NODE_COUNT)[:, None, None]
        margins = y.view(float) * (mean.view(float) + np.sqrt(variance) * nodes) / self.noise_scale
        logits = -np.logaddexp(0, -margins) - nodes**2 / 2
        weights = np.exp(logits - logits.max(axis=0))
        weights /= weights.sum(axis=0)
        shift, square = np.sum(weights * nodes, axis=0), np.sum(weights * nodes**2, axis=0)
        return (shift / np.sqrt(variance)).view(self.dtype), (1 - square + shift**2) / variance

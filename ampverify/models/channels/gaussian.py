"""y = A x + noise. GAMP is then the linear recursion in other variables."""

lazy import numpy as np

from ampverify.models.channels.channel import Channel


class GaussianChannel(Channel):
    is_additive = True
    estimator_name = "linear"

    def transform(self, noisy: np.ndarray) -> np.ndarray:
        return noisy

    def compute_score(
        self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        precision = np.broadcast_to(1 / (variance + self.component_noise_var), y.shape)
        return precision * (y - mean), precision

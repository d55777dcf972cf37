"""y = sign(A x + Gaussian noise), the probit channel. A complex entry has a sign for each part."""

lazy import numpy as np

from ampverify.models.channels.interval import IntervalChannel


class SignChannel(IntervalChannel):
    determines_scale = False
    estimator_name = "sign-gamp"

    def transform(self, noisy: np.ndarray) -> np.ndarray:
        return np.where(noisy.view(float) > 0, 1.0, -1.0).view(self.dtype)

    def get_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(y > 0, 0, -np.inf), np.where(y > 0, np.inf, 0)

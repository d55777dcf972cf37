"""y = |A x + noise|, as in phase retrieval."""

lazy import numpy as np
lazy from scipy import special

from ampverify.models.channels.channel import Channel

_COMPLEX_DAMPING = 0.6


class ModulusChannel(Channel):
    default_ratio = 2.0  # without phases, recovery needs more measurements
    determines_scale = False
    needs_start = True

    @property
    def damping(self) -> float:
        """With complex data, an undamped step overshoots the signal's norm by its whole error."""
        return _COMPLEX_DAMPING if self.dtype is complex else 1.0

    def transform(self, noisy: np.ndarray) -> np.ndarray:
        return np.abs(noisy)

    def compute_score(
        self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        total = variance + self.component_noise_var
        concentration = y * np.abs(mean) / total
        # The posterior mean of the cosine between A x + noise and `mean`.
        if self.dtype is complex:
            cosine = special.i1e(concentration) / special.i0e(concentration)
        else:
            cosine = np.tanh(concentration)
        posterior_variance = y**2 * (1 - cosine**2) / self.component_count
        return (y * cosine * np.sign(mean) - mean) / total, (1 - posterior_variance / total) / total

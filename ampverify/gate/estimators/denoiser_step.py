"""One denoising step of a trajectory, with or without the solver's own pseudo-data."""

import numpy as np

from ampverify.gate.estimators.single_index import compute_rank_variation, estimate_mean_derivative
from ampverify.gate.estimators.stein_regression import regress_on_noises
from ampverify.models.problem import Trajectory

_MAX_SEPARABLE_VARIATION = 0.03  # a rank variation above it shows a non-separable denoiser


class DenoiserStep:
    """Step t. `target` is a function of the pseudo-data: the estimate, or the pseudo-data itself.

    `previous_target` is that of step t - 1, and `noise_scale` is the unit of a fit's residual.
    """

    def __init__(self, trajectory: Trajectory, t: int) -> None:
        targets = trajectory.estimates if trajectory.pseudo_data is None else trajectory.pseudo_data
        self._signal = trajectory.problem.get_signal()
        self.has_pseudo_data = trajectory.pseudo_data is not None
        self.estimate = trajectory.estimates[t]
        self.target, self.previous_target = targets[t], targets[t - 1]
        self.has_changed = not np.array_equal(self.target, self.previous_target)
        self.noise_scale = 2 * float(np.std(self._remove_signal(self.target)))

    def _remove_signal(self, v: np.ndarray) -> np.ndarray:
        return v - self._signal * (v @ self._signal) / (self._signal @ self._signal)

    def estimate_derivative(self, v: np.ndarray, previous_weight: float = 0.0) -> float:
        """Return the denoiser's mean derivative in `v`, by Stein's lemma if it is not separable."""
        if not self.has_pseudo_data:
            denoised = self.estimate - previous_weight * self.previous_target
            return estimate_mean_derivative(v, denoised)
        if compute_rank_variation(v, self.estimate) < _MAX_SEPARABLE_VARIATION:
            return estimate_mean_derivative(v, self.estimate)
        noise = self._remove_signal(v)
        derivatives, _ = regress_on_noises(noise[None], v - noise, np.array([self.estimate] * 2))
        return float(derivatives[0])

"""What the two estimators of r <- y - A x + b r, x <- g(x + A' r) share."""

from typing import Any

import numpy as np

from ampverify.models.problem import Trajectory
from ampverify.stats.moments import compute_excess_kurtosis

MISFIT = "its estimates do not follow x <- g(x + A'r), r <- y - A x + b r with the usual damping"


class ResidualCache:
    """The residuals y - A x_t of a trajectory and their back-projections, as real vectors.

    Every residual that a solver forms is a combination of these, so two products serve all steps.
    A complex problem is treated as a real one of twice the size, whose denoiser acts on pairs.
    """

    def __init__(self, trajectory: Trajectory) -> None:
        problem, signal = trajectory.problem, trajectory.problem.get_signal()
        # Subtracting the signal first keeps rounding small relative to the error, at every step.
        vectors = np.vstack([signal, trajectory.estimates[1:-1] - signal])
        products = problem.matrix.multiply(vectors)
        residuals = np.vstack([problem.y, problem.y - products[0] - products[1:]])
        self.signal = signal.view(float)
        self.estimates = trajectory.estimates.view(float)
        self.residuals = residuals.view(float)
        self.backprojections = problem.matrix.multiply(residuals, adjoint=True).view(float)
        self.ratio = problem.y.size / signal.size

    def has_changed(self, t: int) -> bool:
        """Return whether estimate t + 1 differs from estimate t; a solver may stop early."""
        return not np.array_equal(self.estimates[t + 1], self.estimates[t])

    def compute_step_statistics(
        self, t: int, residual: np.ndarray, pseudo_data: np.ndarray
    ) -> dict[str, Any]:
        """Return the fields of a `CoefficientEstimate` that describe estimate t and its noise."""
        noise = pseudo_data - self.signal
        return {
            "noise_variance_error": np.mean(noise * noise) / np.mean(residual * residual) - 1,
            "noise_kurtosis": compute_excess_kurtosis(noise),
            "estimate_l1_norm": np.abs(self.estimates[t]).sum() / residual.size,
        }

"""The error of each estimate of a trajectory, scaled so that an estimate of zero has error 1."""

import numpy as np

from ampverify.models.problem import Trajectory


def compute_squared_errors(trajectory: Trajectory) -> np.ndarray:
    """Return the squared distance to the signal, over the signal's energy."""
    signal = trajectory.problem.get_signal().view(float)
    differences = trajectory.estimates[1:].view(float) - signal
    return np.sum(differences**2, axis=1) / (signal @ signal)


def compute_aligned_errors(trajectory: Trajectory, row_count: int) -> np.ndarray:
    """Return the fraction of the signal's energy outside the span of the estimate's columns.

    It does not depend on the estimate's sign, phase or scale, or on a rotation of its columns.
    """
    signal = trajectory.problem.get_signal().reshape(row_count, -1)
    estimates = trajectory.estimates[1:].reshape(len(trajectory.estimates) - 1, row_count, -1)
    if not np.isfinite(estimates).all():
        return np.full(len(estimates), np.nan)
    magnitudes = np.abs(estimates).max(axis=(1, 2), keepdims=True)
    estimates = estimates / np.where(magnitudes > 0, magnitudes, 1)  # squares could overflow
    adjoints = estimates.conj().swapaxes(1, 2)
    weights = np.linalg.pinv(adjoints @ estimates, hermitian=True) @ (adjoints @ signal)
    residuals = signal - estimates @ weights
    return np.sum(np.abs(residuals) ** 2, axis=(1, 2)) / np.sum(np.abs(signal) ** 2)

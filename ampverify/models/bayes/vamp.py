"""Generalized VAMP, which is VAMP under the Gaussian channel."""

import numpy as np

from ampverify.models.bayes.posterior import (
    MIN_VARIANCE,
    Posterior,
    create_initial_posterior,
    has_converged,
)
from ampverify.models.channels.channel import Channel
from ampverify.models.problem import Problem
from ampverify.signals.prior import MixturePrior

_MIN_SLOPE = 1e-10  # an extrinsic estimate needs a mean slope strictly between 0 and 1


class _RidgeRegression:
    def __init__(self, entries: np.ndarray) -> None:
        self._adjoint, self._is_wide = entries.conj().T, entries.shape[0] <= entries.shape[1]
        gram = entries @ self._adjoint if self._is_wide else self._adjoint @ entries
        self._eigenvalues, self._basis = np.linalg.eigh(gram)

    def solve(self, residual: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
        """Return W `residual` and the trace of W A, where W = (A'A + ridge)^-1 A'."""
        gains = 1 / (self._eigenvalues + ridge)
        inner = residual if self._is_wide else self._adjoint @ residual
        solution = self._basis @ (gains[:, None] * (self._basis.conj().T @ inner))
        return self._adjoint @ solution if self._is_wide else solution, gains @ self._eigenvalues


def _compute_extrinsic(
    output: np.ndarray, slope: float, mean: np.ndarray, variance: float
) -> tuple[np.ndarray, float]:
    """Remove from `output` its input `mean`, which has `variance` and the mean `slope` in it."""
    slope = np.clip(slope, _MIN_SLOPE, 1 - _MIN_SLOPE)
    return (output - slope * mean) / (1 - slope), variance * slope / (1 - slope) + MIN_VARIANCE


def run_bayes_vamp(
    problem: Problem, prior: MixturePrior, channel: Channel, step_count: int
) -> np.ndarray:
    """Return the estimate after `step_count` steps."""
    entries, (m, n) = problem.matrix.toarray(), problem.matrix.shape
    x, y = create_initial_posterior(problem, prior), problem.y.reshape(m, -1)
    regression = _RidgeRegression(entries)
    x_mean, x_variance = x.mean, x.variance.mean()
    z_mean, z_variance = entries @ x_mean, x_variance * np.linalg.norm(entries) ** 2 / m
    for _ in range(step_count):
        score, curvature = channel.compute_score(y, z_mean, z_variance)
        observed, observed_variance = _compute_extrinsic(
            z_mean + z_variance * score, 1 - z_variance * curvature.mean(), z_mean, z_variance
        )
        ridge = observed_variance / x_variance
        update, trace = regression.solve(observed - entries @ x_mean, ridge)
        linear = x_mean + update
        new_z_mean, z_variance = _compute_extrinsic(
            entries @ linear, trace / m, observed, observed_variance
        )
        z_mean = channel.damping * new_z_mean + (1 - channel.damping) * z_mean
        v, noise_var = _compute_extrinsic(linear, 1 - trace / n, x_mean, x_variance)
        previous, x = x, Posterior(*prior.denoise(v, noise_var))
        if has_converged(previous, x):
            break
        x_mean, x_variance = _compute_extrinsic(x.mean, x.variance.mean() / noise_var, v, noise_var)
    return x.mean

"""Sum-product GAMP, with one variance for each block of the matrix."""

import numpy as np

from ampverify.models.bayes.posterior import (
    MIN_VARIANCE,
    Posterior,
    create_initial_posterior,
    has_converged,
)
from ampverify.models.channels.channel import Channel
from ampverify.models.design_matrices import multiply_columns
from ampverify.models.problem import Problem
from ampverify.signals.prior import MixturePrior


def run_bayes_gamp(
    problem: Problem, prior: MixturePrior, channel: Channel, step_count: int
) -> np.ndarray:
    """Return the estimate after `step_count` steps."""
    assert problem.ensemble
    matrix, ensemble, (m, n) = problem.matrix, problem.ensemble, problem.matrix.shape
    rows = np.zeros(m, int) if ensemble.row_blocks is None else ensemble.row_blocks
    columns = np.zeros(n, int) if ensemble.column_blocks is None else ensemble.column_blocks
    x, y = create_initial_posterior(problem, prior), problem.y.reshape(m, -1)
    score, damped_mean = np.zeros_like(y), x.mean
    for step in range(step_count):
        weight = channel.damping if step else 1.0
        output_variance = (ensemble.variances @ np.bincount(columns, x.variance[:, 0]))[rows, None]
        output_mean = multiply_columns(matrix, x.mean) - output_variance * score
        if channel.is_additive:  # the measured variance is the more stable in a small block
            energies = np.bincount(rows, np.mean(np.abs(y - output_mean) ** 2, axis=1))
            total = (energies / np.bincount(rows))[rows, None]
            output_variance = (total - channel.noise_var) / channel.component_count
        new_score, curvature = channel.compute_score(y, output_mean, output_variance + MIN_VARIANCE)
        score = weight * new_score + (1 - weight) * score
        damped_mean = weight * x.mean + (1 - weight) * damped_mean
        precisions = np.bincount(rows, curvature.mean(axis=1)) @ ensemble.variances
        noise_var = 1 / np.maximum(precisions, MIN_VARIANCE)[columns, None]
        v = damped_mean + noise_var * multiply_columns(matrix, score, adjoint=True)
        previous, x = x, Posterior(*prior.denoise(v, noise_var))
        if has_converged(previous, x):
            break
    return x.mean

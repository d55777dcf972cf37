"""AMP for Y = (snr/n) U V' + W, where the columns of V are nearly orthogonal."""

import numpy as np

from ampverify.models.bayes.posterior import MIN_VARIANCE, Posterior
from ampverify.models.design_matrices import DesignMatrix, multiply_columns
from ampverify.signals.prior import MixturePrior


def run_bayes_low_rank_amp(
    matrix: DesignMatrix,
    start: Posterior,
    priors: tuple[MixturePrior, MixturePrior],
    snr: float,
    product_count: int,
) -> np.ndarray:
    """Alternate between U and V, whose `priors` are in that order, and return the last estimate."""
    n, x, memory = matrix.shape[1], start, np.zeros((1, 1))
    for index in range(product_count):
        side = index % 2
        field = multiply_columns(matrix, x.mean, adjoint=bool(side))
        field -= snr * x.variance.sum() / n * memory
        overlap = np.sum(x.mean**2) / (n * x.mean.shape[1]) + MIN_VARIANCE
        posterior = priors[side].denoise(field / (snr * overlap), 1 / (snr**2 * overlap))
        memory, x = x.mean, Posterior(*posterior)
    return x.mean

"""Test functions of AMP iterates, less their limits under state evolution.

The error in <f, g>/n is relative to the limit of |f| |g|/n. Arrays have a leading batch axis.
"""

import math

import numpy as np

from ampverify.amp import StateEvolution
from ampverify.stats.moments import compute_excess_kurtosis, compute_skewness

ONSAGER_STATISTIC = "relative error of the Onsager term"


def list_statistic_names(step_count: int, z: str = "z", u: str = "u") -> list[str]:
    """Name the columns of `compute_test_function_errors`."""
    steps = range(1, step_count + 1)
    return [
        *(f"error in <{z}_{t}, {z}_{s}>/n" for t in steps for s in range(1, t + 1)),
        *(f"error in <{z}_{t}, {u}_{s}>/n" for t in steps for s in steps),
        *(
            f"error in the {order} moment of {z}_{t}"
            for order in ("third", "fourth")
            for t in steps
        ),
    ]


def compute_cross_errors(
    z: np.ndarray, u: np.ndarray, covariance: np.ndarray, mean_derivatives: np.ndarray
) -> np.ndarray:
    """Return <z_t, u_s>/n less its limit, which Stein's lemma gives from E du/dz."""
    return z @ u.mT / z.shape[-1] - covariance @ mean_derivatives.T


def compute_test_function_errors(
    z: np.ndarray, covariance: np.ndarray, cross_errors: np.ndarray, input_variances: np.ndarray
) -> np.ndarray:
    """Return one row for each replicate. `input_variances` holds the limits of |u_s|^2/n."""
    replicate_count, step_count, n = z.shape
    variances = covariance.diagonal()
    product_errors = (z @ z.mT / n - covariance) / np.sqrt(np.outer(variances, variances))
    cross_errors = cross_errors / np.sqrt(np.outer(variances, input_variances))
    # Standardising by a run's own variance halves the noise. The mean kurtosis of n independent
    # Gaussians is then exactly 3 n/(n + 2).
    kurtosis_errors = (compute_excess_kurtosis(z) + 3) * (n + 2) / (3 * n) - 1
    return np.hstack(
        [
            product_errors[:, *np.tril_indices(step_count)],
            cross_errors.reshape(replicate_count, -1),
            compute_skewness(z) / math.sqrt(3),  # the norms of Z and Z^2 are 1 and sqrt(3)
            kurtosis_errors,
        ]
    )


def compute_onsager_errors(
    cross_errors: np.ndarray, onsager: np.ndarray, input_covariance: np.ndarray
) -> np.ndarray:
    """Return the fraction of the Onsager terms that is left in the iterates, by least squares.

    It shows a coefficient that is wrong by a given factor, however small the coefficient is.
    """
    squared_norm = np.sum(onsager * (onsager @ input_covariance))
    return np.sum(cross_errors * onsager, axis=(1, 2)) / (squared_norm or 1)


def compute_stability_errors(z: np.ndarray, u: np.ndarray, evolution: StateEvolution) -> np.ndarray:
    """Return sqrt(n) times the relative errors (4.4) and (4.5), as root mean squares."""
    n, sigma = z.shape[-1], evolution.covariance
    scales = np.sqrt(np.outer(sigma.diagonal(), sigma.diagonal()))
    errors = u @ u.mT / n - sigma, compute_cross_errors(z, u, sigma, evolution.onsager)
    return np.sqrt([n * np.mean((error / scales) ** 2) for error in errors])

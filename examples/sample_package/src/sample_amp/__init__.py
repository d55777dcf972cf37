"""Soft-threshold AMP, as an installable package."""

import numpy as np


def solve(A, y, iterations, onsager_scale=1.0):
    m, n = A.shape
    x, r, estimates = np.zeros(n), y, []
    for _ in range(iterations):
        v = x + A.T @ r
        x = np.sign(v) * np.maximum(np.abs(v) - 1.5 * np.sqrt(r @ r / m), 0)
        r = y - A @ x + onsager_scale * np.count_nonzero(x) / m * r
        estimates.append(x)
    return estimates


def faulty(A, y, iterations):
    """Divide the Onsager term by n instead of m."""
    m, n = A.shape
    return solve(A, y, iterations, onsager_scale=m / n)

"""Correct solvers with the habits of published packages: early stops, medians and conversions.

`factor` scales the Onsager term or the divergence, so 1 is correct.
"""

import numpy as np

from zoo import denoisers, solvers


def solve_tap(A, y, iterations, noise_var, weight=0.7, factor=1.0):
    """Krzakala et al., with damped output means and variances. At weight 0.5 it never settles."""
    m, n = A.shape
    squares = A * A
    x, x_variance, mean, variance = np.zeros(n), np.full(n, 0.1), y, np.ones(m)
    for _ in range(iterations):
        new_variance = squares @ x_variance
        new_mean = A @ x - factor * new_variance * (y - mean) / (noise_var + variance)
        variance = weight * new_variance + (1 - weight) * variance
        mean = weight * new_mean + (1 - weight) * mean
        noise = 1 / np.mean((1 / (noise_var + variance)) @ squares)
        v = x + noise * (A.T @ ((y - mean) / (noise_var + variance)))
        x, divergence = denoisers.denoise_bayes(v, np.sqrt(noise))
        x_variance = np.full(n, noise * divergence / n)
        yield x


def stop_early(solve, tolerance=1e-4):
    """Return a solver that ends when its estimate changes by less than `tolerance`."""

    def solve_until_settled(A, y, iterations, noise_scale, factor=1.0):
        previous = 0.0
        for x in solve(A, y, iterations, noise_scale, factor=factor):
            yield x
            if np.linalg.norm(x - previous) < tolerance * np.linalg.norm(x):
                return
            previous = x

    return solve_until_settled


def solve_with_median_threshold(A, y, iterations, factor=1.0):
    """The noise level is estimated from the median of the residual, and updates are in place."""
    x, r = np.zeros(A.shape[1]), y.copy()
    for _ in range(iterations):
        x, divergence = denoisers.threshold_soft(x + A.T @ r, np.median(np.abs(r)) / 0.6745)
        r *= factor * divergence / len(y)
        r += y - A @ x
        yield x


def solve_after_conversion(A, y, iterations, factor=1.0):
    return solvers.solve_amp(np.asarray(A, dtype=float), y, iterations, factor=factor)


def solve_with_gram_matrix(A, y, iterations, noise_var, factor=1.0):
    """The form that MIMO detectors use, which has no residual."""
    m, n = A.shape
    gram, matched = A.T @ A, A.T @ y
    x, v, noise = np.zeros(n), matched, noise_var + 0.1 * n / m
    for _ in range(iterations):
        estimate, divergence = denoisers.denoise_bayes(v, np.sqrt(noise))
        v = estimate + matched - gram @ estimate + factor * divergence / m * (v - x)
        x, noise = estimate, noise_var + noise * divergence / m
        yield x


def solve_unitary_amp(A, y, iterations, noise_var):
    """Guo and Xi. It suits VAMP's matrices, but forms no extrinsic estimate."""
    left, values, _ = np.linalg.svd(A, full_matrices=False)
    rotated, measurements, n = left.T @ A, left.T @ y, A.shape[1]
    x, variance, score = np.zeros(n), 0.1, np.zeros_like(values)
    for _ in range(iterations):
        variances = variance * values**2
        score = (measurements - rotated @ x + variances * score) / (variances + noise_var)
        noise = n / np.sum(values**2 / (variances + noise_var))
        x, divergence = denoisers.denoise_bayes(x + noise * (rotated.T @ score), np.sqrt(noise))
        variance = noise * divergence / n
        yield x

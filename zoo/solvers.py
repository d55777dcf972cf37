"""Correct solvers and mutants, on which the gate is measured. The gate knows none of them."""

from functools import lru_cache, partial

import numpy as np

from ampverify import adapters
from zoo import denoisers as d


def solve_amp(
    A,
    y,
    iterations,
    denoise=d.threshold_soft,
    factor=1.0,
    only_step=None,
    damping=1.0,
    residual_damping=1.0,
    first_sigma=None,
    stale=None,
    gain=1.0,
    tolerance=0.0,
):
    """With the defaults, textbook AMP. `factor` scales the Onsager term, at `only_step` if set."""
    m, n = A.shape
    x, r, history, previous_step = np.zeros(n, y.dtype), y, [], None
    sigma = first_sigma or np.sqrt(r @ r / m)
    for step in range(2, iterations + 2):
        denoised, divergence = denoise(x + gain * (A.T @ r), sigma)
        previous, x = x, damping * denoised + (1 - damping) * x
        history.append(x)
        if step > iterations or np.sum((x - previous) ** 2) < tolerance * (x @ x):
            break
        b = float(divergence) / m * (factor if only_step in (None, step) else 1)
        if previous_step and stale:
            previous_b, previous_sigma = previous_step
            coefficient = (
                previous_b if stale == "coefficient" else b * (previous_sigma / sigma) ** 2
            )
        else:
            coefficient = b
        previous_step = b, sigma
        r = residual_damping * (y - A @ x + coefficient * r) + (1 - residual_damping) * r
        sigma = np.sqrt(r @ r / m)
    return np.array(history)


@lru_cache
def _compute_schedule(denoise, iterations, noise_var):
    """Noise levels, coefficients and errors from state evolution, on a fine deterministic grid."""
    nodes = np.linspace(-8, 8, 40_001)
    weights = np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    rows, mse = [], 0.1
    for _ in range(iterations):
        variance = noise_var + 2 * mse
        sigma, wide = np.sqrt(variance), np.sqrt(1 + variance)
        off, on = denoise(sigma * nodes, sigma)[0], denoise(wide * nodes, sigma)[0]
        slope = weights @ (nodes * (0.9 * off / sigma + 0.1 * on / wide))
        mse = weights @ (0.9 * off**2 + 0.1 * ((on - nodes / wide) ** 2 + variance / wide**2))
        rows.append((sigma, 2 * slope, mse))
    return rows


def predict_errors(iterations, noise_var, denoise=d.threshold_soft):
    return [mse for _, _, mse in _compute_schedule(denoise, iterations, noise_var)]


def solve_with_schedule(A, y, iterations, noise_var, denoise=d.threshold_soft, factor=1.0):
    x, r, history = np.zeros(A.shape[1]), y, []
    for sigma, b, _ in _compute_schedule(denoise, iterations, noise_var):
        x = denoise(x + A.T @ r, sigma)[0]
        r = y - A @ x + factor * b * r
        history.append(x)
    return history


def solve_with_coordinate_variances(A, y, iterations, noise_var):
    """GAMP for a Gaussian channel."""
    squares = A * A
    x, variance, s = np.zeros(A.shape[1]), np.full(A.shape[1], 0.1), np.zeros_like(y)
    for _ in range(iterations):
        output_variance = squares @ variance
        precision = 1 / (output_variance + noise_var)
        s = precision * (y - A @ x + output_variance * s)
        input_variance = 1 / (precision @ squares)
        v, sigma = x + input_variance * (s @ A), np.sqrt(input_variance)
        x = d.denoise_bayes(v, sigma)[0]
        step = 1e-5 * sigma
        slope = (d.denoise_bayes(v + step, sigma)[0] - d.denoise_bayes(v - step, sigma)[0]) / (
            2 * step
        )
        variance = input_variance * slope
        yield x


def solve_with_sign_matrix(A, y, iterations):
    return solve_amp(np.sign(A) / np.sqrt(len(A)), y, iterations)


def return_zeros(A, y, iterations):
    return np.zeros((iterations, A.shape[1]))


def return_final_estimate(A, y, iterations):
    return solve_amp(A, y, iterations, d.add_monte_carlo_divergence(d.threshold_garrote))[-1]


CONTROLS = {
    "soft": solve_amp,
    "garrote": partial(solve_amp, denoise=d.threshold_garrote),
    "bayes": partial(solve_amp, denoise=d.denoise_bayes),
    "not-monotone": partial(solve_amp, denoise=d.denoise_non_monotone),
    "block": partial(solve_amp, denoise=d.threshold_blocks),
    "windowed": partial(solve_amp, denoise=d.denoise_windowed),
    "damped-0.95": partial(solve_amp, damping=0.95),
    "damped-both-0.7": partial(
        solve_amp, denoise=d.denoise_bayes, damping=0.7, residual_damping=0.7
    ),
    "damped-block": partial(solve_amp, denoise=d.threshold_blocks, damping=0.9),
    "starting-variance-1": partial(solve_amp, first_sigma=2**0.5),
    "per-coordinate-variances": solve_with_coordinate_variances,
    "float32": adapters.with_inputs(solve_amp, dtype=np.float32),
    "probed": partial(solve_amp, denoise=d.add_monte_carlo_divergence(d.denoise_bayes)),
    "scheduled": solve_with_schedule,
    "early-stopping": partial(solve_amp, denoise=d.denoise_bayes, tolerance=0.01),
    "final-only": adapters.from_final(return_final_estimate),
}

# name: (solver, what the diagnosis must say)
MUTANTS = {
    "first-term-lost": (partial(solve_amp, factor=0, only_step=2), "initialised to zero"),
    "first-term-lost-block": (
        partial(solve_amp, denoise=d.threshold_blocks, factor=0, only_step=2),
        "to zero",
    ),
    "stale-variance": (partial(solve_amp, stale="variance"), "stale"),
    "stale-variance-damped": (partial(solve_amp, stale="variance", damping=0.7), "stale"),
    "stale-coefficient": (
        partial(solve_amp, denoise=d.denoise_bayes, stale="coefficient"),
        "stale",
    ),
    "times-0.8": (partial(solve_amp, factor=0.8), "0.800 times"),
    "times-0.8-damped": (partial(solve_amp, factor=0.8, damping=0.95), "it is 0.80"),
    "times-0.98": (partial(solve_amp, factor=0.98), "0.980 times"),
    "times-1.02-garrote": (
        partial(solve_amp, denoise=d.threshold_garrote, factor=1.02),
        "1.020 times",
    ),
    "times-0.98-bayes": (partial(solve_amp, denoise=d.denoise_bayes, factor=0.98), "0.980 times"),
    "times-0.98-step-4": (partial(solve_amp, factor=0.98, only_step=4), "step 4:"),
    "times-0.9-block": (
        partial(solve_amp, denoise=d.threshold_blocks, factor=0.9),
        "times the right one",
    ),
    "times-1.1-windowed": (
        partial(solve_amp, denoise=d.denoise_windowed, factor=1.1),
        "times the right one",
    ),
    "times-0.9-scheduled": (partial(solve_with_schedule, factor=0.9), "times the right one"),
    "times-0.9-block-step-3": (
        partial(solve_amp, denoise=d.threshold_blocks, factor=0.9, only_step=3),
        "step 3:",
    ),
    "times-0.7-damped-block": (
        partial(solve_amp, denoise=d.threshold_blocks, factor=0.7, damping=0.9),
        "damps",
    ),
    "missing": (partial(solve_amp, factor=0), "missing"),
    "missing-windowed": (partial(solve_amp, denoise=d.denoise_windowed, factor=0), "missing"),
    "n-for-m": (partial(solve_amp, factor=0.5), "by n instead of m"),
    "wrong-sign": (partial(solve_amp, factor=-1), "sign"),
    "estimate-averaged": (
        partial(solve_amp, denoise=d.replace_divergence_by_sum(d.threshold_soft, np.array)),
        "averaged",
    ),
    "size-averaged": (
        partial(solve_amp, denoise=d.replace_divergence_by_sum(d.threshold_soft, np.abs)),
        "averaged",
    ),
    "chain-rule-lost": (
        partial(solve_amp, denoise=d.denoise_bayes_without_chain_rule),
        "chain-rule",
    ),
    "probe-redrawn": (
        partial(solve_amp, denoise=d.add_monte_carlo_divergence(d.threshold_soft, redrawn=True)),
        "redrawn",
    ),
    "overflow": (partial(solve_amp, denoise=d.create_gated_denoiser("overflow")), "overflow"),
    "zero-over-zero": (partial(solve_amp, denoise=d.create_gated_denoiser("underflow")), "0/0"),
    "normalisation": (partial(solve_amp, gain=0.5**0.5), "wrong stage"),
    "assumes-signs": (solve_with_sign_matrix, "over Gaussian entries"),
    "zeros": (return_zeros, "returning zeros"),
}

"""GAMP and generalized VAMP for real or complex data, which several problems share.

Each variance is that of a whole entry. `denoise(v, variance)` returns an estimate and its mean
slope. `output(y, p, variance)` returns the score of the channel and minus its mean slope in p.
"""

import numpy as np
from scipy import special

SPARSITY = 0.1


def count_parts(array):
    return 2 if np.iscomplexobj(array) else 1


def denoise_bayes(v, variance):
    """The posterior mean of a Bernoulli-Gaussian signal."""
    gain = 1 / (1 + variance)
    energy = gain * np.abs(v) ** 2 / variance
    log_ratio = count_parts(v) / 2 * (np.log(variance * gain) + energy)
    active = special.expit(log_ratio + special.logit(SPARSITY))
    return active * gain * v, np.mean(active * gain * (1 + (1 - active) * energy))


def denoise_soft(v, variance):
    """A soft threshold on the modulus."""
    shrinkage = np.minimum(1.4 * np.sqrt(variance) / np.maximum(np.abs(v), 1e-300), 1)
    return v * (1 - shrinkage), np.mean(
        (shrinkage < 1) * (1 - shrinkage * (count_parts(v) - 1) / 2)
    )


def create_gaussian_output(noise_var):
    return lambda y, p, variance: ((y - p) / (variance + noise_var), 1 / (variance + noise_var))


def create_interval_output(noise_var, get_bounds):
    """Each real coordinate of A x + noise lies within `get_bounds` of that coordinate of y."""

    def output(y, p, variance):
        parts = count_parts(p)
        deviation = np.sqrt((variance + noise_var) / parts)
        bounds = (np.array(get_bounds(y.view(float))) - p.view(float)) / deviation
        sign = np.where(bounds[0] > -bounds[1], -1, 1)  # the lower tail keeps its precision
        lower, upper = np.sort(sign * np.clip(bounds, -1e7, 1e7), axis=0)
        log_upper = special.log_ndtr(upper)
        log_mass = log_upper + np.log1p(-np.exp(special.log_ndtr(lower) - log_upper))
        ends = np.array([lower, upper])
        ratios = np.exp(-(ends**2) / 2 - log_mass) / np.sqrt(2 * np.pi)
        shift = ratios[0] - ratios[1]
        curvature = np.mean(np.clip(shift**2 + upper * ratios[1] - lower * ratios[0], 1e-12, 1))
        return (sign * shift / deviation).view(p.dtype) / parts, curvature / (variance + noise_var)

    return output


def create_sign_output(noise_var):
    return create_interval_output(
        noise_var, lambda y: (np.where(y > 0, 0, -np.inf), np.where(y > 0, np.inf, 0))
    )


def run_gamp(
    A,
    y,
    iterations,
    output,
    start=0.0,
    start_var=SPARSITY,
    denoise=denoise_bayes,
    onsager_factor=1.0,
    slope_factor=1.0,
    damping=1.0,
):
    """Rangan. The factors scale the Onsager term in p, and the output step's mean slope."""
    m, n = A.shape
    x, score, variance = start + np.zeros(n, A.dtype), 0.0, start_var * n / m
    average = x
    for step in range(iterations):
        weight = damping if step else 1.0
        new_score, curvature = output(y, A @ x - onsager_factor * variance * score, variance)
        score = weight * new_score + (1 - weight) * score
        average = weight * x + (1 - weight) * average
        noise = 1 / (slope_factor * max(curvature, 1e-9))
        x, slope = denoise(average + noise * (score.conj() @ A).conj(), noise)
        variance = noise * slope * n / m + 1e-15
        yield x


def _compute_extrinsic(output, slope, mean, variance, factor=1.0):
    slope = np.clip(slope, 1e-10, 1 - 1e-6)
    used = min(factor * slope, 1 - 1e-6)
    return (output - used * mean) / (1 - used), variance * slope / (1 - slope)


def run_vamp(
    A,
    y,
    iterations,
    noise_var,
    output=None,
    start=0.0,
    start_var=SPARSITY,
    denoise=denoise_bayes,
    denoiser_factor=1.0,
    linear_factor=1.0,
    output_factor=1.0,
):
    """Schniter, Rangan and Fletcher; without `output`, VAMP. Each factor scales one divergence."""
    m, n = A.shape
    left, values, right = np.linalg.svd(A, full_matrices=False)
    left_adjoint, right_adjoint = left.conj().T, right.conj().T
    x_mean, x_variance = start + np.zeros(n, A.dtype), start_var
    z_mean, z_variance = A @ x_mean if output else None, start_var * n / m
    observed, observed_variance = y, noise_var
    for _ in range(iterations):
        if output:
            score, curvature = output(y, z_mean, z_variance)
            z, slope = z_mean + z_variance * score, 1 - z_variance * curvature
            observed, observed_variance = _compute_extrinsic(
                z, slope, z_mean, z_variance, output_factor
            )
        gains = values / (values**2 + observed_variance / x_variance)
        residual = left_adjoint @ observed - values * (right @ x_mean)
        linear, trace = x_mean + right_adjoint @ (gains * residual), gains @ values
        if output:
            z_mean, z_variance = _compute_extrinsic(
                A @ linear, trace / m, observed, observed_variance
            )
        v, variance = _compute_extrinsic(linear, 1 - trace / n, x_mean, x_variance, linear_factor)
        x, slope = denoise(v, variance)
        x_mean, x_variance = _compute_extrinsic(x, slope, v, variance, denoiser_factor)
        yield x

"""A solver with a denoiser that couples coordinates, for each of the five basic models.

Each takes `factor`, which scales its Onsager term or divergence and is 1 in a correct solver.
"""

from functools import partial

import numpy as np
from scipy import ndimage

from zoo import denoisers as d
from zoo import models
from zoo.solvers import solve_amp


def denoise_with_neighbours(field, _sigma):
    x = np.tanh(field + 0.25 * (np.roll(field, 1) - np.roll(field, -2)))
    return x, np.sum(1 - x**2)


def smooth_with_reflection(v, _sigma):
    """The divergence ignores the two ends, where the filter counts a coordinate twice."""
    return 0.5 * ndimage.uniform_filter1d(v, 7), 0.5 * v.size / 7


def solve_spiked(Y, start, iterations, snr, denoise, factor=1.0):
    (x, divergence), previous = denoise(start, 1.0), 0.0
    for _ in range(iterations):
        field = snr * (Y @ x - factor * snr * divergence / len(x) * previous)
        previous, (x, divergence) = x, denoise(field, 1.0)
        yield x


def solve_complex(A, y, iterations, denoise, factor=1.0):
    """`denoise` sees the real and imaginary parts, interleaved."""
    x, residual = np.zeros(A.shape[1], complex), y
    for _ in range(iterations):
        v = x + (residual.conj() @ A).conj()
        parts, divergence = denoise(v.view(float), np.std(residual.view(float)))
        x = parts.view(complex)
        residual = y - A @ x + factor * divergence / (2 * len(y)) * residual
        yield x


def solve_gamp(A, y, iterations, noise_scale, denoise, factor=1.0):
    return models.solve_gamp(A, y, iterations, noise_scale, denoise=denoise, onsager=factor)


def solve_vamp(A, y, iterations, noise_var, denoise, factor=1.0):
    return models.solve_vamp(A, y, iterations, noise_var, denoise=denoise, alpha_factor=factor)


# model: (solver, options, a denoiser with an exact divergence, the denoiser to probe)
_CASES = {
    "linear": (solve_amp, {}, d.threshold_blocks, d.denoise_windowed),
    "gamp": (solve_gamp, {"channel": "sign"}, d.threshold_blocks, d.denoise_windowed),
    "vamp": (solve_vamp, {}, d.denoise_windowed, d.denoise_windowed),
    "spiked": (solve_spiked, {}, denoise_with_neighbours, denoise_with_neighbours),
    "complex": (solve_complex, {}, d.threshold_blocks, d.denoise_windowed),
}


def create_entries(is_probed, error=0.0):
    """Return {name: (solver, options)}. The sign of `error` alternates between the models."""
    entries = {}
    for index, (model, (solve, options, exact, probed)) in enumerate(_CASES.items()):
        denoise = d.add_monte_carlo_divergence(probed) if is_probed else exact
        factor = 1 - error * (-1) ** index
        name = f"{model}: {'probed' if is_probed else 'local'} denoiser"
        if error:
            name += f" {factor - 1:+.0%}"
        entries[name] = partial(solve, denoise=denoise, factor=factor), {"model": model, **options}
    return entries


CONTROLS = {
    **create_entries(is_probed=False),
    **create_entries(is_probed=True),
    "reflected filter": (partial(solve_amp, denoise=smooth_with_reflection), {"signal": "image"}),
}

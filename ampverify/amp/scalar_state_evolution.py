"""State evolution of VAMP, GAMP and rank-one AMP, for separable denoisers."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ampverify.amp.arguments import as_result_array, validate_call
from ampverify.amp.state_evolution import validate_step_count
from ampverify.errors import InputError, require_within
from ampverify.functions.divergence import estimate_divergence
from ampverify.stats.streams import Seed, create_generator
from ampverify.tensors.vectors import as_vector

Denoiser = Callable[[np.ndarray, float], np.ndarray]

_RELATIVE_STEP_SIZE = 1e-5  # near the cube root of float64 precision, for central differences
_MIN_PARAMETER, _MAX_PARAMETER = 1e-100, 1e100  # any positive, finite value
_ROUNDING = 1e-9  # a computed eigenvalue of 0 can be slightly negative


def _validate_results(
    function: Callable[..., Any], name: str, size: int, *parameters: str
) -> Callable[..., np.ndarray]:
    """Return `function`, made to raise `InputError` unless it returns `size` finite numbers."""
    validate_call(function, name, *parameters)
    return lambda *arguments: as_result_array(function(*arguments), (size,), name)


def _estimate_mean_derivative(denoise: Denoiser, v: np.ndarray, sigma: float) -> float:
    probes = np.ones((1, v.size))  # without sampling error, since `denoise` is separable
    step_size = _RELATIVE_STEP_SIZE * (v.std() or 1)
    return estimate_divergence(lambda x: denoise(x, sigma), v, probes, step_size) / v.size


def vamp_state_evolution(
    signal: np.ndarray,
    denoise: Denoiser,
    steps: int,
    *,
    spectrum: np.ndarray,
    noise_var: float,
    rng: Seed = 0,
) -> np.ndarray:
    """Compute the state evolution of VAMP (Rangan, Schniter and Fletcher).

    The iteration starts with a linear step at x = 0. Both half-steps use their true noise
    levels.

    Parameters
    ----------
    signal : numpy.ndarray
        Samples of the prior. Expectations are means over them, so pass many.
    denoise : callable
        The separable denoiser, called as ``denoise(v, sigma)``.
    steps : int
        The number of steps.
    spectrum : numpy.ndarray
        The n eigenvalues of A'A.
    noise_var : float
        The variance of the noise in each measurement.
    rng : int or numpy.random.Generator, optional
        The seed of the simulated noise.

    Returns
    -------
    numpy.ndarray
        The mean squared error per coordinate after each step.

    Examples
    --------
    >>> import numpy as np
    >>> signal = np.random.default_rng(1).standard_normal(10_000)
    >>> def shrink(v, sigma):
    ...     return v / (1 + sigma**2)
    >>> vamp_state_evolution(signal, shrink, 2, spectrum=np.ones(10), noise_var=1).round(1)
    array([0.5, 0.5])
    """
    signal = as_vector(signal, np.size(signal), "signal")
    denoise = _validate_results(denoise, "denoise", signal.size, "v", "sigma")
    spectrum = as_vector(spectrum, np.size(spectrum), "spectrum")
    if spectrum.min() < -_ROUNDING * spectrum.max() or not spectrum.max() > 0:
        raise InputError("spectrum must hold the eigenvalues of A'A, which are not negative")
    require_within("noise_var", noise_var, Real, 0, _MAX_PARAMETER)
    generator, variance, errors = create_generator(rng), np.mean(signal**2), []
    for _ in range(validate_step_count(steps)):
        if noise_var:
            linear_step_divergence = np.mean(noise_var / (variance * spectrum + noise_var))
        else:  # the linear step keeps its input on the null space of A, and only there
            linear_step_divergence = np.mean(spectrum <= _ROUNDING * spectrum.max())
        sigma = math.sqrt(variance * linear_step_divergence / (1 - linear_step_divergence))
        v = signal + sigma * generator.standard_normal(signal.size)
        x, derivative = denoise(v, sigma), _estimate_mean_derivative(denoise, v, sigma)
        variance = np.mean(((x - derivative * v) / (1 - derivative) - signal) ** 2)
        errors.append(np.mean((x - signal) ** 2))
    return np.array(errors)


def gamp_state_evolution(
    signal: np.ndarray,
    denoise: Denoiser,
    steps: int,
    *,
    ratio: float,
    channel: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    score: Callable[[np.ndarray, np.ndarray, float], np.ndarray],
    rng: Seed = 0,
) -> np.ndarray:
    """Compute the state evolution of Bayes-optimal GAMP (Rangan).

    Parameters
    ----------
    signal : numpy.ndarray
        Samples of the prior. Expectations are means over them, so pass many.
    denoise : callable
        The separable denoiser, called as ``denoise(v, sigma)``.
    steps : int
        The number of steps.
    ratio : float
        The number of measurements over the number of unknowns, m/n.
    channel : callable
        ``channel(z, rng)`` samples the measurements y given z = A x.
    score : callable
        The output function, called as ``score(p, y, variance)``.
    rng : int or numpy.random.Generator, optional
        The seed of the simulated noise.

    Returns
    -------
    numpy.ndarray
        The mean squared error per coordinate after each step.

    Examples
    --------
    >>> import numpy as np
    >>> mse = gamp_state_evolution(
    ...     np.random.default_rng(1).standard_normal(10_000),
    ...     lambda v, sigma: v / (1 + sigma**2),
    ...     1,
    ...     ratio=1,
    ...     channel=lambda z, rng: z,
    ...     score=lambda p, y, variance: (y - p) / variance,
    ... )
    >>> mse.round(1)
    array([0.5])
    """
    signal = as_vector(signal, np.size(signal), "signal")
    denoise = _validate_results(denoise, "denoise", signal.size, "v", "sigma")
    channel = _validate_results(channel, "channel", signal.size, "z", "rng")
    score = _validate_results(score, "score", signal.size, "p", "y", "variance")
    require_within("ratio", ratio, Real, _MIN_PARAMETER, _MAX_PARAMETER)
    generator = create_generator(rng)
    variance = power = float(np.mean(signal**2)) / ratio
    errors = []
    for _ in range(validate_step_count(steps)):
        known, unknown, noise = generator.standard_normal((3, signal.size))
        p = math.sqrt(max(power - variance, 0)) * known
        s = score(p, channel(p + math.sqrt(variance) * unknown, generator), variance)
        sigma = np.mean(s * s) ** -0.5
        errors.append(np.mean((denoise(signal + sigma * noise, sigma) - signal) ** 2))
        variance = errors[-1] / ratio
    return np.array(errors)


def spiked_state_evolution(
    signal: np.ndarray,
    denoise: Callable[[np.ndarray], np.ndarray],
    first: np.ndarray,
    steps: int,
    *,
    snr: float,
    ratio: float | None = None,
    rng: Seed = 0,
) -> np.ndarray:
    """Compute the state evolution of rank-one AMP, x <- denoise(Y x - b x_previous).

    Parameters
    ----------
    signal : numpy.ndarray
        Samples of the prior. Expectations are means over them, so pass many.
    denoise : callable
        The separable denoiser, called as ``denoise(v)``.
    first : numpy.ndarray
        The initial estimate, with the shape of `signal`.
    steps : int
        The number of steps.
    snr : float
        The strength of the spike.
    ratio : float, optional
        The aspect ratio of a rectangular Y. Both sides then have the prior of `signal`, and
        each step updates both. By default Y is symmetric.
    rng : int or numpy.random.Generator, optional
        The seed of the simulated noise.

    Returns
    -------
    numpy.ndarray
        The overlap <x, signal>/n after each step.

    Examples
    --------
    >>> import numpy as np
    >>> signal = np.ones(10_000)
    >>> spiked_state_evolution(signal, np.sign, signal, 2, snr=10)
    array([1., 1.])
    """
    signal = as_vector(signal, np.size(signal), "signal")
    first = as_vector(first, signal.size, "first")
    denoise = _validate_results(denoise, "denoise", signal.size, "v")
    require_within("snr", snr, Real, 0, _MAX_PARAMETER)
    if ratio is not None:
        require_within("ratio", ratio, Real, _MIN_PARAMETER, _MAX_PARAMETER)
    noise, x, overlaps = partial(create_generator(rng).standard_normal, signal.size), first, []
    for _ in range(validate_step_count(steps)):
        for aspect_ratio in (1, ratio) if ratio else (1,):
            mean, variance = aspect_ratio * snr * np.mean(x * signal), aspect_ratio * np.mean(x * x)
            x = denoise(mean * signal + math.sqrt(variance) * noise())
        overlaps.append(np.mean(x * signal))
    return np.array(overlaps)

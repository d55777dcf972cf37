"""A function of each class in Section 2.3 of "On Universality of Non-Separable Approximate Message
Passing Algorithms", and the memory that the symmetric and asymmetric solvers give it.

Each function returns its value and its exact divergence.
"""

import math

import numpy as np

# The weights of the latest output and of the two before it, in the argument of a function.
MEMORY_WEIGHTS = (1.0, 0.6, -0.5)


def apply_local(z):
    """tanh of a weighted mean of three neighbours."""
    value = np.tanh(z + 0.4 * (np.roll(z, 1) + np.roll(z, -1)))
    return value, np.sum(1 - value**2)


def apply_anisotropic(z):
    """K' tanh(K z) for a dense circulant K, whose rows all have the same norm."""
    spectrum = 1.3 - 0.6 * np.linspace(0, 1, z.size // 2 + 1) ** 0.5
    kernel = np.fft.irfft(spectrum, z.size)
    value = np.tanh(np.fft.irfft(spectrum * np.fft.rfft(z), z.size))
    return np.fft.irfft(spectrum * np.fft.rfft(value), z.size), kernel @ kernel * np.sum(
        1 - value**2
    )


def apply_spectral(z):
    """tanh of the singular values of z as a matrix; the divergence is that of Candes et al."""
    row_count = max(side for side in range(1, math.isqrt(z.size) + 1) if z.size % side == 0)
    matrix = z.reshape(row_count, -1)
    scale = np.sqrt(matrix.shape[1])
    squares, left = np.linalg.eigh(matrix @ matrix.T)
    values = np.sqrt(squares)
    mapped = 1.5 * scale * np.tanh(values / scale)
    differences = np.subtract.outer(squares, squares)
    np.fill_diagonal(differences, np.inf)
    divergence = np.sum(1.5 / np.cosh(values / scale) ** 2)
    divergence += (matrix.shape[1] - row_count) * np.sum(mapped / values)
    divergence += 2 * np.sum((values * mapped)[:, None] / differences)
    return ((left * mapped / values) @ (left.T @ matrix)).ravel(), divergence


FUNCTIONS = {"local": apply_local, "anisotropic": apply_anisotropic, "spectral": apply_spectral}


def apply_with_memory(function, outputs):
    """Return the next input, and its divergence in each of `outputs` that it uses, by step."""
    weights = dict(zip(range(len(outputs), 0, -1), MEMORY_WEIGHTS, strict=False))
    value, divergence = function(sum(weight * outputs[s - 1] for s, weight in weights.items()))
    return value, {s: weight * divergence for s, weight in weights.items()}


def compute_memory_term(inputs, divergences, row_count, factors):
    """`factors` maps a step s to the factor on its coefficient, which is 1 in a correct solver."""
    return sum(
        factors.get(s, 1) * divergence / row_count * inputs[s - 1]
        for s, divergence in divergences.items()
    )

"""Slow reference implementations, written directly from the definitions."""

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval


def estimate_jacobian_traces(function, history, step=1e-6):
    traces = np.zeros(len(history))
    for s, i in np.ndindex(history.shape):
        perturbation = np.zeros_like(history)
        perturbation[s, i] = step
        traces[s] += (function(history + perturbation)[i] - function(history - perturbation)[i]) / (
            2 * step
        )
    return traces


def run_dense_amp(matrices, polynomials, start):
    history, previous = [np.broadcast_to(start, matrices.shape[:2])], 0
    for f in polynomials:
        output, slopes = polyval(history[-1], f), polyval(history[-1], polyder(f))
        memory = np.einsum("kij,kj->ki", matrices**2, slopes) * previous
        history.append(np.einsum("kij,kj->ki", matrices, output) - memory)
        previous = output
    return history

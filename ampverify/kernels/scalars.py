"""Scalar functions and their derivatives in one pass, for rows of float64 values."""

import math

import numpy as np

from ampverify.kernels.compile import kernel

_MIN_EXPONENT = -40.0  # exp of this is below the rounding error of 1


@kernel
def _store_tanh(x: np.ndarray, gain: float, scales: np.ndarray, out: np.ndarray) -> None:
    """Write tanh(`gain` x) to a few units in the last place. Unlike libm's tanh, this vectorises.

    In one loop the chain of dependent operations is too long for iterations to overlap.
    """
    for i in range(x.size):  # exp(-2 |gain x|) = scales[i] exp(out[i])
        exponent = -2.0 * abs(gain * x[i])
        exponent = _MIN_EXPONENT if exponent < _MIN_EXPONENT else exponent  # NaN stays NaN
        power = np.rint(exponent * (1 / math.log(2)))
        out[i] = exponent - power * math.log(2)
        # Adding 2^52 moves the biased exponent into the low bits, from where it is shifted.
        bits = np.int64(np.float64(power + (2.0**52 + 1023)).view(np.int64) << 52)
        scales[i] = bits.view(np.float64)
    for i in range(x.size):
        # The [6/6] Pade approximant exp(r) = (even + odd) / (even - odd) errs by 2e-19 here.
        r = out[i]
        square = r * r
        even = 665280.0 + square * (75600.0 + square * (840.0 + square))
        odd = r * (332640.0 + square * (10080.0 + square * 42.0))
        below, above = 1.0 - scales[i], 1.0 + scales[i]
        magnitude = (below * even - above * odd) / (above * even - below * odd)
        out[i] = np.copysign(magnitude, gain * x[i])


@kernel
def evaluate_tanh(xs: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return tanh(gains[r] x) and its derivative in x, for each x in row r."""
    values, derivatives, buffer = np.empty(xs.shape), np.empty(xs.shape), np.empty(xs.shape[1])
    for r in range(len(xs)):
        value, derivative, gain = values[r], derivatives[r], gains[r]
        _store_tanh(xs[r], gain, buffer, value)
        for i in range(value.size):
            derivative[i] = gain * (1.0 - value[i] * value[i])
    return values, derivatives


@kernel
def evaluate_tanh_with_divergence(
    xs: np.ndarray, gains: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return tanh(gains[r] x) for each x in row r, and the sum of each row's derivatives."""
    values, divergences, buffer = np.empty(xs.shape), np.empty(len(xs)), np.empty(xs.shape[1])
    for r in range(len(xs)):
        value, total = values[r], 0.0
        _store_tanh(xs[r], gains[r], buffer, value)
        for i in range(value.size):
            total += 1.0 - value[i] * value[i]
        divergences[r] = gains[r] * total
    return values, divergences


@kernel
def evaluate_polynomial(xs: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a polynomial and its derivative by Horner's rule. The lowest degree comes first."""
    values, derivatives = np.full(xs.shape, coefficients[-1]), np.zeros(xs.shape)
    for r in range(len(xs)):
        x, value, derivative = xs[r], values[r], derivatives[r]
        for k in range(coefficients.size - 2, -1, -1):
            coefficient = coefficients[k]
            for i in range(x.size):
                derivative[i] = derivative[i] * x[i] + value[i]
                value[i] = value[i] * x[i] + coefficient
    return values, derivatives

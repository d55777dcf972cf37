"""SLOPE's proximal map: `ampverify report --denoiser examples/slope.py:denoise --out slope`."""

import numpy as np
from scipy.optimize import isotonic_regression


def denoise(v, sigma):
    """Subtract larger thresholds from larger magnitudes, and keep the magnitudes in order."""
    order = np.argsort(-np.abs(v))
    thresholds = sigma * np.linspace(1.5, 0.5, v.size)
    shrunk = isotonic_regression(np.abs(v[order]) - thresholds, increasing=False).x
    estimate = np.empty_like(v)
    estimate[order] = np.maximum(shrunk, 0)
    return np.sign(v) * estimate

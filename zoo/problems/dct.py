"""A subsampled DCT, for AMP under the rule for independent entries and for VAMP."""

from functools import partial

import numpy as np

from zoo import denoisers, solvers
from zoo.problems import recursions
from zoo.problems.entries import ZooProblem


def solve_turbo(A, y, iterations, noise_var):
    """Ma, Yuan and Ping. The rows of A are orthogonal, so the linear step needs no inverse."""
    m, n = A.shape
    extrinsic = np.zeros(n)
    for _ in range(iterations):
        residual = y - A @ extrinsic
        v = extrinsic + A.T @ residual
        variance = np.mean(residual**2) * (1 - m / n) + noise_var * m / n
        x, slope = recursions.denoise_bayes(v, variance)
        extrinsic = (x - slope * v) / (1 - slope)
        yield x


_VAMP = {"model": "vamp"}
PROBLEM = ZooProblem(
    {"matrix": "dct"},
    {
        "soft threshold": solvers.solve_amp,
        "operator": (
            partial(solvers.solve_amp, denoise=denoisers.threshold_garrote),
            {"operators": True},
        ),
        "vamp": (recursions.run_vamp, _VAMP),
        "turbo": (solve_turbo, _VAMP),
    },
    {
        "Onsager -2%": partial(solvers.solve_amp, factor=0.98),
        "vamp, linear step +2%": (partial(recursions.run_vamp, linear_factor=1.02), _VAMP),
        "missing": partial(solvers.solve_amp, factor=0),
    },
)

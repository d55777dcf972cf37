"""GAMP for complex data, with the sign of each part as the channel."""

from functools import partial

import numpy as np

from zoo.problems import recursions
from zoo.problems.entries import ZooProblem


def solve(A, y, iterations, noise_var, create_output=recursions.create_sign_output, **options):
    return recursions.run_gamp(A, y, iterations, create_output(noise_var), **options)


def denoise_with_real_slope(v, variance):
    """The slope of a real soft threshold is wrong for a threshold on the modulus."""
    x = recursions.denoise_soft(v, variance)[0]
    return x, np.mean(x != 0)


solve_gaussian = partial(solve, create_output=recursions.create_gaussian_output)
_GAUSSIAN = {"channel": "gaussian"}
PROBLEM = ZooProblem(
    {"model": "gamp", "channel": "sign", "complex": True},
    {
        "bayes": solve,
        "gaussian channel": (solve_gaussian, _GAUSSIAN),
        "linear model": (
            partial(solve_gaussian, denoise=recursions.denoise_soft),
            {"model": "linear", **_GAUSSIAN},
        ),
    },
    {
        "Onsager -2%": partial(solve, onsager_factor=0.98),
        "Onsager +2%, gaussian channel": (partial(solve_gaussian, onsager_factor=1.02), _GAUSSIAN),
        "real formula": (partial(solve_gaussian, denoise=denoise_with_real_slope), _GAUSSIAN),
    },
)

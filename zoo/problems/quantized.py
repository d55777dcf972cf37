"""Measurements that are rounded to a few bits."""

from functools import partial

import numpy as np

from zoo.problems import recursions
from zoo.problems.entries import ZooProblem


def create_output(noise_var, bin_edges):
    def get_bounds(y):
        bins = np.searchsorted(bin_edges, y)
        return bin_edges[bins - 1], bin_edges[bins]

    return recursions.create_interval_output(noise_var, get_bounds)


def solve(A, y, iterations, noise_var, bin_edges, **options):
    """Kamilov, Goyal and Rangan."""
    return recursions.run_gamp(A, y, iterations, create_output(noise_var, bin_edges), **options)


def solve_as_additive_noise(A, y, iterations, noise_var, bin_width):
    output = recursions.create_gaussian_output(noise_var + bin_width**2 / 12)
    return recursions.run_gamp(A, y, iterations, output)


def solve_with_vamp(A, y, iterations, noise_var, bin_edges):
    return recursions.run_vamp(A, y, iterations, noise_var, create_output(noise_var, bin_edges))


PROBLEM = ZooProblem(
    {"model": "gamp", "channel": "quantized"},
    {
        "bayes": solve,
        "2 bits, soft threshold": (partial(solve, denoise=recursions.denoise_soft), {"bits": 2}),
        "rounding as additive noise": solve_as_additive_noise,
        "complex": (solve, {"complex": True}),
        "vamp": (solve_with_vamp, {"model": "vamp"}),
    },
    {
        "Onsager -2%": partial(solve, onsager_factor=0.98),
        "output slope +2%": partial(solve, slope_factor=1.02),
        "missing": partial(solve, onsager_factor=0),
    },
)

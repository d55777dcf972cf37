"""Phase retrieval, from the start that the problem provides."""

from functools import partial

import numpy as np
from scipy import special

from zoo.problems import recursions
from zoo.problems.entries import ZooProblem


def create_output(noise_var):
    def output(y, p, variance):
        total = variance + noise_var
        concentration = recursions.count_parts(p) * y * np.abs(p) / total
        if np.iscomplexobj(p):
            cosine = special.i1e(concentration) / special.i0e(concentration)
        else:
            cosine = np.tanh(concentration)
        curvature = np.mean(1 - y**2 * (1 - cosine**2) / total) / total
        return (y * cosine * np.sign(p) - p) / total, curvature

    return output


def solve(A, y, iterations, noise_var, start, start_var, **options):
    """Schniter and Rangan."""
    output = create_output(noise_var)
    return recursions.run_gamp(A, y, iterations, output, start, start_var, **options)


def solve_with_vamp(A, y, iterations, noise_var, start, start_var):
    output = create_output(noise_var)
    return recursions.run_vamp(A, y, iterations, noise_var, output, start, start_var)


PROBLEM = ZooProblem(
    {"model": "gamp", "channel": "modulus"},
    {
        "bayes": solve,
        "complex, damped": (partial(solve, damping=0.6), {"complex": True}),
        "vamp": (solve_with_vamp, {"model": "vamp", "matrix": "iid"}),
    },
    {
        "Onsager -2%": partial(solve, onsager_factor=0.98),
        "output slope +2%": partial(solve, slope_factor=1.02),
        "missing": partial(solve, onsager_factor=0),
    },
)

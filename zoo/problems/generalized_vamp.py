"""VAMP with a second denoiser, for the sign channel."""

from functools import partial

from zoo.problems import recursions
from zoo.problems.entries import ZooProblem


def solve(A, y, iterations, noise_var, **options):
    output = recursions.create_sign_output(noise_var)
    return recursions.run_vamp(A, y, iterations, noise_var, output, **options)


PROBLEM = ZooProblem(
    {"model": "vamp", "channel": "sign"},
    {
        "bayes": solve,
        "iid": (solve, {"matrix": "iid"}),
        "more rows than columns": (solve, {"ratio": 1.5, "n": 400}),
    },
    {
        "denoiser -2%": partial(solve, denoiser_factor=0.98),
        "linear step +2%": partial(solve, linear_factor=1.02),
        "output step -2%": partial(solve, output_factor=0.98),
        "no extrinsic output step": partial(solve, output_factor=0),
    },
)

"""Equation (2.1) with full memory."""

from functools import partial

from zoo.problems.entries import ZooProblem
from zoo.problems.function_classes import FUNCTIONS, apply_with_memory, compute_memory_term


def solve(W, start, iterations, function, wrong_pair=(0, 0), factor=1.0):
    """`factor` scales the coefficient b(t, s) of `wrong_pair`."""
    us, zs, divergences = [start], [], {}
    for t in range(1, iterations + 1):
        factors = {wrong_pair[1]: factor} if t == wrong_pair[0] else {}
        zs.append(W @ us[-1] - compute_memory_term(us, divergences, len(start), factors))
        u, divergences = apply_with_memory(function, zs)
        us.append(u)
    return zs


PROBLEM = ZooProblem(
    {"model": "symmetric"},
    {name: partial(solve, function=function) for name, function in FUNCTIONS.items()},
    {
        f"{name}, b{pair} {factor - 1:+.0%}": partial(
            solve, function=FUNCTIONS[name], wrong_pair=pair, factor=factor
        )
        for name, pair, factor in [
            ("local", (5, 3), 0.95),
            ("anisotropic", (4, 1), 1.05),
            ("spectral", (9, 7), 0.95),
        ]
    },
)

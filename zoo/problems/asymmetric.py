"""Equation (3.1) with full memory."""

from functools import partial

from zoo.problems.entries import ZooProblem
from zoo.problems.function_classes import FUNCTIONS, apply_with_memory, compute_memory_term


def solve(W, start, iterations, function, wrong_coefficient=("", 0, 0), factor=1.0):
    """`factor` scales `wrong_coefficient`, which is ("a", t, s) or ("b", t, s)."""
    m, us, vs, zs, ys, divergences = W.shape[0], [start], [], [], [], {}
    symbol, wrong_t, wrong_s = wrong_coefficient
    for t in range(1, iterations + 1):
        factors = {"a": {}, "b": {}, symbol: {wrong_s: factor} if t == wrong_t else {}}
        zs.append(W @ us[-1] - compute_memory_term(vs, divergences, m, factors["b"]))
        v, divergences = apply_with_memory(function, zs)
        vs.append(v)
        ys.append(W.T @ v - compute_memory_term(us, divergences, m, factors["a"]))
        u, divergences = apply_with_memory(function, ys)
        us.append(u)
    return zs, ys


PROBLEM = ZooProblem(
    {"model": "asymmetric"},
    {name: partial(solve, function=function) for name, function in FUNCTIONS.items()},
    {
        f"{name}, {symbol}({t}, {s}) {factor - 1:+.0%}": partial(
            solve, function=FUNCTIONS[name], wrong_coefficient=(symbol, t, s), factor=factor
        )
        for name, symbol, t, s, factor in [
            ("local", "a", 4, 2, 0.95),
            ("anisotropic", "b", 6, 4, 1.05),
            ("spectral", "a", 3, 3, 0.95),
        ]
    },
)

"""Contract a network from its factors, and with opt_einsum from dense tensors built beforehand."""

from functools import lru_cache

import numpy as np
import opt_einsum
import pytest

from ampverify import tensors as t
from ampverify import wigner
from ampverify.bcp import Composition
from ampverify.exact.dense import build_dense_tensor

FAMILIES = {
    "diagonal": t.Diagonal(t.PeriodicVector((1.0, 0.5))),
    "overlap": t.Overlap((0, 1, 2)),
    "banded": t.Transformed(t.Banded((0.8, 0.6))),
    "rotated": t.Transformed(t.Rotated((1.0, 0.7))),
    "alternating": t.Alternating(),
}
LEAF = t.GaussianVector()
# name: (order, sizes, the network around a tensor T)
SHAPES = {
    "star": (4, [64], lambda T: ((T, *[LEAF] * 4), [(0, k, k % 2) for k in range(1, 5)])),
    "double": (4, [64], lambda T: ((T, T), [(0, 1, 1), (0, 1, 1), (0, 1, 0), (0, 1, 0)])),
    "theta": (3, [64, 128], lambda T: ((T, T), [(0, 1, 1), (0, 1, 1), (0, 1, 0)])),
    "path": (2, [64, 1024], lambda T: ((LEAF, T, LEAF), [(0, 1, 1), (1, 2, 1)])),
    "ring": (2, [64, 1024], lambda T: ((T, T), [(0, 1, 1), (0, 1, 1)])),
}
CASES = [
    (shape, family, n)
    for shape, (order, sizes, _) in SHAPES.items()
    for family in FAMILIES
    for n in sizes
    if family != "alternating" or order % 2 == 0
]


build_dense_tensor = lru_cache(maxsize=2)(build_dense_tensor)


def build_dense_operands(network, matrix):
    legs, operands = [[] for _ in network.vertices], []
    for k, (u, v, power) in enumerate(network.edges):
        operands += [matrix, [2 * k, 2 * k + 1]] * power
        legs[u].append(2 * k)
        legs[v].append(2 * k + power)
    for family, vertex_legs in zip(network.vertices, legs, strict=True):
        operands += [build_dense_tensor(family, len(matrix), len(vertex_legs)), vertex_legs]
    return [*operands, []]


@pytest.mark.parametrize("implementation", ["ampverify", "opt_einsum"])
@pytest.mark.parametrize(("shape", "family", "n"), CASES)
def test_network(run_benchmark, shape, family, n, implementation):
    vertices, edges = SHAPES[shape][2](FAMILIES[family])
    network, matrix = t.Network(vertices, tuple(edges)), wigner("uniform", n, rng=0).toarray()
    job = (network.value, [matrix])
    if implementation == "opt_einsum":
        job = (opt_einsum.contract, build_dense_operands(network, matrix))
    result = run_benchmark(f"network {shape} {family} n={n}", implementation, job[0], *job[1])
    assert result == pytest.approx(network.value(matrix), abs=1e-6)


@pytest.mark.parametrize("family", ["overlap", "banded", "alternating"])
@pytest.mark.parametrize("n", [10**3, 10**4, 10**5])
def test_pattern_with_cycles(run_benchmark, family, n):
    tensor = t.OfOrder(FAMILIES[family], 4)
    indices = ((0, 1, 2, 3), (0, 1, 4, 5), (2,), (3,), (4,), (5,))
    diagram = Composition((tensor, tensor, *[LEAF] * 4), indices).build_diagram(n)
    assert np.isfinite(run_benchmark(f"pattern {family} n={n}", "ampverify", diagram.value))

import pytest

import ampverify
from ampverify.tensors import (
    Alternating,
    GaussianVector,
    Network,
)


def test_build_plan_acyclic_network_avoids_dense_arrays():
    n, leaves = 500**2, [GaussianVector()] * 6
    edges = ((0, 1, 1), *((k // 3, k + 2, 0) for k in range(6)))
    matrix = ampverify.wigner("gaussian", n, rng=0)
    value = Network((Alternating(), Alternating(), *leaves), edges).value(matrix)
    g = GaussianVector().build(n).reshape(500, 500, order="F")
    cubed = (g @ g.T @ g).ravel(order="F") / 500
    assert value == pytest.approx(cubed @ (matrix @ cubed))

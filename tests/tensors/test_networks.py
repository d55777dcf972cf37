import pytest
from hypothesis import given

import ampverify
from ampverify import strategies
from ampverify.exact.dense import compute_dense_value
from ampverify.tensors import (
    Alternating,
    Diagonal,
    Network,
    Overlap,
    PeriodicVector,
)


@given(strategies.networks(max_cycles=2), strategies.wigners())
def test_value_generated_network_matches_dense_contraction(network, ensemble):
    matrix = ensemble.draw(6, 0)
    value = network.value(matrix)
    assert value == pytest.approx(
        compute_dense_value(network, matrix.toarray()), rel=1e-8, abs=1e-8
    )


def test_value_mixed_tensor_families_matches_dense_contraction():
    edges = ((0, 1, 1), (0, 1, 0), (0, 2, 0), (0, 2, 2), (2, 2, 1), (1, 3, 1))
    network = Network(
        (Alternating(), Overlap(), Diagonal(PeriodicVector((1.0, 2.0))), PeriodicVector()), edges
    )
    matrix = ampverify.wigner("uniform", 6, rng=0)
    assert network.value(matrix) == pytest.approx(compute_dense_value(network, matrix.toarray()))


@pytest.mark.parametrize(
    ("vertices", "edges", "message"),
    [
        ((PeriodicVector(),) * 4, ((0, 1, 1), (2, 3, 1)), "must connect"),
        ((PeriodicVector(),) * 2, ((0, 1, -1),), "at least 0"),
        ((PeriodicVector(),) * 2, ((0, 1, 1),) * 2, "one index, not 2"),
        ((Alternating(), Diagonal()), ((0, 1, 1),) * 3, "order=3 must be even"),
        ((Diagonal(),) * 6, tuple((u, v, 1) for v in range(6) for u in range(v)), "this network"),
    ],
)
def test_network_invalid_input_raises_input_error(vertices, edges, message):
    with pytest.raises(ampverify.InputError, match=message):
        Network(vertices, edges).value(ampverify.wigner("rademacher", 900, rng=0))

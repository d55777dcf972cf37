from random import Random

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from ampverify import InputError, strategies
from ampverify.tensors import Diagonal, Spike, Tensor, Vector


def test_gluings_default_limit_generates_over_200_edges():
    unshrunk = settings(phases=[Phase.generate])
    gluing = find(
        strategies.gluings(), lambda g: g.edge_count > 200, settings=unshrunk, random=Random(0)
    )
    assert all(count % 2 == 0 for count in gluing.visit_counts.values())


class AlternatingSignDiagonal(Tensor):
    def add_to_diagram(self, diagram, legs, draw=0):
        diagram.attach_vector((-1.0) ** np.arange(diagram.n), legs[0])
        for leg in legs[1:]:
            diagram.identify(leg, legs[0])


@settings(max_examples=20)
@given(strategies.networks(family=AlternatingSignDiagonal()))
def test_networks_user_family_is_at_every_inner_vertex(network):
    inner_vertices = [vertex for vertex in network.vertices if not isinstance(vertex, Vector)]
    assert {type(vertex) for vertex in inner_vertices} == {AlternatingSignDiagonal}
    assert np.isfinite(network.value(np.eye(4)))


def test_networks_strategy_of_families_draws_each():
    families = Diagonal(), Diagonal(Spike())
    networks = strategies.networks(family=st.sampled_from(families))
    network = find(networks, lambda n: set(families) <= set(n.vertices), random=Random(0))
    assert len(network.vertices) >= 3


def test_networks_family_class_for_instance_raises_input_error():
    with pytest.raises(InputError, match="family=<class"):
        strategies.networks(family=Diagonal)

"""What the claims about tensor networks share: some fixed networks, and a strategy for more."""

from collections.abc import Callable
from typing import Any

from hypothesis import strategies as st

from ampverify import strategies
from ampverify.strategies.choice import choose_in_order
from ampverify.tensors import (
    Alternating,
    Banded,
    Diagonal,
    GaussianVector,
    Member,
    Network,
    OfOrder,
    Overlap,
    PeriodicVector,
    Rotated,
    Scaled,
    Tensor,
    Transformed,
)


def select_deterministic_class(
    strategy: Callable[[strategies.FunctionClass], st.SearchStrategy[Any]],
) -> st.SearchStrategy[Any]:
    """Return a choice between the classes of tensors that have no random basis.

    An exact value in one Haar basis still has that basis's noise, which can hide its rate. Such
    tensors are in the fixed cases, and `haar-networks` averages over the basis.
    """
    kinds = [kind for kind in strategies.FUNCTION_CLASSES if kind != "rotated"]
    return choose_in_order(*map(strategy, kinds))


def _build_star_network(centre: Tensor, leaf: Member) -> Network:
    """T[W v, W v, v, v], whose limit is not zero."""
    return Network((centre, *[leaf] * 4), ((0, 1, 1), (0, 2, 1), (0, 3, 0), (0, 4, 0)))


def scale_network(network: Network, power: float) -> Network:
    """Multiply the first tensor, which must have a fixed order, by n^`power`."""
    first: Any = network.vertices[0]
    return Network((Scaled(first, power=power), *network.vertices[1:]), network.edges)


SQUARE = Network((PeriodicVector(), PeriodicVector()), ((0, 1, 2),))  # 1' W^2 1
TRACE_OF_SQUARE = Network((Diagonal(),), ((0, 0, 2),))
_HAAR = Transformed(Rotated((1.0, 0.7)))
HAAR_PATH = Network((_HAAR, *[GaussianVector()] * 2), ((0, 1, 1), (0, 2, 1)))  # T[W g, W g]

NETWORK_PER_TENSOR_CLASS = (
    _build_star_network(Overlap((0, 0, 1, 2)), PeriodicVector((1.0, 0.5))),
    _build_star_network(Transformed(Banded((0.8, 0.6))), PeriodicVector()),
    HAAR_PATH,
    Network((_HAAR, *[GaussianVector()] * 2, OfOrder(_HAAR, 1)), (*HAAR_PATH.edges, (0, 3, 0))),
    _build_star_network(Alternating(), GaussianVector()),
)

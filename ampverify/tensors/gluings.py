"""Cycles with alternately red and blue edges, glued at their vertices (Lemma E.5)."""

from collections import Counter
from collections.abc import Sequence

lazy import networkx

from ampverify.errors import InputError
from ampverify.specs import recipe
from ampverify.tensors.diagram import Diagram
from ampverify.tensors.structured import Alternating


@recipe
class Gluing:
    """Cycles with alternately red and blue edges, glued at their vertices (Lemma E.5).

    Parameters
    ----------
    cycles : tuple of tuple of int
        The vertices that each cycle visits, an even number in each. The first edge is red.

    Examples
    --------
    >>> from ampverify.tensors import Gluing
    >>> gluing = Gluing(((0, 1), (0, 1)))
    >>> gluing.edge_count, gluing.count_components(), gluing.contract(6)
    (4, 1, 6.0)
    """

    cycles: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        if not self.cycles or any(not cycle or len(cycle) % 2 for cycle in self.cycles):
            raise InputError(f"cycles={self.cycles} must each have an even length of at least 2")

    @property
    def edge_count(self) -> int:
        return sum(map(len, self.cycles))

    @property
    def visit_counts(self) -> Counter[int]:
        """The number of visits to each vertex, which is its degree in either colour."""
        return Counter(vertex for cycle in self.cycles for vertex in cycle)

    def count_components(self, colours: Sequence[int] = (0, 1)) -> int:
        """Count the connected components of the red (0) edges, the blue (1) edges, or both."""
        graph = networkx.Graph(
            (cycle[k], cycle[(k + 1) % len(cycle)])
            for cycle in self.cycles
            for colour in colours
            for k in range(colour, len(cycle), 2)
        )
        return networkx.number_connected_components(graph)

    def contract(self, n: int) -> float:
        """Contract one alternating tensor for each cycle, with one index for each vertex."""
        diagram = Diagram(n)
        indices = {vertex: diagram.add_index() for vertex in self.visit_counts}
        for cycle in self.cycles:
            Alternating().add_to_diagram(diagram, [indices[vertex] for vertex in cycle])
        return diagram.value()

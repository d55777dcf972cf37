"""Tensor networks over structured tensors and a Wigner matrix W (Definition 4.3)."""

from itertools import pairwise
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.partitions import is_connected
from ampverify.specs import recipe
from ampverify.tensors.batches import split_matrices
from ampverify.tensors.diagram import MAX_OPERATIONS, Diagram, validate_operation_count
from ampverify.tensors.fixed_order import Member
from ampverify.tensors.structured import Tensor
lazy from ampverify.kernels import gram_matrix

_MAX_KERNEL_SIZE = 512  # above this n, the blocking of BLAS is measured to repay its packing


def _square_matrices(matrix: Any) -> np.ndarray:
    """Return the square of a symmetric matrix or of each one in a batch."""
    array = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    is_real_batch = array.ndim == 3 and array.dtype == float  # only a batch repays the compiler
    if is_real_batch and array.shape[-1] <= _MAX_KERNEL_SIZE:
        return gram_matrix.compute_gram_matrices(np.ascontiguousarray(array))
    return array.mT @ array


@recipe
class Network:
    """A connected multigraph with a tensor at each vertex and a power of W on each edge.

    Parameters
    ----------
    vertices : tuple of Tensor or Member
        The tensor at each vertex. Its order is the degree of the vertex.
    edges : tuple of (int, int, int)
        An edge (u, v, k) joins vertices u and v through W^k. The indices of a vertex are in the
        order in which its edges are listed.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Network, PeriodicVector
    >>> sum_of_entries = Network((PeriodicVector(), PeriodicVector()), ((0, 1, 1),))
    >>> sum_of_entries.value(np.ones((3, 3)))
    9.0
    """

    vertices: tuple[Tensor | Member, ...]
    edges: tuple[tuple[int, int, int], ...]

    def __post_init__(self) -> None:
        pairs = [edge[:2] for edge in self.edges]
        if not (
            pairs and is_connected(pairs) and set().union(*pairs) == set(range(len(self.vertices)))
        ):
            raise InputError(f"edges={self.edges} must connect all {len(self.vertices)} vertices")
        if any(power < 0 or (u == v and not power) for u, v, power in self.edges):
            raise InputError(f"edges={self.edges} must have powers of at least 0, and 1 on a loop")

    @property
    def cycle_count(self) -> int:
        """The number of independent cycles. Without any, W is used through products alone."""
        return len(self.edges) - len(self.vertices) + 1

    @property
    def matrix_count(self) -> int:
        """The number of factors W."""
        return sum(power for _, _, power in self.edges)

    def add_to_diagram(self, diagram: Diagram, draw: int = 0) -> list[tuple[int, int]]:
        """Multiply the diagram by the tensors, and return the two indices of each factor W."""
        legs: list[list[int]] = [[] for _ in self.vertices]
        ends: list[tuple[int, int]] = []
        for u, v, power in self.edges:
            path = [diagram.add_index() for _ in range(power + 1)]
            ends += pairwise(path)
            legs[u].append(path[0])
            legs[v].append(path[-1])
        for tensor, vertex_legs in zip(self.vertices, legs, strict=True):
            tensor.add_to_diagram(diagram, vertex_legs, draw)
        return ends

    def value(self, matrix: Any, draw: int = 0) -> Any:
        """Contract the network to its value val(G).

        Parameters
        ----------
        matrix : array or operator
            The symmetric n x n matrix W, or a batch of shape (R, n, n).
        draw : int, optional
            The index of the independent sample to use from each random family.

        Returns
        -------
        float or numpy.ndarray
            The sum over all indices of the product of the tensors and the factors W. A batch
            gives one value for each matrix, all with the same sample of the tensors.

        Examples
        --------
        >>> import numpy as np
        >>> from ampverify.tensors import Diagonal, Network
        >>> trace_of_square = Network((Diagonal(),), ((0, 0, 2),))
        >>> trace_of_square.value(2 * np.eye(3))
        12.0
        """
        if len(matrix.shape) == 2:
            return self._contract(matrix, draw)
        values = np.empty(matrix.shape[0])
        for replicates, chunk in split_matrices(matrix, is_dense=self.cycle_count > 0):
            values[replicates] = self._contract(chunk, draw)
        return values

    def _is_on_cycle(self, edge_index: int) -> bool:
        """Return whether the vertices stay connected without this edge."""
        pairs = [edge[:2] for k, edge in enumerate(self.edges) if k != edge_index]
        return is_connected([*pairs, *((vertex,) for vertex in range(len(self.vertices)))])

    def _contract(self, matrix: Any, draw: int) -> Any:
        diagram = Diagram(matrix.shape[-1])
        ends, square = iter(self.add_to_diagram(diagram, draw)), None
        for edge_index, (_, _, power) in enumerate(self.edges):
            # A cycle needs dense products, and W W' takes half the time of another and is shared.
            square_count = power // 2 if power > 2 and self._is_on_cycle(edge_index) else 0
            if square_count and square is None:
                validate_operation_count(2 * matrix.shape[-1] ** 3, MAX_OPERATIONS)
                square = _square_matrices(matrix)
            for _ in range(square_count):
                (first, middle), (_, last) = next(ends), next(ends)
                diagram.identify(middle, first)
                diagram.attach_symmetric_matrix(square, first, last)
            for _ in range(power - 2 * square_count):
                diagram.attach_tensor(matrix, *next(ends))
        return diagram.value()

"""The admissible patterns of Definition 2.3: connected, with an even count of each index."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache

import opt_einsum

from ampverify.partitions import canonicalize_labels, enumerate_partitions, is_connected
from ampverify.specs import recipe
from ampverify.tensors.diagram import Diagram
from ampverify.tensors.fixed_order import Member

_MAX_OPERATIONS = 1e10  # there are hundreds of patterns to try
Indices = tuple[tuple[int, ...], ...]


@recipe
class Composition:
    """A pattern: the sum in (2.6) of a product of tensors, with each index running over 1..n.

    Parameters
    ----------
    tensors : tuple of Member
        The factors of the product.
    indices : tuple of tuple of int
        The summation indices of each factor, numbered from 0.

    Examples
    --------
    >>> from ampverify.bcp import Composition
    >>> from ampverify.tensors import GaussianVector
    >>> squared_norm = Composition((GaussianVector(),) * 2, ((0,), (0,)))
    >>> squared_norm.einsum, squared_norm.mean(10), squared_norm.variance(10)
    ('a,a->', 10.0, 20.0)
    """

    tensors: tuple[Member, ...]
    indices: Indices

    @property
    def einsum(self) -> str:
        return (
            ",".join(
                "".join(map(opt_einsum.get_symbol, tensor_indices))
                for tensor_indices in self.indices
            )
            + "->"
        )

    def build_diagram(self, n: int, draw: int = 0, copies: int = 1) -> Diagram:
        diagram = Diagram(n, _MAX_OPERATIONS)
        for _ in range(copies):
            summed = [diagram.add_index() for _ in range(1 + max(map(max, self.indices)))]
            for tensor, tensor_indices in zip(self.tensors, self.indices, strict=True):
                tensor.add_to_diagram(diagram, [summed[k] for k in tensor_indices], draw)
        return diagram

    def mean(self, n: int) -> float:
        """Return the value at size n, averaged exactly over any Gaussian vectors."""
        return self.build_diagram(n).mean()

    def variance(self, n: int) -> float:
        return self.build_diagram(n, copies=2).mean() - self.mean(n) ** 2


@cache
def enumerate_even_labellings(legs: int) -> list[tuple[int, ...]]:
    return enumerate_partitions(legs, lambda size: size % 2)


def _canonicalize_indices(indices: Sequence[Sequence[int]]) -> Indices:
    labels = iter(canonicalize_labels(itertools.chain(*indices)))
    return tuple(tuple(itertools.islice(labels, len(tensor_indices))) for tensor_indices in indices)


@cache
def _enumerate_patterns(
    orders: tuple[int, ...], repeated_positions: tuple[int, ...]
) -> list[Indices]:
    """Return one pattern of each isomorphism class.

    Tensor k equals tensor k + 1 for each k in `repeated_positions`.
    """
    spans = list(itertools.pairwise(itertools.accumulate(orders, initial=0)))
    visited: set[Indices] = set()
    representatives = []
    for labels in enumerate_even_labellings(sum(orders)):
        pattern = tuple(labels[a:b] for a, b in spans)
        if pattern in visited or not is_connected(pattern):
            continue
        representatives.append(pattern)
        visited.add(pattern)
        orbit = [pattern]
        for current in orbit:
            swapped = {
                _canonicalize_indices((*current[:k], current[k + 1], current[k], *current[k + 2 :]))
                for k in repeated_positions
            }
            orbit += swapped - visited
            visited |= swapped
    return representatives


def enumerate_multisets(orders: Sequence[int], legs: int) -> Iterator[tuple[int, ...]]:
    """Yield the multisets of tensors, by position, whose orders add up to `legs`."""
    if not legs:
        yield ()
    for k, order in enumerate(orders):
        if order <= legs:
            yield from (
                (*remainder, k) for remainder in enumerate_multisets(orders[: k + 1], legs - order)
            )


def enumerate_compositions(tensors: Sequence[Member], max_legs: int) -> Iterator[Composition]:
    """Enumerate the admissible patterns over a set of tensors, smallest first.

    Parameters
    ----------
    tensors : sequence of Member
        The tensors, each of which may be used any number of times.
    max_legs : int
        The largest number of indices in a pattern, counted with repeats.

    Returns
    -------
    iterator of Composition
        Each pattern once, up to renaming indices and swapping equal tensors.

    Examples
    --------
    >>> from ampverify.bcp import enumerate_compositions
    >>> from ampverify.tensors import PeriodicVector
    >>> [pattern.einsum for pattern in enumerate_compositions([PeriodicVector()], 4)]
    ['a,a->', 'a,a,a,a->']
    """
    orders = [tensor.order for tensor in tensors]
    for legs in range(2, max_legs + 1, 2):
        for multiset in sorted(enumerate_multisets(orders, legs), key=len):
            repeated_positions = tuple(
                k for k in range(len(multiset) - 1) if multiset[k] == multiset[k + 1]
            )
            for indices in _enumerate_patterns(
                tuple(orders[k] for k in multiset), repeated_positions
            ):
                yield Composition(tuple(tensors[k] for k in multiset), indices)


def _build_star(
    tensor: Member, slot: int, vector: Member, arm_count: int, vector_count: int
) -> Composition:
    """Return the sum over i of u[i]^`arm_count` v[i]^`vector_count`, for u = T[v, .., i, .., v]."""
    tensors: list[Member] = [vector] * vector_count
    indices: list[tuple[int, ...]] = [(0,)] * vector_count
    unused_indices = itertools.count(1)
    for _ in range(arm_count):
        leaves = list(itertools.islice(unused_indices, tensor.order - 1))
        tensors += [tensor, *[vector] * len(leaves)]
        indices += [(*leaves[:slot], 0, *leaves[slot:]), *((leaf,) for leaf in leaves)]
    return Composition(tuple(tensors), tuple(indices))


def enumerate_stars(tensors: Sequence[Member], leg_counts: range) -> Iterator[Composition]:
    """Yield the patterns that sum a power of T[v, .., i, .., v] times a power of v[i] over i.

    They are the empirical moments of a polynomial's output, and few enough to enumerate at
    `leg_counts` where all patterns are not.
    """
    vectors = [tensor for tensor in tensors if tensor.order == 1]
    others = [tensor for tensor in tensors if tensor.order > 1]
    for legs, tensor, vector in itertools.product(leg_counts, others, vectors):
        arm_legs = 2 * tensor.order - 1
        for arm_count in range(1, legs // arm_legs + 1):
            for slot in range(tensor.order):
                yield _build_star(tensor, slot, vector, arm_count, legs - arm_count * arm_legs)

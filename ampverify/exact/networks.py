"""Exact moments of a tensor network's value, by the partition expansion of Appendix C.

A product of entries has the mean: the sum, over partitions of its factors, of the blocks' joint
cumulants. A block's cumulant is zero unless its factors are one entry, read either way round. So
each term is a network without W, in which some indices are made equal.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Literal, NamedTuple

from ampverify.errors import InputError, ResourceLimitError, require_count
from ampverify.partitions import canonicalize_labels, enumerate_partitions, list_blocks
lazy from ampverify.ensembles import Law, Wigner
lazy from ampverify.ensembles.laws import as_law
lazy from ampverify.ensembles.matrices import get_diagonal_variance
lazy from ampverify.tensors import Network
lazy from ampverify.tensors.diagram import Diagram

MAX_FACTORS = 8  # the fourth moment of a network with two factors W
_CACHED_TERM_LISTS = 2048  # a few sizes for each network that one claim draws
Signature = tuple[tuple[int, bool], ...]  # each block's size, and whether it is on the diagonal


@dataclass(frozen=True)
class NetworkMoments:
    """The mean, the variance and the fourth central moment, as far as they were asked for."""

    mean: float
    variance: float | None = None
    fourth: float | None = None


@cache
def _compute_cumulant(law: Law, k: int) -> float:
    lower = (
        math.comb(k - 1, j - 1) * _compute_cumulant(law, j) * law.moment(k - j) for j in range(2, k)
    )
    return law.moment(k) - sum(lower)


def _compute_coefficient(signature: Signature, law: Law, diagonal: float, variance: float) -> float:
    # The orientations count a diagonal entry 2^(k-1) times, which its own term corrects.
    return math.prod(
        _compute_cumulant(law, k)
        * variance ** (k / 2)
        * (diagonal ** (k / 2) - 2 ** (k - 1)) ** is_diagonal
        for k, is_diagonal in signature
    )


class _Identification(NamedTuple):
    """One term of the expansion. Factor k has the indices 2 k and 2 k + 1."""

    signature: Signature
    blocks: list[list[int]]
    equal_indices: list[tuple[int, int]]


@cache
def _enumerate_identifications(factors: int) -> list[_Identification]:
    def enumerate_orientations(
        block: list[int],
    ) -> Iterator[tuple[tuple[int, bool], list[tuple[int, int]]]]:
        first, others = 2 * block[0], [2 * k for k in block[1:]]
        for flips in itertools.product((0, 1), repeat=len(others)):
            ends = zip(others, flips, strict=True)
            yield (len(block), False), [(first + e, k + (e ^ f)) for k, f in ends for e in (0, 1)]
        yield (len(block), True), [(first, 2 * k + e) for k in block for e in (0, 1)]

    return [
        _Identification(
            tuple(sorted(size for size, _ in choice)),
            blocks,
            [pair for _, pairs in choice for pair in pairs],
        )
        for blocks in map(list_blocks, enumerate_partitions(factors, lambda size: size == 1))
        for choice in itertools.product(*(list(enumerate_orientations(block)) for block in blocks))
    ]


def _evaluate_identifications[Value](
    network: Network,
    n: int,
    copies: int,
    identifications: list[_Identification],
    evaluate: Callable[[Diagram], Value],
) -> Iterator[tuple[Signature, Value]]:
    """Apply `evaluate` to the network without W that each identification leaves."""
    diagram = Diagram(n)
    ends = [end for _ in range(copies) for pair in network.add_to_diagram(diagram) for end in pair]
    values: dict[tuple[int, ...], Value] = {}
    for identification in identifications:
        term = diagram.copy()
        for a, b in identification.equal_indices:
            term.identify(ends[a], ends[b])
        key = canonicalize_labels(term.list_tie_labels())
        if key not in values:
            values[key] = evaluate(term)
        yield identification.signature, values[key]


def _count_factors(network: Network, power: int) -> int:
    """Return the number of factors W in val^`power`, which must be within the limit."""
    if (factors := power * network.matrix_count) > MAX_FACTORS:
        cost = math.prod(range(1, factors, 2)) * 3 ** (factors / 2) * 2 ** (factors / 2 - 1)
        raise ResourceLimitError(
            f"moment {power} of this network has {factors} factors W and about {cost:.0e} terms; "
            f"the limit is {MAX_FACTORS} factors"
        )
    return factors


def _bind_coefficient(ensemble: Wigner, variance: float) -> Callable[[Signature], float]:
    """Return the map from a signature to its coefficient, for entries of the given `variance`."""
    if isinstance(ensemble.law, list | tuple):
        raise InputError(f"law={ensemble.law!r} must be one law for exact moments")
    law, diagonal = as_law(ensemble.law), get_diagonal_variance(ensemble.law, ensemble.diagonal)
    return partial(_compute_coefficient, law=law, diagonal=diagonal, variance=variance)


@lru_cache(maxsize=16)
def _sum_terms_by_signature(network: Network, n: int, copies: int) -> dict[Signature, float]:
    """Sum the networks of each signature, with the tensors of draw 0."""
    identifications = _enumerate_identifications(_count_factors(network, copies))
    totals: dict[Signature, float] = defaultdict(float)
    for signature, value in _evaluate_identifications(
        network, n, copies, identifications, Diagram.value
    ):
        totals[signature] += value
    return totals


def _compute_raw_moment(network: Network, ensemble: Wigner, n: int, power: int) -> float:
    compute_coefficient = _bind_coefficient(ensemble, 1 / require_count("n", n))
    totals = _sum_terms_by_signature(network, n, power)
    return math.fsum(compute_coefficient(signature) * total for signature, total in totals.items())


@lru_cache(maxsize=_CACHED_TERM_LISTS)
def _list_connected_terms(network: Network, n: int, copies: int) -> list[tuple[Signature, float]]:
    """List the terms in which a block reaches from the first copy to the last."""
    factors = _count_factors(network, copies)
    first_copy_stop, last_copy_start = network.matrix_count, factors - network.matrix_count
    identifications = [
        identification
        for identification in _enumerate_identifications(factors)
        if any(b[0] < first_copy_stop and b[-1] >= last_copy_start for b in identification.blocks)
    ]
    wick_terms = _evaluate_identifications(
        network, n, copies, identifications, Diagram.list_wick_terms
    )
    return [(signature, value) for signature, values in wick_terms for value in values]


def list_cumulant_terms(
    network: Network, ensemble: Wigner, n: int, order: Literal[1, 2], variance: float = 1.0
) -> list[float]:
    """Return terms whose sum is the mean (`order` 1) or the variance (2) of val over W.

    The sum is averaged over any Gaussian vectors, and the entries of W have variance
    `variance`/n. The order of the terms depends on the network alone.
    """
    compute_coefficient = cache(_bind_coefficient(ensemble, variance / n))
    terms = _list_connected_terms(network, n, order)
    return [compute_coefficient(signature) * value for signature, value in terms]


def network_moments(network: Network, ensemble: Wigner, n: int, order: int = 4) -> NetworkMoments:
    """Compute the moments of `network.value(W)` over a Wigner matrix W, exactly up to rounding.

    Parameters
    ----------
    network : Network
        The tensor network. Its number of factors W, times `order`, must be at most 8.
    ensemble : Wigner
        The distribution of W, with a single entry law.
    n : int
        The size of W.
    order : {1, 2, 4}, optional
        The highest moment to compute.

    Returns
    -------
    NetworkMoments
        The `mean`, the `variance` and the `fourth` central moment. Those above `order` are None.

    Examples
    --------
    >>> from ampverify.ensembles import Wigner
    >>> from ampverify.exact import network_moments
    >>> from ampverify.tensors import Diagonal, Network
    >>> trace_of_square = Network((Diagonal(),), ((0, 0, 2),))
    >>> round(network_moments(trace_of_square, Wigner("rademacher", 0), 5, order=1).mean, 6)
    4.0
    """
    if order not in (1, 2, 4):
        raise InputError(f"order={order!r} must be 1, 2 or 4")
    descending_moments = [_compute_raw_moment(network, ensemble, n, k) for k in range(order, 0, -1)]
    raw = [1.0, *reversed(descending_moments)]
    central = (
        math.fsum(math.comb(k, j) * raw[j] * (-raw[1]) ** (k - j) for j in range(k + 1))
        for k in (2, 4)
        if k <= order
    )
    return NetworkMoments(raw[1], *central)

"""Strategies for sets of tensors: closed by the rules of Appendix A, or just outside BCP."""

from functools import cache
from typing import Any

from hypothesis import strategies as st

from ampverify import tensors as t
from ampverify.bcp import Composition, enumerate_compositions
from ampverify.strategies.choice import choose_in_order
from ampverify.strategies.tensors import FunctionClass, select_by_class, tensors, vectors

_MAX_ORDER = 4
Members = tuple[t.Member, ...]


@cache
def _build_members(kind: FunctionClass) -> st.SearchStrategy[t.Member]:
    orders = st.sampled_from([2, 4] if kind == "spectral" else [2, 3, 4])
    return choose_in_order(st.builds(t.OfOrder, tensors(kind), orders), vectors(kind))


def members(kind: FunctionClass | None = None) -> st.SearchStrategy[t.Member]:
    """Generate a vector, or a BCP tensor of order 2 to 4.

    Parameters
    ----------
    kind : {"local", "banded", "rotated", "spectral"}, optional
        The class of functions or tensors to draw from. By default, any one class is drawn.

    Returns
    -------
    SearchStrategy[Member]
        A strategy that shrinks towards the identity matrix.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import members
    >>> find(members(), lambda _: True)
    OfOrder(Diagonal(), 2)
    """
    return select_by_class(kind, _build_members)


@st.composite
def _draw_closure(draw: st.DrawFn, kind: FunctionClass) -> t.Member:
    tensor = draw(members(kind))
    for rule in draw(st.lists(st.sampled_from(["scale", "transpose", "contract"]), max_size=3)):
        if rule == "scale":
            tensor = t.Scaled(tensor, draw(st.sampled_from([2.0, -0.5])))
        elif rule == "transpose":
            tensor = t.Transposed(tensor, tuple(draw(st.permutations(range(tensor.order)))))
        else:
            other: Any = draw(members(kind) | st.sampled_from([t.IDENTITY, t.GaussianVector()]))
            total, max_count = tensor.order + other.order, min(tensor.order, other.order)
            if counts := [k for k in range(1, max_count + 1) if 0 < total - 2 * k <= _MAX_ORDER]:
                tensor = t.Contracted(tensor, other, draw(st.sampled_from(counts)))
    return tensor


def bcp_sets(kind: FunctionClass | None = None) -> st.SearchStrategy[Members]:
    """Generate a BCP set of one or two tensors, composed by Lemmas A.1 to A.3.

    Parameters
    ----------
    kind : {"local", "banded", "rotated", "spectral"}, optional
        The class of functions or tensors to draw from. By default, any one class is drawn.

    Returns
    -------
    SearchStrategy[tuple of Member]
        A strategy that shrinks towards the identity matrix alone.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import bcp_sets
    >>> find(bcp_sets("local"), lambda _: True)
    (OfOrder(Diagonal(), 2),)
    """
    return select_by_class(
        kind, lambda k: st.lists(_draw_closure(k), min_size=1, max_size=2, unique=True).map(tuple)
    )


def near_misses() -> st.SearchStrategy[Members]:
    """Generate a set of tensors that violates BCP in a pattern of at most 10 indices.

    Returns
    -------
    SearchStrategy[tuple of Member]
        A strategy that shrinks towards the identity matrix times n^(1/4).

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import near_misses
    >>> find(near_misses(), lambda _: True)
    (Scaled(OfOrder(Diagonal(), 2), power=0.25),)
    """
    scaled_up = st.builds(t.Scaled, members(), st.just(1.0), st.sampled_from([0.25, 0.5]))
    positive = st.sampled_from([(1.0,), (1.0, 0.5), (1.5,)]).map(t.PeriodicVector)
    return choose_in_order(
        st.tuples(scaled_up),
        st.tuples(st.just(t.Matrix(t.Aligned())), positive),
        st.tuples(st.just(t.Matrix(t.Flat())), positive),
        st.tuples(st.builds(t.OfOrder, st.just(t.Diagonal(t.Spike())), st.integers(1, 2))),
    )


def patterns(sets: st.SearchStrategy[Members], max_legs: int = 8) -> st.SearchStrategy[Composition]:
    """Generate an admissible pattern over a generated set of tensors.

    Parameters
    ----------
    sets : SearchStrategy[tuple of Member]
        The strategy for the set, such as `bcp_sets()`.
    max_legs : int, optional
        The largest number of indices in a pattern, counted with repeats.

    Returns
    -------
    SearchStrategy[Composition]
        A strategy that shrinks towards the smallest pattern.

    Examples
    --------
    >>> from hypothesis import find, strategies as st
    >>> from ampverify.strategies import patterns
    >>> from ampverify.tensors import IDENTITY
    >>> find(patterns(st.just((IDENTITY,))), lambda _: True).einsum
    'aa->'
    """
    return sets.flatmap(
        lambda drawn: st.sampled_from(list(enumerate_compositions(drawn, max_legs)))
    )

"""Strategies for vectors, transforms and tensors.

The Bounded Composition Property belongs to a set of tensors, not to each alone, so everything in
one case is drawn from one *kind*: local; banded or rotated (the two conditions of Proposition
2.17); or spectral.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args

from hypothesis import strategies as st

from ampverify.errors import InputError
from ampverify.strategies.choice import choose_in_order
from ampverify.tensors import (
    Alternating,
    Banded,
    Diagonal,
    GaussianVector,
    Overlap,
    PeriodicVector,
    Rotated,
    Tensor,
    Transform,
    Transformed,
    Vector,
)

FunctionClass = Literal["local", "banded", "rotated", "spectral"]
FUNCTION_CLASSES: tuple[FunctionClass, ...] = get_args(FunctionClass)


def select_by_class(
    kind: FunctionClass | None, strategy: Callable[[FunctionClass], st.SearchStrategy[Any]]
) -> st.SearchStrategy[Any]:
    """Return `strategy(kind)`, or a choice between all kinds if `kind` is None."""
    if kind is not None and kind not in FUNCTION_CLASSES:
        raise InputError(f"kind={kind!r} must be one of {', '.join(FUNCTION_CLASSES)}")
    return strategy(kind) if kind else choose_in_order(*map(strategy, FUNCTION_CLASSES))


def _build_short_tuples(values: list[float]) -> st.SearchStrategy[tuple[float, ...]]:
    return st.lists(st.sampled_from(values), min_size=1, max_size=3).map(tuple)


def _build_periodic_vectors() -> st.SearchStrategy[PeriodicVector]:
    return _build_short_tuples([1.0, -1.0, 0.5, 1.5]).map(PeriodicVector)


@cache  # asked for at every draw, and building a strategy takes longer than drawing from it
def _build_vectors(kind: FunctionClass) -> st.SearchStrategy[Vector]:
    gaussians = st.integers(0, 2).map(GaussianVector)
    return (
        choose_in_order(_build_periodic_vectors(), gaussians)
        if kind in ("local", "banded")
        else gaussians
    )


def vectors(kind: FunctionClass = "local") -> st.SearchStrategy[Vector]:
    """Generate a vector family that keeps a set of tensors BCP when it is added.

    Parameters
    ----------
    kind : {"local", "banded", "rotated", "spectral"}, optional
        The class of the tensors in the set.

    Returns
    -------
    SearchStrategy[Vector]
        A strategy that shrinks towards the all-ones vector for the local and banded kinds. For the
        others it generates only Gaussian vectors.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import vectors
    >>> find(vectors(), lambda _: True)
    PeriodicVector()
    """
    return select_by_class(kind, _build_vectors)


def _normalize_band(weights: tuple[float, ...], shift: int) -> Banded:
    norm = sum(weight**2 for weight in weights) ** 0.5
    return Banded(tuple(round(weight / norm, 2) for weight in weights), shift)


def transforms(kind: Literal["banded", "rotated"] = "banded") -> st.SearchStrategy[Transform]:
    """Generate a family of matrices K whose columns have about unit norm.

    Parameters
    ----------
    kind : {"banded", "rotated"}, optional
        The condition of Proposition 2.17 that the matrices meet.

    Returns
    -------
    SearchStrategy[Transform]
        A strategy that shrinks towards an orthogonal matrix.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import transforms
    >>> find(transforms("rotated"), lambda _: True)
    Rotated()
    """
    if kind == "rotated":
        return _build_short_tuples([1.0, 0.7, 1.2]).map(Rotated)
    if kind != "banded":
        raise InputError(f"kind={kind!r} must be banded or rotated")
    return st.builds(
        _normalize_band, _build_short_tuples([1.0, 0.5, -0.5]), st.sampled_from([0, -1])
    )


@cache
def _build_tensors(kind: FunctionClass) -> st.SearchStrategy[Tensor]:
    match kind:
        case "local":
            shifts = st.lists(st.integers(0, 2), min_size=2, max_size=3).map(tuple)
            return choose_in_order(
                st.builds(Diagonal, _build_periodic_vectors()),
                st.builds(Overlap, shifts, _build_periodic_vectors()),
            )
        case "spectral":
            return st.just(Alternating())
    return st.builds(Transformed, transforms(kind), _build_periodic_vectors())


def tensors(kind: FunctionClass | None = None) -> st.SearchStrategy[Tensor]:
    """Generate a structured tensor family that has the Bounded Composition Property.

    Parameters
    ----------
    kind : {"local", "banded", "rotated", "spectral"}, optional
        The class of functions or tensors to draw from. By default, any one class is drawn.

    Returns
    -------
    SearchStrategy[Tensor]
        A strategy that shrinks towards the diagonal tensor of ones.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import tensors
    >>> find(tensors(), lambda _: True)
    Diagonal()
    """
    return select_by_class(kind, _build_tensors)

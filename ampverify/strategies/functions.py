"""Strategies for maps, and for functions with memory and side information."""

import math
from typing import Literal

from hypothesis import strategies as st

from ampverify import functions as fn
from ampverify.strategies.choice import choose_in_order
from ampverify.strategies.tensors import (
    FunctionClass,
    select_by_class,
    tensors,
    transforms,
    vectors,
)
from ampverify.tensors import LowRank

_HISTORY_WEIGHTS = [(1.0,), (1.0, -0.5), (0.8, 0.6), (1.0, 0.5, -0.5)]


def lipschitz_scalars() -> st.SearchStrategy[fn.Scalar]:
    """Generate a Lipschitz function of one number that is zero at 0.

    Returns
    -------
    SearchStrategy[Scalar]
        A strategy that shrinks towards tanh.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import lipschitz_scalars
    >>> find(lipschitz_scalars(), lambda _: True)
    Tanh()
    """
    return choose_in_order(
        st.sampled_from([1.0, 2.0]).map(fn.Tanh),
        st.just(fn.Relu()),
        st.sampled_from([1.0, 0.5]).map(fn.Clip),
        st.sampled_from([0.25, 0.5]).map(fn.SoftThreshold),
        st.sampled_from([1.0, 2.0]).map(fn.Sine),
    )


def separable_maps() -> st.SearchStrategy[fn.Separable]:
    """Generate a Lipschitz map that acts on each coordinate separately.

    Returns
    -------
    SearchStrategy[Separable]
        A strategy that shrinks towards tanh.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import separable_maps
    >>> find(separable_maps(), lambda _: True)
    Separable(Tanh())
    """
    return lipschitz_scalars().map(fn.Separable)


def local_maps() -> st.SearchStrategy[fn.Local]:
    """Generate a Lipschitz map in which each output depends on a bounded neighbourhood.

    Returns
    -------
    SearchStrategy[Local]
        A strategy that shrinks towards tanh of the mean over three neighbours on a line.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import local_maps
    >>> find(local_maps(), lambda _: True)
    Local(Line(), scalar=Tanh())
    """
    neighbourhoods = choose_in_order(
        st.integers(1, 3).map(fn.Line),
        st.integers(1, 2).map(fn.Square),
        st.integers(1, 4).map(fn.RandomGraph),
    )
    pools = st.sampled_from(["mean", "median"])
    return st.builds(fn.Local, neighbourhoods, lipschitz_scalars(), pools)


def anisotropic_maps(
    kind: Literal["banded", "rotated"] = "banded",
) -> st.SearchStrategy[fn.Anisotropic]:
    """Generate a Lipschitz map that applies a scalar function between two linear transforms.

    Parameters
    ----------
    kind : {"banded", "rotated"}, optional
        The condition of Proposition 2.17 that the transforms meet.

    Returns
    -------
    SearchStrategy[Anisotropic]
        A strategy that shrinks towards tanh in an orthogonal basis.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import anisotropic_maps
    >>> find(anisotropic_maps(), lambda _: True)
    Anisotropic(Banded(), Tanh(), Banded())
    """
    return st.builds(fn.Anisotropic, transforms(kind), lipschitz_scalars(), transforms(kind))


def spectral_maps(*, polynomial: bool = False) -> st.SearchStrategy[fn.Spectral]:
    """Generate a map that acts on the singular values of its input, read as a matrix.

    Parameters
    ----------
    polynomial : bool, optional
        If true, the scalar function is an odd polynomial. Otherwise it is Lipschitz.

    Returns
    -------
    SearchStrategy[Spectral]
        A strategy that shrinks towards tanh, or towards the identity if `polynomial` is true.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import spectral_maps
    >>> find(spectral_maps(), lambda _: True)
    Spectral(Tanh())
    """
    if not polynomial:
        return lipschitz_scalars().map(fn.Spectral)
    higher = st.lists(st.sampled_from([0.25, -0.25, 0.1]), max_size=2)
    return higher.map(
        lambda higher_coefficients: fn.Spectral(
            fn.Polynomial(sum(((0.0, c) for c in [1.0, *higher_coefficients]), ()))
        )
    )


def _build_lipschitz_functions(kind: FunctionClass) -> st.SearchStrategy[fn.Function]:
    maps: st.SearchStrategy[fn.Map]
    match kind:
        case "local":
            maps = choose_in_order(separable_maps(), local_maps())
        case "spectral":
            maps = spectral_maps()
        case _:
            maps = anisotropic_maps(kind)
    side_information = (
        st.sampled_from([0.2, 0.5]).map(LowRank) if kind == "spectral" else vectors(kind)
    )
    mixed = st.builds(
        fn.Mixed, maps, st.sampled_from(_HISTORY_WEIGHTS), st.just(0.0) | side_information
    )
    return st.lists(mixed, min_size=1, max_size=2).map(
        lambda terms: terms[0] if len(terms) == 1 else fn.Sum(tuple(terms))
    )


def lipschitz_functions(kind: FunctionClass | None = None) -> st.SearchStrategy[fn.Function]:
    """Generate a Lipschitz function of the history of iterates, with optional side information.

    Parameters
    ----------
    kind : {"local", "banded", "rotated", "spectral"}, optional
        The class of functions or tensors to draw from. By default, any one class is drawn.

    Returns
    -------
    SearchStrategy[Function]
        A strategy that shrinks towards tanh of the newest iterate.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import lipschitz_functions
    >>> find(lipschitz_functions("local"), lambda _: True)
    Mixed(Separable(Tanh()))
    """
    return select_by_class(kind, _build_lipschitz_functions)


@st.composite
def _draw_polynomial(draw: st.DrawFn, kind: FunctionClass) -> fn.TensorPolynomial:
    degrees = st.sampled_from([1, 3] if kind == "spectral" else [1, 2, 3])
    terms: list[fn.Term] = []
    for degree in draw(st.lists(degrees, min_size=1, max_size=3)):
        # The first term sees the newest iterate alone, so that there is one from the first step.
        lags = tuple(draw(st.integers(0, 1)) if terms else 0 for _ in range(degree))
        coefficient = (
            draw(st.sampled_from([1.0, -0.5, 0.5])) / math.prod(range(1, 2 * degree, 2)) ** 0.5
        )
        terms.append(fn.Term(draw(tensors(kind)), lags, round(coefficient, 2)))
    return fn.TensorPolynomial(tuple(terms), draw(st.just(0.0) | vectors(kind)))


def tensor_polynomials(kind: FunctionClass | None = None) -> st.SearchStrategy[fn.TensorPolynomial]:
    """Generate a tensor polynomial (2.9) of degree at most 3.

    A term of degree d is divided by the norm of Z^d, which keeps the iterates of order 1.

    Parameters
    ----------
    kind : {"local", "banded", "rotated", "spectral"}, optional
        The class of functions or tensors to draw from. By default, any one class is drawn.

    Returns
    -------
    SearchStrategy[TensorPolynomial]
        A strategy that shrinks towards the identity.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import tensor_polynomials
    >>> find(tensor_polynomials("local"), lambda _: True)
    TensorPolynomial((Term(Diagonal()),))
    """
    return select_by_class(kind, _draw_polynomial)

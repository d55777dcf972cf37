"""Strategies for entry laws and matrix ensembles."""

from typing import Any

from hypothesis import strategies as st

from ampverify.strategies.choice import choose_in_order
lazy from ampverify.ensembles import LAWS, Haar, Rectangular, Spiked, Wigner


def laws(*, gaussian: bool = True) -> st.SearchStrategy[Any]:
    """Generate the name of an entry law, or a pair of names for a matrix that mixes two laws.

    Parameters
    ----------
    gaussian : bool, optional
        If false, the Gaussian law is excluded.

    Returns
    -------
    SearchStrategy[str or tuple of str]
        A strategy that shrinks towards "gaussian", and then "rademacher".

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import laws
    >>> find(laws(gaussian=False), lambda _: True)
    'rademacher'
    """
    names = st.sampled_from([name for name in LAWS if gaussian or name != "gaussian"])
    return st.tuples(st.integers(0, 2), names, names).map(
        lambda drawn: drawn[1:] if drawn[0] == 2 and drawn[1] != drawn[2] else drawn[1]
    )


def wigners(*, gaussian: bool = True) -> st.SearchStrategy[Wigner]:
    """Generate a Wigner ensemble.

    Parameters
    ----------
    gaussian : bool, optional
        If false, the Gaussian law is excluded.

    Returns
    -------
    SearchStrategy[Wigner]
        A strategy that shrinks towards the simplest law with its default diagonal.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import wigners
    >>> find(wigners(), lambda _: True)
    Wigner('gaussian')
    """
    return st.builds(Wigner, laws(gaussian=gaussian), st.sampled_from([None, 0.0, 3.0]))


def rectangulars() -> st.SearchStrategy[Rectangular]:
    """Generate an ensemble of m x n matrices with independent entries.

    Returns
    -------
    SearchStrategy[Rectangular]
        A strategy that shrinks towards Gaussian entries and m = n/2.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import rectangulars
    >>> find(rectangulars(), lambda _: True)
    Rectangular('gaussian')
    """
    return st.builds(Rectangular, laws(), st.sampled_from([0.5, 1.0, 0.3, 1.7]))


def ensembles() -> st.SearchStrategy[Wigner | Rectangular | Spiked | Haar]:
    """Generate a Wigner, rectangular, spiked or Haar ensemble.

    Returns
    -------
    SearchStrategy[Wigner or Rectangular or Spiked or Haar]
        A strategy that shrinks towards the Gaussian orthogonal ensemble.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import ensembles
    >>> find(ensembles(), lambda _: True)
    Wigner('gaussian')
    """
    spikeds = st.builds(Spiked, laws(), st.sampled_from([2.0, 0.5, 1.0, 4.0]))
    return choose_in_order(wigners(), rectangulars(), spikeds, st.just(Haar()))

"""Polynomials given by tensors, as in (2.9)."""

from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.functions.history import Function
from ampverify.functions.maps import Generators
from ampverify.specs import recipe
from ampverify.tensors.structured import Tensor
from ampverify.tensors.vectors import as_vector


@recipe
class Term:
    """One term of a `TensorPolynomial`.

        coefficient T[z_(t - lags[0]), z_(t - lags[1]), ..., .]

    Parameters
    ----------
    tensor : Tensor
        The tensor family T, from `ampverify.tensors`. Its order is ``len(lags) + 1``.
    lags : tuple of int, optional
        For each argument of T, how many steps back its iterate lies.
    coefficient : float, optional
        The factor of the term.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Diagonal
    >>> product = Term(Diagonal(), lags=(0, 1))
    >>> TensorPolynomial((product,))(np.array([[2.0], [3.0]]))
    array([6.])
    """

    tensor: Tensor
    lags: tuple[int, ...] = (0,)
    coefficient: float = 1.0

    def __post_init__(self) -> None:
        if not self.lags or min(self.lags) < 0:
            raise InputError(f"lags={self.lags} must hold at least one lag, and none below 0")


@recipe
class TensorPolynomial(Function):
    """A polynomial of the history that is given by tensors, as in (2.9).

    Parameters
    ----------
    terms : tuple of Term
        The terms. Those that reach before z_1 are left out.
    constant : float, array or Vector, optional
        The constant term.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Diagonal
    >>> TensorPolynomial((Term(Diagonal(), (0, 0)),), constant=1.0)(np.array([[3.0]]))
    array([10.])
    """

    terms: tuple[Term, ...]
    constant: Any = 0.0

    @property
    def batched(self) -> bool:
        return True

    def _list_active_terms(self, history: np.ndarray) -> list[tuple[Term, list[np.ndarray]]]:
        return [
            (term, [history[..., -1 - lag, :] for lag in term.lags])
            for term in self.terms
            if max(term.lags) < history.shape[-2]
        ]

    def __call__(self, history: np.ndarray) -> np.ndarray:
        constant = as_vector(self.constant, history.shape[-1], "constant")
        total = np.full(history[..., -1, :].shape, constant, float)
        for term, vectors in self._list_active_terms(history):
            total += term.coefficient * term.tensor.apply(vectors)
        return total

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        total = np.zeros(history.shape[:-1])
        for term, vectors in self._list_active_terms(history):
            for slot, lag in enumerate(term.lags):
                total[..., -1 - lag] += term.coefficient * term.tensor.trace(vectors, slot)
        return total

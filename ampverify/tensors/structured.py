"""Tensor families with the Bounded Composition Property (Definition 2.3), never stored densely.

A family has a member of every order (every even order, if alternating); its use picks the order.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.specs import recipe
from ampverify.stats.moments import unwrap_scalar
from ampverify.tensors.diagram import COLUMN, ROW, Diagram
from ampverify.tensors.grid import get_grid_shape
from ampverify.tensors.transforms import (
    Banded,
    Transform,
    apply_transform,
    compute_column_products,
    get_matrix_and_transpose,
)
from ampverify.tensors.vectors import PeriodicVector, Vector, as_vector

_ONES = PeriodicVector()


def _attach_vectors(diagram: Diagram, vectors: Sequence[np.ndarray]) -> list[int]:
    legs = [diagram.add_index() for _ in vectors]
    for vector, leg in zip(vectors, legs, strict=True):
        diagram.attach_vector(vector, leg)
    return legs


class Tensor(ABC):
    """The base class of structured tensor families, whose order is chosen where they are used.

    A subclass implements `add_to_diagram`, and inherits `apply` and `trace`, whose vectors may
    have a leading batch axis.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Diagonal, Tensor
    >>> family: Tensor = Diagonal()
    >>> family.trace([np.array([1.0, 2.0])] * 2, slot=0)
    3.0
    """

    @abstractmethod
    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        """Multiply the diagram by T[legs]."""

    def apply(self, vectors: Sequence[np.ndarray]) -> np.ndarray:
        """Return T[v_1, ..., v_d, .], the contraction with `vectors` on all but the last index."""
        diagram = Diagram(vectors[0].shape[-1])
        output = diagram.add_index()
        self.add_to_diagram(diagram, [*_attach_vectors(diagram, vectors), output])
        return diagram.value(output)

    def trace(self, vectors: Sequence[np.ndarray], slot: int) -> Any:
        """Return the divergence of `apply` in the vector at `slot`."""
        diagram = Diagram(vectors[0].shape[-1])
        legs = _attach_vectors(diagram, [v for k, v in enumerate(vectors) if k != slot])
        traced_index = diagram.add_index()
        self.add_to_diagram(diagram, [*legs[:slot], traced_index, *legs[slot:], traced_index])
        return diagram.value()


@recipe
class Diagonal(Tensor):
    """The diagonal tensor T[i, ..., i] = weights[i] (Example 2.5).

    Parameters
    ----------
    weights : Vector, optional
        The diagonal entries, all ones by default.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Diagonal
    >>> Diagonal().apply([np.array([1.0, 2.0, 3.0])] * 2)
    array([1., 4., 9.])
    """

    weights: Vector = _ONES

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        self.weights.add_to_diagram(diagram, legs[:1], draw)
        for leg in legs[1:]:
            diagram.identify(leg, legs[0])


class _Factored(Tensor):
    """The sum over r of weights[r] times the outer product of columns r of one matrix a leg."""

    weights: Vector

    @abstractmethod
    def _get_leg_transform(self, k: int) -> Transform: ...

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        if len(legs) == 2 and isinstance(self.weights, PeriodicVector):
            diagram.attach_tensor(_build_matrix(self, diagram.n), *legs)
            return
        centre = diagram.add_index()
        self.weights.add_to_diagram(diagram, [centre], draw)
        for k, leg in enumerate(legs):
            diagram.attach_tensor(
                get_matrix_and_transpose(self._get_leg_transform(k), diagram.n)[0], leg, centre
            )

    def trace(self, vectors: Sequence[np.ndarray], slot: int) -> Any:
        # The loop through two legs would make both dense; only its diagonal matters.
        n = vectors[0].shape[-1]
        terms = as_vector(self.weights, n, "weights") * compute_column_products(
            self._get_leg_transform(slot), self._get_leg_transform(len(vectors)), n
        )
        for k, vector in enumerate(vectors):
            if k != slot:
                terms = terms * apply_transform(self._get_leg_transform(k), vector, transposed=True)
        return unwrap_scalar(terms.sum(axis=-1))


@lru_cache(maxsize=8)
def _build_matrix(tensor: _Factored, n: int) -> Any:
    """At order 2, one matrix is cheaper to apply than its three factors."""
    first, second = (
        get_matrix_and_transpose(tensor._get_leg_transform(0), n)[0],
        get_matrix_and_transpose(tensor._get_leg_transform(1), n)[1],
    )
    return (first * tensor.weights.build(n)) @ second


@recipe
class Overlap(_Factored):
    """The tensor T[i + s_1, ..., i + s_k] = weights[i], with indices modulo n (Lemma E.1).

    Parameters
    ----------
    shifts : tuple of int, optional
        The shifts s_1, s_2, ..., repeated up to the order of the tensor.
    weights : Vector, optional
        The non-zero entries, all ones by default.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Overlap
    >>> Overlap((0, 1)).apply([np.array([1.0, 2.0, 3.0])])
    array([3., 1., 2.])
    """

    shifts: tuple[int, ...] = (0, 1)
    weights: Vector = _ONES

    def _get_leg_transform(self, k: int) -> Transform:
        return Banded(shift=self.shifts[k % len(self.shifts)])


@recipe
class Transformed(_Factored):
    """A diagonal tensor with a matrix K applied to each index (Proposition 2.17).

    Parameters
    ----------
    transform : Transform
        The family of matrices K.
    weights : Vector, optional
        The entries of the diagonal tensor, all ones by default.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Banded, Transformed
    >>> Transformed(Banded((2.0,))).apply([np.array([1.0, 2.0])])
    array([4., 8.])
    """

    transform: Transform
    weights: Vector = _ONES

    def _get_leg_transform(self, k: int) -> Transform:
        return self.transform


@recipe
class Alternating(Tensor):
    """The alternating tensor of (E.130), which represents spectral functions.

    For even k, T[x_1, ..., x_k] = N^(1 - k/2) Tr(X_1 X_2' X_3 ... X_k'), where X is the vector x
    read as an M x N matrix, column after column.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Alternating
    >>> Alternating().apply([np.eye(2).ravel()] * 3)
    array([0.5, 0. , 0. , 0.5])
    """

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        order = len(legs)
        if order % 2:
            raise InputError(f"order={order} must be even for an alternating tensor")
        diagram.scale *= get_grid_shape(diagram.n)[1] ** (1 - order / 2)
        for k, leg in enumerate(legs):
            diagram.tie(leg, legs[(k + 1) % order], ROW if k % 2 else COLUMN)

"""Tensors of one fixed order, and the ways of Lemma A.1 to make more of them."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ampverify.errors import InputError, require_count
from ampverify.specs import recipe
from ampverify.tensors.diagram import Diagram
from ampverify.tensors.structured import Diagonal, Tensor
from ampverify.tensors.transforms import Transform, get_matrix_and_transpose


class Member(Protocol):
    """The protocol of a family that has one tensor of a fixed order for each n.

    Every `Vector` implements it, and `OfOrder` makes one from a `Tensor`.

    Attributes
    ----------
    order : int
        The number of indices.

    Examples
    --------
    >>> from ampverify.tensors import IDENTITY, Member, PeriodicVector
    >>> members: list[Member] = [PeriodicVector(), IDENTITY]
    >>> [member.order for member in members]
    [1, 2]
    """

    @property
    def order(self) -> int: ...

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None: ...


@recipe
class OfOrder:
    """The member of a structured family that has the given order.

    Parameters
    ----------
    family : Tensor
        The structured family.
    order : int
        The number of indices.

    Examples
    --------
    >>> from ampverify.tensors import IDENTITY, Diagonal, OfOrder
    >>> OfOrder(Diagonal(), 2) == IDENTITY
    True
    """

    family: Tensor
    order: int

    def __post_init__(self) -> None:
        require_count("order", self.order)

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        self.family.add_to_diagram(diagram, legs, draw)


IDENTITY = OfOrder(Diagonal(), 2)


@recipe
class Matrix:
    """A transform K, used as a tensor of order 2.

    Parameters
    ----------
    transform : Transform
        The family of n x n matrices.

    Examples
    --------
    >>> from ampverify import check_bcp
    >>> from ampverify.tensors import Banded, Matrix
    >>> check_bcp(Matrix(Banded((1.0, 0.5)))).outcome
    'certified'
    """

    transform: Transform
    order = 2

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        diagram.attach_tensor(get_matrix_and_transpose(self.transform, diagram.n)[0], *legs)


@recipe
class Explicit:
    """A tensor family given by its entries.

    Parameters
    ----------
    build : callable
        A function from n to a NumPy array or a SciPy sparse array, with every axis of length n.
    order : int
        The number of axes of that array.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import Explicit, Network
    >>> ones = Explicit(np.ones, 1)
    >>> Network((ones, ones), ((0, 1, 1),)).value(np.eye(3))
    3.0
    """

    build: Callable[[int], Any]
    order: int

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        diagram.attach_tensor(self.build(diagram.n), *legs)


@recipe
class Scaled:
    """A tensor multiplied by `factor` times n^`power`.

    Parameters
    ----------
    tensor : Member
        The tensor to scale.
    factor : float, optional
        The constant multiplier.
    power : float, optional
        The exponent of n. Scaling preserves BCP if it is at most 0 (Lemma A.1(a)).

    Examples
    --------
    >>> from ampverify import check_bcp
    >>> from ampverify.tensors import IDENTITY, Scaled
    >>> check_bcp(Scaled(IDENTITY, power=0.25)).outcome
    'refuted'
    """

    tensor: Member
    factor: float = 1.0
    power: float = 0.0

    @property
    def order(self) -> int:
        return self.tensor.order

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        diagram.scale *= self.factor * diagram.n**self.power
        self.tensor.add_to_diagram(diagram, legs, draw)


@recipe
class Transposed:
    """A tensor with its indices permuted (Lemma A.1(b)).

    Parameters
    ----------
    tensor : Member
        The tensor to transpose.
    axes : tuple of int
        Index k of the result is index `axes[k]` of `tensor`, as in `numpy.transpose`.

    Examples
    --------
    >>> from ampverify.tensors import OfOrder, Overlap, Transposed
    >>> Transposed(OfOrder(Overlap(), 3), (2, 0, 1)).order
    3
    """

    tensor: Member
    axes: tuple[int, ...]

    def __post_init__(self) -> None:
        if sorted(self.axes) != list(range(self.order)):
            raise InputError(f"axes={self.axes} must list each of 0 to {self.order - 1} once")

    @property
    def order(self) -> int:
        return self.tensor.order

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        self.tensor.add_to_diagram(
            diagram, [legs[self.axes.index(k)] for k in range(self.order)], draw
        )


@recipe
class Contracted:
    """The product of two tensors, summed over their leading indices (Lemma A.1(c)).

    Parameters
    ----------
    first, second : Member
        The two tensors. The result has the remaining indices of `first`, then those of `second`.
    count : int, optional
        The number of leading indices that they share.

    Examples
    --------
    >>> from ampverify.tensors import Contracted, Diagonal, OfOrder, PeriodicVector
    >>> Contracted(OfOrder(Diagonal(), 3), PeriodicVector()).order
    2
    """

    first: Member
    second: Member
    count: int = 1

    def __post_init__(self) -> None:
        orders = self.first.order, self.second.order
        if not 1 <= self.count <= min(orders) or not self.order:
            raise InputError(f"count={self.count} must be at least 1, and leave one of {orders}")

    @property
    def order(self) -> int:
        return self.first.order + self.second.order - 2 * self.count

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        shared, split_index = (
            [diagram.add_index() for _ in range(self.count)],
            self.first.order - self.count,
        )
        self.first.add_to_diagram(diagram, [*shared, *legs[:split_index]], draw)
        self.second.add_to_diagram(diagram, [*shared, *legs[split_index:]], draw)

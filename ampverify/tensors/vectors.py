"""Families of vectors: starts, side information, and tensors of order 1."""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.specs import recipe
from ampverify.stats.streams import Stream
from ampverify.tensors.diagram import Diagram
from ampverify.tensors.grid import get_grid_shape


class Vector(ABC):
    """The base class of families that have one vector for each length n.

    A subclass implements `build`, and must be hashable.

    Attributes
    ----------
    order : int
        The number of indices, which is 1.

    Examples
    --------
    >>> from ampverify.tensors import Vector
    >>> class Ramp(Vector):
    ...     def build(self, n, draw=0):
    ...         return [index / n for index in range(n)]
    >>> Ramp().build(2)
    [0.0, 0.5]
    """

    order = 1

    @abstractmethod
    def build(self, n: int, draw: int = 0) -> np.ndarray:
        """Return the vector of length n. A random family has an independent one for each `draw`."""

    def add_to_diagram(self, diagram: Diagram, legs: Sequence[int], draw: int = 0) -> None:
        if len(legs) != 1:
            raise InputError(f"{self!r} has one index, not {len(legs)}")
        label = self.label if isinstance(self, GaussianVector) else None
        diagram.attach_vector(_build_cached(self, diagram.n, draw), legs[0], label)


@recipe
class PeriodicVector(Vector):
    """A periodic vector.

    Parameters
    ----------
    values : tuple of float, optional
        The entries of one period. The default gives the all-ones vector.

    Examples
    --------
    >>> from ampverify.tensors import PeriodicVector
    >>> PeriodicVector((1.0, -1.0)).build(3)
    array([ 1., -1.,  1.])
    """

    values: tuple[float, ...] = (1.0,)

    def build(self, n: int, draw: int = 0) -> np.ndarray:
        return np.tile(np.array(self.values, float), -(-n // len(self.values)))[:n]


@recipe
class GaussianVector(Vector):
    """A vector of independent standard normal entries.

    Parameters
    ----------
    label : int, optional
        Equal labels give the same vector, and different labels give independent vectors.

    Examples
    --------
    >>> from ampverify.tensors import GaussianVector
    >>> bool((GaussianVector(1).build(5) == GaussianVector(1).build(5)).all())
    True
    """

    label: int = 0

    def build(self, n: int, draw: int = 0) -> np.ndarray:
        return Stream(self.label).child("vector", n).create_generator(draw).standard_normal(n)


@recipe
class LowRank(Vector):
    """A low-rank M x N matrix with Haar singular vectors, flattened column after column.

    Its non-zero singular values are sqrt(N), as Proposition 2.19 allows for side information.

    Parameters
    ----------
    rank_fraction : float, optional
        The rank, as a fraction of min(M, N).
    rows : int, optional
        The number of rows M. The default gives the shape that is closest to a square.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.tensors import LowRank
    >>> int(np.linalg.matrix_rank(LowRank(0.2).build(100).reshape(10, 10)))
    2
    """

    rank_fraction: float = 0.2
    rows: int | None = None

    def build(self, n: int, draw: int = 0) -> np.ndarray:
        shape = get_grid_shape(n, self.rows)
        rank = max(1, round(self.rank_fraction * min(shape)))
        noise = Stream(0).child("low rank", shape).create_generator(draw).standard_normal(shape)
        left, _, right = np.linalg.svd(noise, full_matrices=False)
        return math.sqrt(shape[1]) * (left[:, :rank] @ right[:rank]).ravel(order="F")


@recipe
class Spike(Vector):
    """The vector sqrt(n) e_1. It has the norm of the all-ones vector, but violates BCP.

    Examples
    --------
    >>> from ampverify.tensors import Spike
    >>> Spike().build(4)
    array([2., 0., 0., 0.])
    """

    def build(self, n: int, draw: int = 0) -> np.ndarray:
        return math.sqrt(n) * np.eye(1, n)[0]


@lru_cache(maxsize=16)
def _build_cached(family: Vector, n: int, draw: int) -> np.ndarray:
    vector = family.build(n, draw)
    vector.flags.writeable = False
    return vector


def as_vector(value: Any, n: int, name: str) -> np.ndarray:
    """Return a vector of length n, from a family, an array, or one number to repeat."""
    if isinstance(value, Vector):
        return _build_cached(value, n, 0)
    try:
        vector = np.asarray(value, dtype=float)
    except TypeError, ValueError:
        raise InputError(
            f"{name}={reprlib.repr(value)} must be a number, an array or a Vector"
        ) from None
    if vector.shape not in ((), (n,)):
        raise InputError(f"{name} has shape={vector.shape}, and must have shape ({n},)")
    if not np.isfinite(vector).all():
        raise InputError(f"{name} holds {vector[~np.isfinite(vector)][0]}, and must be finite")
    return np.broadcast_to(vector, n)

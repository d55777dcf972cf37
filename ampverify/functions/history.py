"""Functions of the whole history z_1, ..., z_t, and of side information."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.functions.batching import is_batched
from ampverify.functions.maps import Custom, Generators, Map, Separable
from ampverify.functions.scalars import Scalar
from ampverify.specs import recipe
from ampverify.tensors.vectors import as_vector


class Function(ABC):
    """Base class of functions of the history z_1, ..., z_t.

    The history is an array with one iterate in each row, the newest last. A subclass defines
    ``__call__(history)``, which returns a vector, and ``divergence(history, rng)``, which
    returns the divergence with respect to each row.

    Attributes
    ----------
    batched : bool
        A subclass sets this to True if its methods take histories of shape (R, t, n), with a
        `GeneratorBatch` as `rng`. Otherwise it is called once for each replicate.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Relu
    >>> function = as_function(Relu())
    >>> function.divergence(np.ones((2, 3)), np.random.default_rng(0))
    array([0., 3.])
    """

    @property
    def batched(self) -> bool:
        return False

    @abstractmethod
    def __call__(self, history: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        """The divergence in each row."""

    def value_and_divergence(
        self, history: np.ndarray, rng: Generators
    ) -> tuple[np.ndarray, np.ndarray]:
        return self(history), self.divergence(history, rng)


def _is_built_in_separable(function: Map) -> bool:
    """Return whether `function` needs no copy of its argument, which a user's code may modify."""
    return type(function) is Separable and type(function.scalar).__module__ == Scalar.__module__


def _add_side_information(x: np.ndarray, side: Any, name: str) -> np.ndarray:
    """Most functions have no side information, and checking it takes as long as a small map."""
    return x if isinstance(side, float) and not side else x + as_vector(side, x.shape[-1], name)


@recipe
class Mixed(Function):
    """A map of a linear combination of recent iterates, with side information.

        map(weights[0] z_t + weights[1] z_(t-1) + ... + shift) + offset

    Parameters
    ----------
    map : Map
        The map applied to the combination.
    weights : tuple of float, optional
        The weights, newest iterate first. Those that reach before z_1 are left out.
    shift, offset : float, array or Vector, optional
        The side information added before and after the map.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Relu
    >>> Mixed(Separable(Relu()), weights=(1.0, -1.0))(np.array([[1.0, 5.0], [3.0, 3.0]]))
    array([2., 0.])
    """

    map: Map
    weights: tuple[float, ...] = (1.0,)
    shift: Any = 0.0
    offset: Any = 0.0

    @property
    def batched(self) -> bool:
        return self.map.batched

    def get_row_weights(self, t: int) -> np.ndarray:
        """The weights of z_1, ..., z_t."""
        weights = np.zeros(t)
        weights[::-1][: len(self.weights)] = self.weights[:t]
        return weights

    def _combine_history(self, history: np.ndarray) -> np.ndarray:
        x = history[..., -1, :]
        if not (self.weights[0] == 1 and x.dtype == float and _is_built_in_separable(self.map)):
            x = self.weights[0] * x
        # Elementwise operations, unlike BLAS, round a replicate the same way in any batch.
        for lag, weight in enumerate(self.weights[1 : history.shape[-2]], start=1):
            x = x + weight * history[..., -1 - lag, :]
        return _add_side_information(x, self.shift, "shift")

    def __call__(self, history: np.ndarray) -> np.ndarray:
        return _add_side_information(
            self.map(self._combine_history(history)), self.offset, "offset"
        )

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        trace = self.map.divergence(self._combine_history(history), rng)
        return np.multiply.outer(trace, self.get_row_weights(history.shape[-2]))

    def value_and_divergence(
        self, history: np.ndarray, rng: Generators
    ) -> tuple[np.ndarray, np.ndarray]:
        value, trace = self.map.value_and_divergence(self._combine_history(history), rng)
        traces = np.multiply.outer(trace, self.get_row_weights(history.shape[-2]))
        return _add_side_information(value, self.offset, "offset"), traces


@recipe
class Sum(Function):
    """The sum of several functions of the history, as in (2.40).

    Parameters
    ----------
    terms : tuple of Function
        The functions to add.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Clip, Relu
    >>> Sum((as_function(Relu()), as_function(Clip())))(np.array([[3.0]]))
    array([4.])
    """

    terms: tuple[Function, ...]

    @property
    def batched(self) -> bool:
        return all(term.batched for term in self.terms)

    def __call__(self, history: np.ndarray) -> np.ndarray:
        return np.sum([term(history) for term in self.terms], axis=0)

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        return np.sum([term.divergence(history, rng) for term in self.terms], axis=0)

    def value_and_divergence(
        self, history: np.ndarray, rng: Generators
    ) -> tuple[np.ndarray, np.ndarray]:
        results = [term.value_and_divergence(history, rng) for term in self.terms]
        values, traces = zip(*results, strict=True)
        return np.sum(values, axis=0), np.sum(traces, axis=0)


class _RowMap(Map):
    """A function of the history as a map of one row, whose divergence takes a single probe."""

    _max_probe_count = 1

    def __init__(self, function: Function, history: np.ndarray, row: int) -> None:
        self._function, self._history, self._row = function, history.copy(), row

    def __call__(self, x: np.ndarray) -> np.ndarray:
        self._history[..., self._row, :] = x
        return np.array(self._function(self._history))  # the value may be a view of the history


@recipe
class Estimated(Function):
    """The function with divergences `probed` by Monte Carlo, and the newest off by `offset` n."""

    function: Function
    probed: bool = True
    offset: float = 0.0

    @property
    def batched(self) -> bool:
        return self.function.batched

    def __call__(self, history: np.ndarray) -> np.ndarray:
        return self.function(history)

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        traces = np.empty(history.shape[:-1])
        if self.probed:
            for row in range(history.shape[-2]):
                row_map = _RowMap(self.function, history, row)
                traces[..., row] = row_map.divergence(history[..., row, :], rng)
        else:
            traces[:] = self.function.divergence(history, rng)
        traces[..., -1] += self.offset * history.shape[-1]
        return traces


def as_map(function: Any) -> Map:
    """A map, a scalar function or a plain callable on vectors, as a map."""
    if isinstance(function, Scalar):
        return Separable(function)
    if not callable(function):
        raise InputError(f"function={function!r} must be callable")
    return function if isinstance(function, Map) else Custom(function, batched=is_batched(function))


def as_function(function: Any) -> Function:
    """Convert a map, a scalar function or a plain callable to a function of the history.

    Parameters
    ----------
    function : Function, Map, Scalar or callable
        A `Function` is returned as it is. Anything else acts on the newest iterate alone.

    Returns
    -------
    Function
        A function that takes the history z_1, ..., z_t.

    Examples
    --------
    >>> import numpy as np
    >>> as_function(np.negative)(np.array([[1.0], [2.0]]))
    array([-2.])
    """
    return function if isinstance(function, Function) else Mixed(as_map(function))

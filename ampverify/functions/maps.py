"""Maps from R^n to R^n: the interface, separable maps, and users' own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.functions.divergence import estimate_divergence, sample_sign_probes
from ampverify.functions.scalars import Scalar
from ampverify.specs import recipe
from ampverify.stats.moments import unwrap_scalar
from ampverify.stats.streams import GeneratorBatch

type Generators = np.random.Generator | GeneratorBatch  # for one input, or for a batch

_RELATIVE_STEP_SIZE = 1e-4  # of the input's root mean square; large enough for float32 code
# The error per coordinate falls as (probes * n)^(-1/2), and is near 2% at 4,096.
_MIN_PROBED_COORDINATES = 4096


class Map(ABC):
    """Base class of maps from R^n to R^n, for any n.

    A subclass defines ``__call__(x)``. It may also define ``divergence(x, rng)``, the trace
    of the Jacobian at x, which is otherwise estimated by finite differences.

    Attributes
    ----------
    batched : bool
        A subclass sets this to True if its methods take an x of shape (R, n), with a
        `GeneratorBatch` as `rng`. Otherwise it is called once for each replicate.

    Examples
    --------
    >>> import numpy as np
    >>> class Double(Map):
    ...     def __call__(self, x):
    ...         return 2 * x
    >>> round(Double().divergence(np.ones(5), np.random.default_rng(0)), 6)
    10.0
    """

    batched = False
    _max_probe_count = 32

    @abstractmethod
    def __call__(self, x: np.ndarray) -> np.ndarray: ...

    def divergence(self, x: np.ndarray, rng: Generators) -> Any:
        """The trace of the Jacobian at x: by default, an estimate from random sign probes."""
        n = x.shape[-1]
        root_mean_square = np.sqrt(np.vecdot(x, x) / n)
        step_size = _RELATIVE_STEP_SIZE * np.where(root_mean_square == 0, 1.0, root_mean_square)
        probe_count = min(self._max_probe_count, 1 + _MIN_PROBED_COORDINATES // n)
        if isinstance(rng, GeneratorBatch):
            probes = np.stack([sample_sign_probes(probe_count, n, g) for g in rng.generators], 1)
        else:
            probes = sample_sign_probes(probe_count, n, rng)
        return estimate_divergence(self, x, probes, step_size)

    def value_and_divergence(self, x: np.ndarray, rng: Generators) -> tuple[np.ndarray, Any]:
        return self(x), self.divergence(x, rng)


class FusedDivergenceMap(Map):
    """A batched map whose value and divergence share most of their work."""

    batched = True

    @abstractmethod
    def value_and_divergence(self, x: np.ndarray, rng: Generators) -> tuple[np.ndarray, Any]: ...

    def divergence(self, x: np.ndarray, rng: Generators) -> Any:
        return self.value_and_divergence(x, rng)[1]


@recipe
class Separable(FusedDivergenceMap):
    """The map that applies one scalar function to each coordinate.

    Parameters
    ----------
    scalar : Scalar
        The function of one coordinate.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Relu
    >>> Separable(Relu()).divergence(np.array([-1.0, 2.0, 3.0]), np.random.default_rng(0))
    2.0
    """

    scalar: Scalar

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.scalar.evaluate(x)

    def value_and_divergence(self, x: np.ndarray, rng: Generators) -> tuple[np.ndarray, Any]:
        value, divergence = self.scalar.evaluate_with_divergence(x)
        return value, unwrap_scalar(divergence)


@recipe
class Custom(Map):
    """A map given by any callable on vectors.

    An output with the wrong shape, or a non-finite output for a finite input, raises
    `InputError`.

    Parameters
    ----------
    function : callable
        Takes a vector and returns one of the same length. It receives a copy, which it may
        modify.
    trace : callable, optional
        ``trace(x)`` returns the divergence at x. By default it is estimated by finite
        differences.
    batched : bool, optional
        Whether `function` and `trace` take an array of shape (R, n), with one replicate in each
        row. They then return arrays of shapes (R, n) and (R,).

    Examples
    --------
    >>> import numpy as np
    >>> round(Custom(lambda x: 3 * x).divergence(np.ones(4), np.random.default_rng(0)), 6)
    12.0
    """

    function: Callable[[np.ndarray], np.ndarray]
    trace: Callable[[np.ndarray], Any] | None = None
    batched: bool = False

    def _copy_argument(self, x: np.ndarray) -> np.ndarray:
        return np.array(x, ndmin=2 if self.batched else 1, order="C")

    def __call__(self, x: np.ndarray) -> np.ndarray:
        argument = self._copy_argument(x)
        y = np.asarray(self.function(argument), dtype=float)
        name = getattr(self.function, "__name__", repr(self.function))
        if y.shape != argument.shape:
            raise InputError(f"function={name} returned shape {y.shape} for shape {argument.shape}")
        y = y.reshape(x.shape)
        if not np.isfinite(y).all():
            indices = np.argwhere(~np.isfinite(y) & np.isfinite(x).all(axis=-1, keepdims=True))
            if indices.size:
                index = indices[0]
                raise InputError(f"function={name} returned {y[*index]} at index {index[-1]}")
        return y

    def divergence(self, x: np.ndarray, rng: Generators) -> Any:
        if not self.trace:
            return super().divergence(x, rng)
        argument = self._copy_argument(x)
        traces = np.asarray(self.trace(argument), dtype=float)
        if traces.shape != argument.shape[:-1]:
            raise InputError(f"trace returned shape={traces.shape} for shape {argument.shape}")
        return unwrap_scalar(traces.reshape(x.shape[:-1]))

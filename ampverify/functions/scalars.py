"""Functions of one real number, applied entry by entry."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.polynomial import polynomial

from ampverify.specs import recipe
lazy from ampverify.kernels import scalars as kernels


class Scalar(ABC):
    """Base class of functions of one real number, applied to each entry of an array.

    A subclass defines ``__call__(x)`` and ``derivative(x)``.

    Attributes
    ----------
    breakpoints : tuple of float
        The kinks and sharp bends, at which quadrature starts a new panel.
    batched : bool
        Whether the methods take an array of shape (R, n). Otherwise a batch is flattened.

    Examples
    --------
    >>> import numpy as np
    >>> class Cube(Scalar):
    ...     def __call__(self, x):
    ...         return x**3
    ...
    ...     def derivative(self, x):
    ...         return 3 * x**2
    >>> Cube().value_and_derivative(np.array([2.0]))
    (array([8.]), array([12.]))
    """

    batched = False

    @abstractmethod
    def __call__(self, x: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def derivative(self, x: np.ndarray) -> np.ndarray:
        """The derivative, wherever there is one."""

    def value_and_derivative(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self(x), self.derivative(x)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """Return the value at a vector or at a batch of vectors."""
        return self(x) if self.batched else np.reshape(self(x.ravel()), x.shape)

    def evaluate_with_derivative(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the value and the derivative at a vector or at a batch of vectors."""
        if self.batched:
            return self.value_and_derivative(x)
        value, derivative = self.value_and_derivative(x.ravel())
        return np.reshape(value, x.shape), np.reshape(derivative, x.shape)

    def evaluate_with_divergence(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the value, and the sum of the derivative over the last axis."""
        value, derivative = self.evaluate_with_derivative(x)
        return value, np.vecdot(derivative, np.ones(x.shape[-1]))

    @property
    def breakpoints(self) -> tuple[float, ...]:
        """Kinks and sharp bends, at which quadrature starts a new panel."""
        return ()


@recipe
class Polynomial(Scalar):
    """A polynomial, applied to each entry.

    Parameters
    ----------
    coefficients : tuple of float, optional
        The coefficients, lowest degree first. The default is the identity.

    Examples
    --------
    >>> import numpy as np
    >>> Polynomial((1, 0, 2))(np.array([3.0]))
    array([19.])
    """

    coefficients: tuple[float, ...] = (0.0, 1.0)
    batched = True

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return polynomial.polyval(x, self.coefficients)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return polynomial.polyval(x, [k * c for k, c in enumerate(self.coefficients)][1:] or [0.0])

    def value_and_derivative(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.ndim(x) != 2:  # only a batch repays loading the compiler
            return super().value_and_derivative(x)
        coefficients = np.array(self.coefficients or (0.0,), float)
        return kernels.evaluate_polynomial(np.ascontiguousarray(x, float), coefficients)


IDENTITY = Polynomial()


@recipe
class Tanh(Scalar):
    """The function tanh(gain x), applied to each entry.

    Parameters
    ----------
    gain : float, optional
        The derivative at 0.

    Examples
    --------
    >>> import numpy as np
    >>> Tanh(gain=2.0).derivative(np.zeros(1))
    array([2.])
    """

    gain: float = 1.0
    batched = True

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.tanh(self.gain * x)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return self.gain * (1 - self(x) ** 2)

    def value_and_derivative(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.ndim(x) == 2:  # only a batch repays loading the compiler
            return kernels.evaluate_tanh(np.ascontiguousarray(x, float), self._repeat_gain(len(x)))
        value = self(x)
        return value, self.gain * (1 - value**2)

    def evaluate_with_divergence(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if x.ndim != 2 or type(self) is not Tanh:  # a subclass may override the derivative
            return super().evaluate_with_divergence(x)
        rows, gains = np.ascontiguousarray(x, float), self._repeat_gain(len(x))
        return kernels.evaluate_tanh_with_divergence(rows, gains)

    def _repeat_gain(self, replicate_count: int) -> np.ndarray:
        """Return one gain for each replicate. `gain` is a number, or a column of them."""
        gains = np.empty(replicate_count)
        gains[:] = self.gain if isinstance(self.gain, float) else np.ravel(self.gain)
        return gains

    @property
    def breakpoints(self) -> tuple[float, ...]:
        return tuple(x / self.gain for x in (-12, -5, -2, 0, 2, 5, 12)) if self.gain else ()


@recipe
class Sine(Scalar):
    """The function sin(frequency x), applied to each entry.

    Parameters
    ----------
    frequency : float, optional
        The angular frequency.

    Examples
    --------
    >>> import numpy as np
    >>> Sine(frequency=0.5)(np.array([np.pi]))
    array([1.])
    """

    frequency: float = 1.0
    batched = True

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.sin(self.frequency * x)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return self.frequency * np.cos(self.frequency * x)


@recipe
class Relu(Scalar):
    """The function max(x, 0), applied to each entry. It has no parameters.

    Examples
    --------
    >>> import numpy as np
    >>> Relu()(np.array([-1.0, 2.0]))
    array([0., 2.])
    """

    batched = True

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return 1.0 * (x > 0)

    @property
    def breakpoints(self) -> tuple[float, ...]:
        return (0,)


@recipe
class Clip(Scalar):
    """The function that limits each entry to the interval from -level to level.

    Parameters
    ----------
    level : float, optional
        The largest absolute value of an output.

    Examples
    --------
    >>> import numpy as np
    >>> Clip(level=1.0)(np.array([0.5, 3.0])).tolist()
    [0.5, 1.0]
    """

    level: float = 1.0
    batched = True

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, -self.level, self.level)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return 1.0 * (np.abs(x) < self.level)

    @property
    def breakpoints(self) -> tuple[float, ...]:
        return -self.level, self.level


@recipe
class SoftThreshold(Clip):
    """The function sign(x) max(abs(x) - level, 0), applied to each entry.

    Parameters
    ----------
    level : float, optional
        The threshold.

    Examples
    --------
    >>> import numpy as np
    >>> SoftThreshold(level=1.0)(np.array([0.5, 3.0]))
    array([0., 2.])
    """

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x - super().__call__(x)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return 1 - super().derivative(x)

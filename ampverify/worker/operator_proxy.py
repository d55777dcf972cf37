"""The matrix-free `A` that a solver receives under `operators=True`."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

Product = Callable[[np.ndarray, bool], np.ndarray]  # (x, adjoint) -> A x or A^H x


def _is_operator(value: Any) -> bool:
    return hasattr(value, "matvec")


def _is_scalar(value: Any) -> bool:
    return not _is_operator(value) and np.ndim(value) == 0


def _apply_operand(operand: Any, x: np.ndarray, adjoint: bool) -> np.ndarray:
    """Multiply `x` by another proxy or by a SciPy `LinearOperator`."""
    if x.ndim == 2:
        return operand.rmatmat(x) if adjoint else operand.matmat(x)
    return operand.rmatvec(x) if adjoint else operand.matvec(x)


class OperatorProxy:
    """A matrix defined by its products, with the interface of SciPy's `LinearOperator`.

    It is not a subclass, because the solver's interpreter may not have SciPy. `product` receives
    a float64 or complex128 vector, or an array of columns, which a recording treats as one iterate.
    """

    ndim = 2
    __array_ufunc__ = None  # makes NumPy delegate `r @ A` and `scalar * A` to this class

    def __init__(self, shape: tuple[int, ...], product: Product, dtype: Any = float) -> None:
        self.shape, self._product, self.dtype = shape, product, np.dtype(dtype)

    def __repr__(self) -> str:
        return f"<{self.shape[0]}x{self.shape[1]} OperatorProxy with dtype={self.dtype}>"

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("A is an operator and has no entries; run the gate without `operators`")

    def map_inputs(self, transform: Callable[[np.ndarray], np.ndarray]) -> OperatorProxy:
        """Return this operator with `transform` applied to each vector before the product."""
        return OperatorProxy(
            self.shape, lambda x, adjoint: self._product(transform(x), adjoint), self.dtype
        )

    def _make_shape_error(self, shape: tuple[int, ...]) -> ValueError:
        return ValueError(f"a matrix of shape {self.shape} cannot multiply shape {shape}")

    def _multiply_last_axis(self, x: np.ndarray) -> np.ndarray:
        x = np.asarray(x, complex if np.iscomplexobj(x) else float)
        columns = x if x.ndim == 1 else x.reshape(-1, self.shape[1]).T
        result = np.array(self._product(columns, False).T, np.result_type(x, self.dtype), order="C")
        return result.reshape(*x.shape[:-1], self.shape[0])

    def matvec(self, x: Any) -> np.ndarray:
        """Multiply vectors of shape (..., n), or columns of shape (n, k)."""
        x = np.asarray(x)
        if x.shape[-1:] == self.shape[1:]:
            return self._multiply_last_axis(x)
        return self.matmat(x)

    def matmat(self, x: Any) -> np.ndarray:
        """Multiply matrices of shape (..., n, k)."""
        x = np.asarray(x)
        if x.ndim < 2 or x.shape[-2] != self.shape[1]:
            raise self._make_shape_error(x.shape)
        return self._multiply_last_axis(x.swapaxes(-1, -2)).swapaxes(-1, -2)

    def rmatvec(self, x: Any) -> np.ndarray:
        return self.adjoint().matvec(x)

    def rmatmat(self, x: Any) -> np.ndarray:
        return self.adjoint().matmat(x)

    def _scale(self, factor: Any) -> OperatorProxy:
        def product(x: np.ndarray, adjoint: bool) -> np.ndarray:
            return (np.conj(factor) if adjoint else factor) * self._product(x, adjoint)

        return OperatorProxy(self.shape, product, np.result_type(self.dtype, factor))

    def _compose(self, other: Any) -> OperatorProxy:
        if other.shape[0] != self.shape[1]:
            raise self._make_shape_error(other.shape)

        def product(x: np.ndarray, adjoint: bool) -> np.ndarray:
            first, second = (self, other) if adjoint else (other, self)
            return _apply_operand(second, _apply_operand(first, x, adjoint), adjoint)

        dtype = np.result_type(self.dtype, other.dtype)
        return OperatorProxy((self.shape[0], other.shape[1]), product, dtype)

    def dot(self, x: Any) -> Any:
        """Return `A @ x` for an array or an operator, or the scaled operator for a scalar."""
        if _is_operator(x):
            return self._compose(x)
        if _is_scalar(x):
            return self._scale(x)
        return self.matvec(x) if np.ndim(x) == 1 else self.matmat(x)

    def rdot(self, x: Any) -> Any:
        """Return `x @ A` for an array or an operator, or the scaled operator for a scalar."""
        if _is_operator(x):
            return self.T.dot(x.T).T
        if _is_scalar(x):
            return self._scale(x)
        if np.shape(x)[-1] != self.shape[0]:
            raise ValueError(f"shape {np.shape(x)} cannot multiply a matrix of shape {self.shape}")
        return self.T.matvec(x)

    __mul__ = __call__ = dot
    __rmul__ = rdot

    def __matmul__(self, x: Any) -> Any:
        if _is_scalar(x):
            raise ValueError(f"`@` cannot multiply by the scalar {x!r}; use `*`")
        return self.dot(x)

    def __rmatmul__(self, x: Any) -> Any:
        return self.__matmul__(x) if _is_scalar(x) else self.rdot(x)

    def __truediv__(self, divisor: Any) -> OperatorProxy:
        if not _is_scalar(divisor):
            raise ValueError("an operator can be divided only by a scalar")
        return self._scale(1 / divisor)

    def __neg__(self) -> OperatorProxy:
        return self._scale(-1)

    def __add__(self, other: Any) -> OperatorProxy:
        if not _is_operator(other):
            return NotImplemented
        if tuple(other.shape) != self.shape:
            raise ValueError(f"operators of shapes {self.shape} and {other.shape} cannot be added")

        def product(x: np.ndarray, adjoint: bool) -> np.ndarray:
            return self._product(x, adjoint) + _apply_operand(other, x, adjoint)

        return OperatorProxy(self.shape, product, np.result_type(self.dtype, other.dtype))

    __radd__ = __add__

    def __sub__(self, other: Any) -> OperatorProxy:
        return self.__add__(-other)

    def __pow__(self, exponent: Any) -> OperatorProxy:
        if self.shape[0] != self.shape[1] or exponent < 0 or exponent != int(exponent):
            raise ValueError(
                f"`**` is the matrix power of an operator, and is undefined for shape={self.shape} "
                f"and exponent={exponent}; for entrywise powers run the gate without `operators`"
            )
        power = OperatorProxy(self.shape, lambda x, _adjoint: x, self.dtype)
        for _ in range(int(exponent)):
            power = self._compose(power)
        return power

    def adjoint(self) -> OperatorProxy:
        return OperatorProxy(
            self.shape[::-1], lambda x, adjoint: self._product(x, not adjoint), self.dtype
        )

    def conjugate(self) -> OperatorProxy:
        if self.dtype.kind != "c":
            return self
        return OperatorProxy(
            self.shape, lambda x, adjoint: self._product(x.conj(), adjoint).conj(), self.dtype
        )

    def transpose(self) -> OperatorProxy:
        return self.adjoint().conjugate()

    conj = conjugate
    H = property(adjoint)
    T = property(transpose)


def create_operator(shape: tuple[int, ...], multiply: Product, is_complex: bool) -> OperatorProxy:
    """Build the proxy from `multiply`, which maps float64 vectors to float64 vectors.

    If `is_complex`, those vectors hold real and imaginary parts alternately.
    """

    def product(x: np.ndarray, adjoint: bool) -> np.ndarray:
        if x.ndim == 2:
            rows = [product(column, adjoint) for column in x.T]
            return np.reshape(rows, (len(rows), shape[1] if adjoint else shape[0])).T
        if is_complex:
            return multiply(np.ascontiguousarray(x, complex).view(float), adjoint).view(complex)
        if np.iscomplexobj(x):
            return multiply(x.real, adjoint) + 1j * multiply(x.imag, adjoint)
        return multiply(x, adjoint)

    return OperatorProxy(shape, product, complex if is_complex else float)

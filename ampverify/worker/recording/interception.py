"""The array that a solver receives as A: it routes every operation on A through a tape."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

import numpy as np

from ampverify.worker.operator_proxy import OperatorProxy
from ampverify.worker.recording.lineage import (
    SPECTRUM,
    Lineage,
    derive_elementwise,
    derive_matrix_product,
    derive_slice,
    get_lineage,
)
from ampverify.worker.recording.tape import Tape

# An operand with more columns is a matrix built from A, and not a set of iterates.
MAX_COLUMN_COUNT = 32


def _unwrap(value: Any) -> Any:
    if isinstance(value, InterceptedArray):
        return value.view(np.ndarray)
    return tuple(map(_unwrap, value)) if type(value) is tuple else value


def intercept(value: Any, tape: Tape, lineage: Lineage | None) -> Any:
    """Return a matrix as an intercepted view, and a copy of any smaller array."""
    if not isinstance(value, np.ndarray):
        return value
    if (
        value.ndim != 2
        or lineage is None
        or max(value.shape) <= MAX_COLUMN_COUNT
        or 1 in value.shape
    ):
        return value.copy()
    array = value.view(InterceptedArray)
    array.tape, array.lineage = tape, lineage
    return array


def intercept_matrix(matrix: Any, tape: Tape) -> Any:
    """Return the array or operator `matrix`, with its products routed through `tape`."""
    if isinstance(matrix, np.ndarray):
        array = matrix.view(InterceptedArray)
        array.tape, array.lineage = tape, tape.lineage
        return array

    def multiply(x: np.ndarray, adjoint: bool) -> np.ndarray:
        if adjoint:
            return tape.multiply(None, tape.lineage.transpose(), x, matrix.adjoint().dot)
        return tape.multiply(None, tape.lineage, x, matrix.dot)

    return OperatorProxy(matrix.shape, multiply, matrix.dtype)


def _find_tape(values: Sequence[Any]) -> Tape | None:
    return next((value.tape for value in values if get_lineage(value)), None)


def _derive(tape: Tape, label: str, compute: Callable[[], Any], describe: Callable[[], Any]) -> Any:
    """Log a value that depends on A. `describe` returns its lineage, before `compute` runs."""
    lineage, value = tape.derive(label, lambda: (describe(), compute()))
    return intercept(value, tape, lineage)


def _is_iterate(array: np.ndarray, axis: int) -> bool:
    return array.ndim == 1 or (array.ndim == 2 and array.shape[axis] <= MAX_COLUMN_COUNT)


def _multiply(left: Any, right: Any) -> Any:
    """Compute `left @ right`, where at least one side is intercepted."""
    tape = _find_tape((left, right))
    assert tape
    plain_left, plain_right = np.asarray(left), np.asarray(right)
    if get_lineage(left) and _is_iterate(plain_right, -1):
        apply = functools.partial(np.matmul, plain_left)
        return tape.multiply(plain_left, left.lineage, plain_right, apply)
    if get_lineage(right) and _is_iterate(plain_left, 0):
        return _multiply(right.T, plain_left.T).T
    if plain_left.ndim != 2 or plain_right.ndim != 2:
        return plain_left @ plain_right
    describe = functools.partial(derive_matrix_product, left, right)
    return _derive(tape, "matmul", lambda: plain_left @ plain_right, describe)


def _store(result: Any, out: Any) -> Any:
    if out is None:
        return result
    out[...] = result
    return out


def _dot(a: Any, b: Any, out: Any = None) -> Any:
    return _store(a * b if np.ndim(a) == 0 or np.ndim(b) == 0 else _multiply(a, b), out)


def _multi_dot(arrays: Sequence[Any], out: Any = None) -> Any:
    return _store(functools.reduce(lambda right, left: left @ right, reversed(arrays)), out)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    pair = (-1, 0) if np.ndim(axes) == 0 and axes == 1 else np.ravel(axes)
    if len(pair) != 2 or not (0 < np.ndim(a) <= 2 and 0 < np.ndim(b) <= 2):
        return NotImplemented
    return _multiply(a if pair[0] else np.transpose(a), np.transpose(b) if pair[1] else b)


def _einsum(subscripts: Any, *operands: Any, out: Any = None, **_options: Any) -> Any:
    """Handle the contraction of two operands over one index."""
    if not isinstance(subscripts, str) or len(operands) != 2 or "." in subscripts:
        return NotImplemented
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    left, right = inputs.split(",")
    shared = set(left) & set(right)
    free = [index for index in left + right if index not in shared]
    if len(shared) != 1 or len(set(left + right)) != len(left + right) - 1:
        return NotImplemented
    if arrow and sorted(output) != sorted(free):
        return NotImplemented
    summed = shared.pop()
    result = _tensordot(operands[0], operands[1], (left.index(summed), right.index(summed)))
    if result is NotImplemented:
        return result
    return _store(result if (list(output) if arrow else sorted(free)) == free else result.T, out)


def call_factorization(function: Callable[..., Any], matrix: Any, *args: Any, **kwargs: Any) -> Any:
    """Log `svd` or `eigh`, whose singular vectors are intercepted in turn."""
    row_space, column_space, is_spectral = matrix.lineage
    name = function.__name__
    kwargs.pop("overwrite_a", None)
    factors = matrix.tape.derive(name, lambda: function(_unwrap(matrix), *args, **kwargs))
    if not isinstance(factors, tuple):
        return factors.copy()
    left = Lineage(row_space, SPECTRUM, is_spectral)
    lineages = (None, left)
    if len(factors) == 3:
        lineages = (left, None, Lineage(SPECTRUM, column_space, is_spectral))  # type: ignore[assignment]
    parts = [intercept(part, matrix.tape, lineage) for part, lineage in zip(factors, lineages)]
    return type(factors)(*parts) if hasattr(factors, "_fields") else tuple(parts)


def call_inverse(function: Callable[..., Any], matrix: Any, *args: Any, **kwargs: Any) -> Any:
    """Log `inv` or `pinv`."""
    kwargs.pop("overwrite_a", None)
    compute = functools.partial(function, _unwrap(matrix), *args, **kwargs)
    return _derive(matrix.tape, "inverse", compute, matrix.lineage.transpose)


def call_conversion(function: Callable[..., Any], matrix: Any, *args: Any, **kwargs: Any) -> Any:
    """Log `np.array` or one of its relatives."""
    compute = functools.partial(function, _unwrap(matrix), *args, **kwargs)
    return _derive(matrix.tape, "conversion", compute, lambda: matrix.lineage)


def call_solve(_function: Callable[..., Any], matrix: Any, b: Any, **_options: Any) -> Any:
    """Log `solve` as a product with the inverse, which a replay can apply to a perturbation."""
    return call_inverse(np.linalg.inv, matrix) @ b


_PRODUCTS: dict[Any, Callable[..., Any]] = {
    np.dot: _dot,
    np.inner: lambda a, b: _dot(a, np.transpose(b)),
    np.tensordot: _tensordot,
    np.einsum: _einsum,
    np.linalg.multi_dot: _multi_dot,
    np.copy: lambda a, order="K", **_options: a.copy(order),
}
# By the name of the function in numpy.linalg and scipy.linalg.
LINEAR_ALGEBRA: dict[str, Callable[..., Any]] = {
    "svd": call_factorization,
    "eigh": call_factorization,
    "eig": call_factorization,
    "inv": call_inverse,
    "pinv": call_inverse,
    "solve": call_solve,
}
_NUMPY_LINEAR_ALGEBRA = {getattr(np.linalg, name): call for name, call in LINEAR_ALGEBRA.items()}


class InterceptedArray(np.ndarray):
    """A real array, so that norms, slices and elementwise functions all work.

    An instance whose `lineage` is None behaves as a plain array.
    """

    tape: Tape
    _origin: tuple[Lineage, tuple[int, ...], tuple[int, ...]] | None = None

    @property
    def lineage(self) -> Lineage | None:
        """NumPy transposes a view after it has finalised it, so the axes are compared here."""
        if self._origin is None:
            return None
        lineage, shape, strides = self._origin
        if (self.shape, self.strides) == (shape, strides):
            return lineage
        is_transposed = (self.shape, self.strides) == (shape[::-1], strides[::-1])
        return lineage.transpose() if is_transposed else None

    @lineage.setter
    def lineage(self, lineage: Lineage | None) -> None:
        self._origin = (lineage, self.shape, self.strides) if lineage else None

    def __array_finalize__(self, source: Any) -> None:
        if get_lineage(source) and self.base is not None and np.may_share_memory(self, source):
            self.tape, self._origin = source.tape, source._origin

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        outputs = kwargs.get("out", ())
        tape = _find_tape(inputs)
        if tape and method == "__call__" and ufunc.__name__ in ("matmul", "matvec"):
            return _store(_multiply(*inputs), outputs[0] if outputs else None)

        def compute() -> Any:
            options = {name: _unwrap(value) for name, value in kwargs.items()}
            return getattr(ufunc, method)(*_unwrap(inputs), **options)

        if not tape or ufunc.nout != 1 or (outputs and not get_lineage(outputs[0])):
            return compute()
        is_elementwise = method == "__call__"
        describe = functools.partial(derive_elementwise, ufunc, inputs)
        result = _derive(tape, ufunc.__name__, compute, describe if is_elementwise else type(None))
        if outputs:
            outputs[0].lineage = get_lineage(result)
        return outputs[0] if outputs else result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = NotImplemented
        if function in _NUMPY_LINEAR_ALGEBRA and args and get_lineage(args[0]):
            result = _NUMPY_LINEAR_ALGEBRA[function](function, *args, **kwargs)
        elif function in _PRODUCTS and (function is np.linalg.multi_dot or _find_tape(args)):
            result = _PRODUCTS[function](*args, **kwargs)
        elif function in (np.linalg.norm, np.linalg.eigvalsh) and args and get_lineage(args[0]):
            compute = functools.partial(function, *_unwrap(args), **kwargs)
            result = _derive(args[0].tape, function.__name__, compute, type(None))
        if result is NotImplemented:
            return super().__array_function__(function, types, args, kwargs)
        return result

    def __getitem__(self, key: Any) -> Any:
        item = _unwrap(self)[key]
        if not self.lineage or np.ndim(item) != 2 or min(item.shape) <= MAX_COLUMN_COUNT:
            return item
        return intercept(item, self.tape, derive_slice(self.lineage, self.shape, item.shape))

    def __setitem__(self, key: Any, value: Any) -> None:
        # A replay receives the arrays of the recording, in which this write has been made.
        if not (self.lineage and self.tape.is_replaying):
            _unwrap(self)[key] = value

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _unwrap(self).__reduce_ex__(protocol)

    def _call_copying_method(self, name: str, *args: Any, **kwargs: Any) -> Any:
        compute = functools.partial(getattr(_unwrap(self), name), *args, **kwargs)
        if not self.lineage:
            return compute()
        return _derive(self.tape, name, compute, lambda: self.lineage)

    def copy(self, *args: Any, **kwargs: Any) -> Any:
        return self._call_copying_method("copy", *args, **kwargs)

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return self._call_copying_method("astype", *args, **kwargs)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, _memo: Any) -> Any:
        return self.copy("K")

    def var(self, *args: Any, **kwargs: Any) -> Any:
        return _unwrap(self).var(*args, **kwargs)  # NumPy computes it through views of a temporary

    def std(self, *args: Any, **kwargs: Any) -> Any:
        return _unwrap(self).std(*args, **kwargs)

    def conjugate(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def dot(self, b: Any, out: Any = None) -> Any:
        return _dot(self, b, out) if _find_tape((self, b)) else _unwrap(self).dot(b, out)

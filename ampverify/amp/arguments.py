"""Validate the arguments that the iterations and their state evolutions share."""

import inspect
import math
from annotationlib import Format
from collections.abc import Sequence
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.functions import Function, as_function
from ampverify.tensors.batches import count_replicates
from ampverify.tensors.vectors import as_vector


def get_square_size(matrix: Any) -> int:
    """Return n for an n x n matrix, or for a batch of them."""
    count_replicates(matrix)
    m, n = matrix.shape[-2:]
    if m != n:
        raise InputError(f"matrix has shape={matrix.shape}, and must be square")
    return n


def as_rows(value: Any, matrix: Any, size: int, name: str) -> np.ndarray:
    """Return one vector for each replicate of `matrix`. A batch may share one, or give each."""
    shape = count_replicates(matrix), size
    if len(matrix.shape) == 2:
        return as_vector(value, size, name)[None]
    if np.ndim(value) < 2:
        return np.broadcast_to(as_vector(value, size, name), shape)
    if np.shape(value) != shape:
        raise InputError(f"{name} has shape={np.shape(value)}, and must have {shape} or ({size},)")
    return as_vector(np.ravel(value), shape[0] * size, name).reshape(shape)


def as_functions(functions: Sequence[Any], name: str) -> list[Function]:
    if not hasattr(functions, "__len__") or isinstance(functions, str):
        raise InputError(f"{name}={functions!r} must be a list with one function for each step")
    return [as_function(function) for function in functions]


def validate_call(function: Any, name: str, *parameters: str, hint: str = "") -> None:
    """Raise `InputError` unless `function` takes one positional argument for each parameter."""
    try:
        inspect.signature(function, annotation_format=Format.STRING).bind(*parameters)
    except ValueError:  # a compiled function may have no signature
        pass
    except TypeError:
        label = getattr(function, "__name__", type(function).__name__)
        form = f"{name}({', '.join(parameters)})"
        raise InputError(f"{name}={label} cannot be called as {form}{hint}") from None


def as_result_array(result: Any, shape: tuple[int, ...], call: str) -> np.ndarray:
    """Return a user's `result` as an array of `shape`. `call` begins any error message."""
    if isinstance(result, tuple):
        raise InputError(f"{call} returned a tuple, and must return one array")
    array, size = np.asarray(result), math.prod(shape)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{call} returned {result!r:.60}, not real numbers")
    if array.shape not in (shape, (size,), (size, 1)):
        raise InputError(f"{call} returned shape={array.shape}, and must return {shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{call} is not finite")
    return array.reshape(shape)


def move_batch_axis(array: np.ndarray, matrix: Any) -> np.ndarray:
    """Turn the shape (T, R, n) into (R, T, n), or into (T, n) if `matrix` is not a batch."""
    return array[:, 0] if len(matrix.shape) == 2 else array.swapaxes(0, 1)

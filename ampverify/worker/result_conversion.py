"""Convert what a user's function returns to the arrays of a reply."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ampverify.worker.protocol import NUMERIC_KINDS


class ResultTypeError(Exception):
    """A return value is not a numeric array. The message describes the value."""


def collect_result(result: Any) -> Any:
    """Run an iterator to its end, and copy each array, since it may be updated in place."""
    if not isinstance(result, Iterator):
        return result
    return [item.copy() if isinstance(item, np.ndarray) else item for item in result]


def convert_to_array(result: Any, dtype: type) -> np.ndarray:
    """Return `result` as an array of `dtype` (`float` or `complex`), or raise ResultTypeError."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy before 1.24 only warns of ragged sequences
            array = np.asarray(result)
    except ValueError:  # a ragged sequence
        array = np.array(None)
    if array.dtype.kind not in NUMERIC_KINDS or not np.can_cast(array.dtype, dtype, "same_kind"):
        actual = type(result).__name__ if array.dtype == object else array.dtype
        expected = "numbers" if dtype is complex else "real numbers"
        raise ResultTypeError(f"a result of type {actual}, not an array of {expected}")
    return array.astype(dtype)


def convert_result(result: Any, dtype: type) -> dict[str, np.ndarray]:
    """Return the reply's entry "result", and also "second" if `result` is a pair of histories."""
    result = collect_result(result)
    if isinstance(result, tuple) and len(result) == 2:
        result = tuple(map(collect_result, result))
        with contextlib.suppress(ResultTypeError):
            first, second = (convert_to_array(part, dtype) for part in result)
            if first.ndim > 1 and second.ndim > 1:
                return {"result": first, "second": second}
    return {"result": convert_to_array(result, dtype)}


def flatten_history(history: np.ndarray, step_count: int) -> np.ndarray:
    """Return one flattened estimate a row, without the start that a history may begin with."""
    if history.ndim < 2 or not history.size:
        return history.reshape(1, -1)
    rows = history.T if history.ndim == 2 and len(history) > step_count + 1 else history
    return remove_start(rows.reshape(len(rows), -1), step_count)


def remove_start(rows: np.ndarray, step_count: int) -> np.ndarray:
    """Return `rows` without the first, if that is the start: an extra row, or all zeros."""
    has_start = len(rows) > 1 and (len(rows) == step_count + 1 or not rows[0].any())
    return rows[1:] if has_start else rows

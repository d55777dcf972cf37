"""How far the entries of a vector, or of each vector in a batch, are from centred Gaussian ones."""

from typing import Any

import numpy as np


def compute_excess_kurtosis(x: np.ndarray) -> Any:
    squares = x * x
    kurtosis = np.vecdot(squares, squares) / x.shape[-1] / squares.mean(axis=-1) ** 2
    return unwrap_scalar(kurtosis - 3)


def compute_skewness(x: np.ndarray) -> Any:
    squares = x * x
    return unwrap_scalar(np.vecdot(squares, x) / x.shape[-1] / squares.mean(axis=-1) ** 1.5)


def unwrap_scalar(values: Any) -> Any:
    """Return the result of a reduction as a float, unless it has a batch axis."""
    return values if isinstance(values, np.ndarray) and values.ndim else float(values)

"""Treat an array, a sparse array or a linear operator as a batch of matrices.

A matrix of shape (m, n) is a batch of one. An `Operator` is recognised by its methods, so that an
array does not load the ensembles.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ampverify.errors import InputError

_CHUNK_BYTES = 2**21  # of dense float64 matrices, which leaves room in cache for their products


def count_replicates(matrix: Any) -> int:
    if len(matrix.shape) not in (2, 3):
        raise InputError(f"matrix has shape={matrix.shape}, and must have (m, n) or (R, m, n)")
    return matrix.shape[0] if len(matrix.shape) == 3 else 1


def split_matrices(matrix: Any, is_dense: bool = False) -> Iterator[tuple[slice, Any]]:
    """Yield consecutive replicates and their matrices, in chunks that fit in cache.

    If `is_dense`, a batch that is an `Operator` is yielded as arrays.
    """
    whole = [(slice(0, count_replicates(matrix)), matrix)]
    for replicates, part in matrix.split_batch() if hasattr(matrix, "split_batch") else whole:
        if len(part.shape) == 2 or not (is_dense or isinstance(part, np.ndarray)):
            yield replicates, part
            continue
        array = np.asarray(part)
        chunk_size = max(1, _CHUNK_BYTES // max(1, array[:1].nbytes))
        for start in range(0, len(array), chunk_size):
            chunk, first = array[start : start + chunk_size], replicates.start + start
            yield slice(first, first + len(chunk)), chunk


def multiply_rows(matrix: Any, x: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Return A x, or A' x if `transposed`, for each replicate's matrix and its row of `x`."""
    if hasattr(matrix, "multiply_rows"):
        return matrix.multiply_rows(x, transposed)
    if len(matrix.shape) == 2:
        return np.reshape((matrix.T if transposed else matrix) @ x[0], (1, -1))
    if isinstance(matrix, np.ndarray):
        return np.vecmat(x, matrix) if transposed else np.matvec(matrix, x)
    return matrix.rmatvec(x) if transposed else matrix.matvec(x)

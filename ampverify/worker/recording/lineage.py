"""How a matrix was derived from A: the spaces of its two axes, and whether it commutes with A'A."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

COLUMNS = "columns"  # the space of x, and the only space of a symmetric matrix
ROWS = "rows"  # the space of A x
SPECTRUM = "spectrum"  # coordinates in a basis of singular vectors

# Column norms of a sign matrix, for example, are equal up to float32 rounding.
_CONSTANT_TOLERANCE = 1e-6


class Lineage(NamedTuple):
    """`is_spectral` holds for A, its singular vectors, and functions of its singular values."""

    row_space: str
    column_space: str
    is_spectral: bool

    def transpose(self) -> Lineage:
        return Lineage(self.column_space, self.row_space, self.is_spectral)

    def discard_spectrum(self) -> Lineage:
        return self._replace(is_spectral=False)


def get_lineage(value: Any) -> Lineage | None:
    return getattr(value, "lineage", None) if isinstance(value, np.ndarray) else None


def _is_constant(values: np.ndarray) -> bool:
    first = values.flat[0]
    return bool(np.all(np.abs(values - first) <= _CONSTANT_TOLERANCE * np.abs(first)))


def _is_diagonal(matrix: np.ndarray) -> bool:
    return np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal())


def _is_spectral_diagonal(matrix: np.ndarray, space: str) -> bool:
    return _is_diagonal(matrix) and (space == SPECTRUM or _is_constant(matrix.diagonal()))


def _is_spectral_factor(factor: np.ndarray, lineage: Lineage) -> bool:
    """Whether `factor` is a scalar, or varies only along an axis of singular values."""
    if _is_constant(factor):
        return True
    row_count, column_count = (1, 1, *factor.shape)[-2:]
    return (row_count == 1 and lineage.column_space == SPECTRUM) or (
        column_count == 1 and lineage.row_space == SPECTRUM
    )


def derive_elementwise(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Lineage:
    lineages = [lineage for lineage in map(get_lineage, inputs) if lineage]
    others = [np.asarray(value) for value in inputs if not get_lineage(value)]
    lineage = lineages[0] if lineages else Lineage(SPECTRUM, SPECTRUM, False)
    is_spectral = all(other == lineage for other in lineages)
    if ufunc in (np.add, np.subtract):
        is_spectral &= all(
            other.ndim == 2 and _is_spectral_diagonal(other, lineage.row_space) for other in others
        )
    elif ufunc is np.multiply or (ufunc is np.true_divide and get_lineage(inputs[0])):
        is_spectral &= len(others) == 1 and _is_spectral_factor(others[0], lineage)
    else:
        is_spectral &= ufunc in (np.conjugate, np.negative, np.positive)
    return lineage if is_spectral else lineage.discard_spectrum()


def derive_matrix_product(left: Any, right: Any) -> Lineage:
    first, second = get_lineage(left), get_lineage(right)
    if first and second:
        is_spectral = first.is_spectral and second.is_spectral
        is_spectral &= first.column_space == second.row_space
        return Lineage(first.row_space, second.column_space, is_spectral)
    if second:
        return derive_matrix_product(right.T, np.transpose(left)).transpose()
    assert first
    if _is_spectral_diagonal(np.asarray(right), first.column_space):
        return first
    return first.discard_spectrum()


def derive_slice(lineage: Lineage, shape: tuple[int, ...], sliced: tuple[int, ...]) -> Lineage:
    """A truncated decomposition is still spectral, and a block of A is not."""
    axes = zip((lineage.row_space, lineage.column_space), shape, sliced)
    if all(space == SPECTRUM or before == after for space, before, after in axes):
        return lineage
    return lineage.discard_spectrum()

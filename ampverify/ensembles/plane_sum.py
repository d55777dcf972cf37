"""Products with a matrix that is stored as weighted planes, a constant offset and a diagonal.

The fast product has an absolute error proportional to max |x|, because bit planes use fixed point
and the offset is subtracted again on the diagonal. That is harmless unless a row is zero in the
columns where x is largest. Such products are detected and recomputed one magnitude band at a time.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ampverify.ensembles.storage import BitStorage, EntryStorage, PanelStorage, Shape, round_up
from ampverify.kernels import fused_product, small_bit_matrix, vectors

# The largest accepted ratio of one term's rounding error to the smallest entry of the product.
# This is the precision of float32, in which continuous entries are stored. Typical entries of the
# product are far more accurate than its smallest.
_RELATIVE_TOLERANCE = 2.0**-24
_EPSILON = np.finfo(float).eps


class PlaneSum:
    """The matrices `offset` + sum of weight * plane, one for each replicate.

    Row r of `diagonal` replaces the diagonal of replicate r, unless it is empty.
    """

    def __init__(
        self,
        shape: Shape,
        planes: list[tuple[float, EntryStorage]],
        offset: float,
        diagonal: np.ndarray,
    ) -> None:
        self.shape, self.planes, self.offset, self.diagonal = shape, planes, offset, diagonal
        self._is_fused = bool(planes) and planes[0][1].is_fused
        self._kernels: dict[bool, Callable[..., int]] = {}  # keyed by `transposed`
        plane_error = sum(abs(weight) * plane.relative_error for weight, plane in planes)
        unit_error = plane_error + abs(offset) * _EPSILON
        # A product y is accurate if min |y| is at least this multiple of max |x|.
        self._min_gain = float(unit_error / _RELATIVE_TOLERANCE)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kernels": {}}  # a pickle would copy the planes that these view

    def multiply(
        self, x: np.ndarray, transposed: bool, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return A x, or A' x if `transposed`, for each replicate's row of the float64 `x`."""
        x, size = np.ascontiguousarray(x), self.shape[transposed]
        y = np.empty((len(x), size)) if out is None else out
        r = self._store_fast_products(x, transposed, None, y)
        while r >= 0:
            is_finite = np.isfinite(x[r]).all()
            multiply_row = self._multiply_by_bands if is_finite else self._multiply_non_finite
            y[r] = multiply_row(x[r], transposed, r)
            r = vectors.find_inaccurate_product(x, y, size, self._min_gain, self.offset != 0, r + 1)
        return y

    def _bind_kernel(self, transposed: bool, replicates: slice) -> Callable[..., int]:
        """Return `fused_product.multiply` as a function of `xs` and `outs` alone."""
        weights, planes = zip(*self.planes, strict=True)
        arguments: tuple[Any, ...]
        match planes[0]:
            case PanelStorage(data=panels):
                arguments = panels[replicates], None, None, None, np.array(weights)
            case BitStorage(is_fixed_point=True):
                tiles = tuple(plane.get_tiles(transposed)[replicates] for plane in planes)
                arguments = None, tiles, None, None, np.array(weights)
            case _:
                first, *rest = (p.get_tile_bytes(not transposed)[replicates] for p in planes)
                table = small_bit_matrix.build_table(*weights)
                arguments = None, None, first, rest[0] if rest else None, table
        orientation = None if self.diagonal.size else transposed
        arguments += self.offset, self.diagonal[replicates], self._min_gain, orientation
        return partial(fused_product.multiply, *arguments)

    def _store_fast_products(
        self, x: np.ndarray, transposed: bool, replicates: slice | None, out: np.ndarray
    ) -> int:
        """Write the fast products to `out`, and return the first inaccurate row, or -1.

        If `replicates` is None, `x` has a row for every replicate.
        """
        if self._is_fused:
            if replicates is not None:
                return self._bind_kernel(transposed, replicates)(x, out)
            if transposed not in self._kernels:
                self._kernels[transposed] = self._bind_kernel(transposed, slice(None))
            return self._kernels[transposed](x, out)
        replicates, size = replicates or slice(None), self.shape[transposed]
        padded_size = round_up(size, max((plane.alignment for _, plane in self.planes), default=1))
        y = vectors.initialize_product(x, self.offset, self.diagonal[replicates], padded_size)
        for weight, plane in self.planes:
            plane.add_product(weight, x, y, transposed, replicates)
        out[:] = y[:, :size]
        return vectors.find_inaccurate_product(x, y, size, self._min_gain, self.offset != 0, 0)

    def _multiply_band(self, x: np.ndarray, transposed: bool, r: int) -> np.ndarray:
        """Return the product without overflow or underflow; a zero entry contributes exactly 0."""
        exponent, y = np.frexp(np.abs(x).max())[1], np.empty((1, self.shape[transposed]))
        self._store_fast_products(np.ldexp(x, -exponent)[None], transposed, slice(r, r + 1), y)
        return np.ldexp(y[0], exponent)

    def _multiply_by_bands(self, x: np.ndarray, transposed: bool, r: int) -> np.ndarray:
        """Sum the products with bands of a finite `x`, from the largest magnitudes down."""
        y, remainder = np.zeros(self.shape[transposed]), x
        while max_magnitude := np.abs(remainder).max():
            if self._min_gain * max_magnitude < np.abs(y).min():  # one more product is enough
                return y + self._multiply_band(remainder, transposed, r)
            in_band = np.abs(remainder) >= vectors.BAND_RATIO * max_magnitude
            y += self._multiply_band(np.where(in_band, remainder, 0.0), transposed, r)
            remainder = np.where(in_band, 0.0, remainder)
        return y

    def _multiply_non_finite(self, x: np.ndarray, transposed: bool, r: int) -> np.ndarray:
        """Return the infinities and NaNs of the dense product, in which 0 * inf is NaN."""
        if np.isnan(x).any():
            return np.full(self.shape[transposed], np.nan)
        y = np.zeros(self.shape[transposed])
        for index in np.flatnonzero(np.isinf(x)):
            column = self._multiply_band(np.eye(1, x.size, index)[0], transposed, r)
            with np.errstate(invalid="ignore"):
                y += column * x[index]
            if np.isnan(y).all():
                break
        return y

    def toarray(self) -> np.ndarray:
        """Return the matrices as a new float64 array, without a second array of that size."""
        (weight, first_plane), *other_planes = self.planes
        raw = first_plane.toarray()
        matrices = np.multiply(raw, weight, out=raw if raw.dtype == float else None, order="C")
        matrices += self.offset
        for weight, plane in other_planes:
            raw = plane.toarray()
            for i in range(self.shape[0]):
                matrices[:, i] += weight * raw[:, i]
        indices = np.arange(self.diagonal.shape[1])
        matrices[:, indices, indices] = self.diagonal
        return matrices

"""Vector operations around a matrix product. In NumPy they would cost more than a small product.

Row r of a two-dimensional argument belongs to replicate r.
"""

import numpy as np

from ampverify.kernels.compile import kernel

# Below this, `weight` x can be subnormal, or be too small to scale to fixed point.
_MIN_SAFE_MAGNITUDE = 1e-250
_MAX_SAFE_MAGNITUDE = 1e250  # above this, a partial sum can overflow although the product does not
# The ratio of the smallest to the largest magnitude in a band. It leaves 32 fixed-point bits.
BAND_RATIO = 2.0**-8


@kernel
def compute_max_magnitude(x: np.ndarray) -> float:
    """Return max |x|, or NaN if `x` has one. Comparing the bits as integers vectorises."""
    bits, max_bits = x.view(np.int64), np.int64(0)
    for i in range(bits.size):
        max_bits = max(max_bits, bits[i] & (2**63 - 1))
    return np.int64(max_bits).view(np.float64)


@kernel
def scale_and_pad(xs: np.ndarray, weight: float, alignment: int) -> np.ndarray:
    """Return `weight` x, padded with zeros to a multiple of `alignment`."""
    n = xs.shape[1]
    outs = np.empty((len(xs), (n + alignment - 1) // alignment * alignment))
    for r in range(len(xs)):
        x, out = xs[r], outs[r]
        for i in range(n):
            out[i] = weight * x[i]
        out[n:] = 0.0
    return outs


@kernel
def initialize_product(
    xs: np.ndarray, offset: float, diagonals: np.ndarray, size: int
) -> np.ndarray:
    """Return the product with a matrix whose entries are `offset`, except on its diagonal."""
    ys = np.empty((len(xs), size))
    for r in range(len(xs)):
        x, y, diagonal = xs[r], ys[r], diagonals[r]
        total = 0.0
        for i in range(x.size):
            total += x[i]
        for i in range(diagonal.size):
            y[i] = offset * (total - x[i]) + diagonal[i] * x[i]
        y[diagonal.size :] = offset * total
    return ys


@kernel
def find_inaccurate_product(
    xs: np.ndarray, ys: np.ndarray, size: int, min_gain: float, is_dense: bool, start: int
) -> int:
    """Return the first replicate from `start` whose product y[:size] may be inaccurate, or -1.

    A product is accurate if x is in the safe range and min |y| >= `min_gain` max |x|. It is also
    enough that the magnitudes in x form one band or, if only the diagonal has zeros (`is_dense`),
    that no single entry dominates x.
    """
    for r in range(start, len(xs)):
        total, dominant_count = 0.0, 0
        for i in range(xs.shape[1]):
            total += abs(xs[r, i])
        if total != 0.0 and not _MIN_SAFE_MAGNITUDE <= total <= _MAX_SAFE_MAGNITUDE:
            return r
        if is_dense:
            for i in range(xs.shape[1]):
                dominant_count += abs(xs[r, i]) > (1 - BAND_RATIO) * total
        if not min_gain or (is_dense and not dominant_count):
            continue
        max_magnitude = compute_max_magnitude(xs[r])
        small_count, outside_band_count = 0, 0
        for i in range(size):
            small_count += abs(ys[r, i]) < min_gain * max_magnitude
        for i in range(xs.shape[1]):
            outside_band_count += (xs[r, i] != 0.0) & (abs(xs[r, i]) < BAND_RATIO * max_magnitude)
        if small_count and outside_band_count:
            return r
    return -1


@kernel
def subtract_combination(
    weights: np.ndarray, vectors: np.ndarray, first_replicate: int, outs: np.ndarray
) -> None:
    """Subtract `weights[r, s] * vectors[s, first_replicate + r]` from `outs[r]`, for each s."""
    for r in range(len(outs)):
        out = outs[r]
        for s in range(len(vectors)):
            weight = weights[r, s]
            if weight != 0.0:  # most functions depend on the newest iterate alone
                vector = vectors[s, first_replicate + r]
                for i in range(out.size):
                    out[i] -= weight * vector[i]

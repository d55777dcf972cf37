"""Gram-Schmidt and Gaussian conditioning for matrices that are known only on a span.

A span is an array of shape (capacity, replicates, n). Replicate r uses its first `counts[r]` rows.
"""

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.vectors import compute_max_magnitude

_SPAN_TOLERANCE = 1e-13  # a residual this small, relative to the query, is rounding error
_REORTHOGONALIZATION_RATIO = 0.5  # a projection that shrinks the norm more than this is repeated
_BLOCK_SIZE = 2**15  # entries of a vector that stay in cache across all rows


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@kernel
def _add_scaled(weight: float, a: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.size):
        out[i] += weight * a[i]


@kernel
def _dot_rows(rows: np.ndarray, r: int, x: np.ndarray, totals: np.ndarray) -> None:
    """Write the product of `x` with each of the first rows, reading `x` once for four of them."""
    totals[:] = 0.0
    grouped_count = totals.size - totals.size % 4
    for start in range(0, x.size, _BLOCK_SIZE):
        block = x[start : start + _BLOCK_SIZE]
        for k in range(0, grouped_count, 4):
            a, b = rows[k, r, start:], rows[k + 1, r, start:]
            c, d = rows[k + 2, r, start:], rows[k + 3, r, start:]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for i in range(block.size):
                sum_a, sum_b = sum_a + a[i] * block[i], sum_b + b[i] * block[i]
                sum_c, sum_d = sum_c + c[i] * block[i], sum_d + d[i] * block[i]
            for offset, total in enumerate((sum_a, sum_b, sum_c, sum_d)):
                totals[k + offset] += total
        for k in range(grouped_count, totals.size):
            totals[k] += _dot(block, rows[k, r, start:])


@kernel
def _add_rows(sign: float, weights: np.ndarray, rows: np.ndarray, r: int, out: np.ndarray) -> None:
    """Add `sign` times a combination of the first rows, writing `out` once for four of them."""
    grouped_count = weights.size - weights.size % 4
    for start in range(0, out.size, _BLOCK_SIZE):
        block = out[start : start + _BLOCK_SIZE]
        for k in range(0, grouped_count, 4):
            a, b = rows[k, r, start:], rows[k + 1, r, start:]
            c, d = rows[k + 2, r, start:], rows[k + 3, r, start:]
            w = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for i in range(block.size):
                block[i] += sign * (w[0] * a[i] + w[1] * b[i] + w[2] * c[i] + w[3] * d[i])
        for k in range(grouped_count, weights.size):
            _add_scaled(sign * weights[k], rows[k, r, start:], block)


@kernel
def extend_bases(
    bases: np.ndarray, counts: np.ndarray, xs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coordinates of each x in its orthonormal rows, and whether it leaves their span.

    If it does, row `counts[r]` receives the new direction, and has a coordinate too. The
    coordinates of an x that is not finite are NaN.
    """
    weights, is_new = np.zeros((len(xs), counts.max() + 1)), np.zeros(len(xs), np.bool_)
    buffer = np.empty(weights.shape[1])
    for r in range(len(xs)):
        x, count = xs[r], counts[r]
        max_magnitude = compute_max_magnitude(x)
        if not np.isfinite(max_magnitude):
            weights[r] = np.nan
            continue
        if max_magnitude == 0.0:
            continue
        residual, projections = bases[count, r], buffer[:count]
        for i in range(x.size):
            residual[i] = x[i] / max_magnitude  # avoids overflow and underflow
        query_norm_squared = norm_squared = _dot(residual, residual)
        for _ in range(2):  # a second pass is needed only after cancellation
            _dot_rows(bases, r, residual, projections)
            _add_rows(-1.0, projections, bases, r, residual)
            _add_scaled(max_magnitude, projections, weights[r, :count])
            norm_squared = _dot(residual, residual)
            if norm_squared > _REORTHOGONALIZATION_RATIO**2 * query_norm_squared:
                break
        if count < x.size and norm_squared > _SPAN_TOLERANCE**2 * query_norm_squared:
            norm = np.sqrt(norm_squared)
            inverse_norm = 1.0 / norm
            for i in range(x.size):
                residual[i] *= inverse_norm
            weights[r, count], is_new[r] = norm * max_magnitude, True
    return weights, is_new


@kernel
def _condition_products(
    normals: np.ndarray,
    is_new: np.ndarray,
    std: float,
    span: tuple[np.ndarray, np.ndarray, np.ndarray],
    other_span: tuple[np.ndarray, np.ndarray, np.ndarray],
    symmetric: bool,
) -> None:
    """Turn `normals` into the product of A with each new direction, given the products with A'.

    A span is given as (directions, products, counts). The product is written to row `counts[r]`.
    """
    directions, products, counts = span
    other_directions, other_products, other_counts = other_span
    buffers = np.empty((2, len(other_directions)))
    for r in range(is_new.size):
        if not is_new[r]:
            continue
        direction, product = directions[counts[r], r], products[counts[r], r]
        for i in range(product.size):
            product[i] = std * normals[r, i]
        if symmetric:  # a diagonal entry of GOE has twice the variance, in any basis
            _add_scaled((np.sqrt(2.0) - 1.0) * _dot(product, direction), direction, product)
        sampled, required = buffers[0, : other_counts[r]], buffers[1, : other_counts[r]]
        _dot_rows(other_directions, r, product, sampled)
        _dot_rows(other_products, r, direction, required)
        _add_scaled(-1.0, sampled, required)
        _add_rows(1.0, required, other_directions, r, product)


@kernel
def combine_rows(weights: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each replicate's linear combination of its rows, or NaN if its weights are NaN."""
    ys = np.zeros(rows.shape[1:])
    for r in range(len(ys)):
        if np.isnan(weights[r, 0]):  # an empty span has no row to carry the NaN
            ys[r] = np.nan
        else:
            _add_rows(1.0, weights[r, : counts[r]], rows, r, ys[r])
    return ys


@kernel
def complete_gaussian_products(
    weights: np.ndarray,
    is_new: np.ndarray,
    normals: np.ndarray,
    std: float,
    directions: np.ndarray,
    products: np.ndarray,
    counts: np.ndarray,
    other_span: tuple[np.ndarray, np.ndarray, np.ndarray] | None,
) -> np.ndarray:
    """Add the new directions of `extend_bases` to the span, and return the products with each x.

    `other_span` holds the products with A', and is None if A is symmetric.
    """
    span = directions, products, counts
    if other_span is None:
        _condition_products(normals, is_new, std, span, span, True)
    else:
        _condition_products(normals, is_new, std, span, other_span, False)
    for r in range(counts.size):
        counts[r] += is_new[r]
    return combine_rows(weights, products, counts)

"""The paper's sufficient conditions for BCP. One condition must cover a whole set of tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from ampverify import tensors as t
from ampverify.bcp.convergence import is_bound_converged
from ampverify.bcp.patterns import Composition

SLICES = "Lemma E.1 (bounded slice sums)"
ALTERNATING = "Lemma E.4 (alternating tensors)"
GENERIC = "Proposition 2.17, condition 2 (shared Haar bases)"
_ALL_CONDITIONS = frozenset({SLICES, ALTERNATING, GENERIC})
MAX_ENTRIES = 2**24  # 128 MiB of float64 for one tensor at one size
_INNER_PRODUCT_TOLERANCE = 1e-12  # floating-point error, relative to the squared norm n


def _compute_max_slice_sum(entries: Any) -> float:
    if scipy.sparse.issparse(entries):
        coo = entries.tocoo()
        return max(np.bincount(axis, abs(coo.data), 1).max() for axis in coo.coords)
    magnitudes, axes = np.abs(entries), set(range(entries.ndim))
    return max(magnitudes.sum(axis=tuple(axes - {axis})).max() for axis in axes)


def _is_alternating(tensor: t.Explicit, n: int) -> bool:
    """Two tensors are equal if their inner product equals both of their squared norms."""
    reference = t.OfOrder(t.Alternating(), tensor.order)
    indices = (tuple(range(tensor.order)),) * 2
    pairs = (tensor, tensor), (tensor, reference), (reference, reference)
    inner_products = [Composition(pair, indices).mean(n) for pair in pairs]
    return bool(np.ptp(inner_products) < _INNER_PRODUCT_TOLERANCE * n)


def _measure_conditions(tensor: t.Explicit, sizes: Sequence[int]) -> frozenset[str]:
    """Return the conditions that the entries of `tensor` meet at the given sizes."""
    conditions = set()
    if is_bound_converged(sizes, [_compute_max_slice_sum(tensor.build(n)) for n in sizes]):
        conditions.add(SLICES)
    dense_sizes = [n for n in sizes if n**tensor.order <= MAX_ENTRIES]
    is_comparable = tensor.order % 2 == 0 and bool(dense_sizes)
    if is_comparable and all(_is_alternating(tensor, n) for n in dense_sizes):
        conditions.add(ALTERNATING)
    return frozenset(conditions)


def find_conditions(tensor: Any, sizes: Sequence[int]) -> frozenset[str]:
    """Return the sufficient conditions under which `tensor` may be added to a BCP set."""
    match tensor:
        case t.GaussianVector() | t.IDENTITY:  # Corollary A.4 and Lemma A.2
            return _ALL_CONDITIONS
        case t.Scaled(inner, power=power) if power <= 0:  # Lemma A.1, with the next two
            return find_conditions(inner, sizes)
        case t.Transposed(inner) | t.OfOrder(inner) | t.Matrix(t.Banded() as inner):
            return find_conditions(inner, sizes)
        case t.Contracted(first, second) | t.Transformed(t.Banded() as first, second):
            return find_conditions(first, sizes) & find_conditions(second, sizes)
        case t.Diagonal(weights) | t.Overlap(_, weights):
            return find_conditions(weights, sizes) & {SLICES}
        case t.PeriodicVector() | t.Banded():
            return frozenset({SLICES})
        case t.Transformed(t.Rotated(basis=0), t.PeriodicVector()):
            return frozenset({GENERIC})
        case t.Alternating():
            return frozenset({ALTERNATING})
        case t.Explicit():
            return _measure_conditions(tensor, sizes)
    return frozenset()

"""Infer from one matrix the law that determines the right coefficients."""

import numpy as np

from ampverify.models.problem import MatrixEnsemble
from ampverify.models.sampled.variance_profile import PROBE_SEED, find_profile, find_range

_MAX_SPIKE_COUNT, _PROBE_COUNT = 16, 8
_EDGE_FACTOR = 1.02  # the largest singular value of noise exceeds its limit by less than this
# Of the spectrum's fourth moment to its value for independent entries. A geometric spectrum with
# m/n = 0.5 reaches this at a condition number of about 6.
_MAX_INDEPENDENT_MOMENT_RATIO = 1.25


def _compute_squares(entries: np.ndarray) -> np.ndarray:
    return entries.real**2 + entries.imag**2 if np.iscomplexobj(entries) else entries**2


def _remove_spikes(entries: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return `entries` without the singular components beyond the spectrum of independent noise."""
    edge = np.sqrt(squares.sum(axis=0).max()) + np.sqrt(squares.sum(axis=1).max())
    basis = find_range(entries, min(_MAX_SPIKE_COUNT, *entries.shape))
    left, values, right = np.linalg.svd(basis.conj().T @ entries, full_matrices=False)
    count = np.sum(values > _EDGE_FACTOR * edge)
    if not count:
        return entries
    return entries - (basis @ left[:, :count] * values[:count]) @ right[:count]


def _has_dependent_entries(entries: np.ndarray, squares: np.ndarray) -> bool:
    """Compare the trace of (A A')^2 with its mean, which is known for any variance profile."""
    wide = entries if entries.shape[0] <= entries.shape[1] else entries.T
    probes = np.random.default_rng(PROBE_SEED).choice(
        np.array([-1, 1], np.float32), (_PROBE_COUNT, len(wide))
    )
    actual = np.linalg.norm(wide @ (probes @ wide).conj().T) ** 2 / _PROBE_COUNT
    expected = np.sum(squares.sum(axis=0) ** 2) + np.sum(squares.sum(axis=1) ** 2)
    return bool(actual > _MAX_INDEPENDENT_MOMENT_RATIO * expected)


def infer_ensemble(entries: np.ndarray, is_symmetric: bool) -> MatrixEnsemble:
    """Return a variance profile without spikes, or rotational invariance for a wide spectrum."""
    scale = float(np.abs(entries[:: len(entries) // _PROBE_COUNT + 1]).max()) or 1.0
    dtype = np.complex64 if np.iscomplexobj(entries) else np.float32
    normalized = np.multiply(entries, 1 / scale, dtype=dtype)
    squares = _compute_squares(normalized)
    mean_square = np.array([[squares.mean(dtype=float) * scale**2]])
    noise = _remove_spikes(normalized, squares)
    if noise is not normalized:
        squares = _compute_squares(noise)
    if _has_dependent_entries(noise, squares):
        return MatrixEnsemble(mean_square, None, None, is_symmetric, is_rotationally_invariant=True)
    variances, row_blocks, column_blocks = find_profile(squares, is_symmetric)
    if variances.size == 1:
        return MatrixEnsemble(variances * scale**2, is_symmetric=is_symmetric)
    return MatrixEnsemble(variances * scale**2, row_blocks, column_blocks, is_symmetric)


def infer_ensemble_from_slices(
    rows: np.ndarray, columns: np.ndarray, gram_columns: np.ndarray
) -> MatrixEnsemble | None:
    """Return the law of an operator if its entries have one variance, or None if they may not.

    The arguments hold some rows of A, some columns of A, and the same columns of A'A, each as rows.
    """
    squares = [_compute_squares(slices) for slices in (rows, columns)]
    variance = float(np.concatenate([each.ravel() for each in squares]).mean())
    m, n = columns.shape[1], rows.shape[1]
    moment = _compute_squares(gram_columns).sum(axis=1).mean()
    if not moment < _MAX_INDEPENDENT_MOMENT_RATIO * m * (m + n) * variance**2:
        return None
    if any(
        find_profile(np.asarray(each / variance, np.float32)).variances.size > 1 for each in squares
    ):
        return None
    return MatrixEnsemble(np.array([[variance]]))

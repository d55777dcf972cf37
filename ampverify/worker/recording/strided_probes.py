"""Estimate the mean of a Jacobian that couples rows, by probing every few rows at a time.

If the function is local, no two probed rows interact, so each shows its own diagonal entry. The
rows that no probe reaches show the change in the solver's averages, which can then be removed.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

# Each reweighted fit discounts the rows whose residual exceeds this many standard errors.
_RESIDUAL_SCALES = (0.1, 0.1, 0.01)
_RANK_TOLERANCE = 1e-7  # of an eigenvalue of the unit-norm nuisances' Gram matrix
_RIDGE = 1e-12  # relative; keeps the fit solvable if a nuisance is zero on all unprobed rows


def create_strided_masks(row_count: int, stride: int) -> np.ndarray:
    """Return `stride` masks that partition the rows."""
    return np.arange(row_count) % stride == np.arange(stride)[:, None]


def _orthonormalize(nuisances: Sequence[np.ndarray]) -> np.ndarray:
    """Return an orthonormal basis of the columns of `nuisances`, with one vector a row."""
    vectors = np.vstack([nuisance.T for nuisance in nuisances])
    vectors = vectors[np.isfinite(vectors).all(axis=1)]
    vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-150)
    values, directions = np.linalg.eigh(vectors @ vectors.conj().T)
    is_kept = values > _RANK_TOLERANCE
    return (directions[:, is_kept] / np.sqrt(values[is_kept])).conj().T @ vectors


def remove_global_changes(
    responses: np.ndarray, masks: np.ndarray, nuisances: Sequence[np.ndarray]
) -> np.ndarray:
    """Subtract from each of `responses` its part along `nuisances`, as the unprobed rows show it.

    Least squares would also absorb the response of a probed row's neighbours, which biases the
    trace by about one row for each nuisance. Reweighting moves the fit to the rows beyond them.
    """
    basis = _orthonormalize(nuisances)
    rank = len(basis)
    if not rank:
        return responses
    targets = responses.transpose(0, 2, 1).reshape(-1, basis.shape[1])
    is_unprobed = np.repeat(~masks, responses.shape[2], axis=0).astype(float)
    products = (basis.conj()[:, None] * basis).reshape(rank * rank, -1).T

    def compute_residuals(weights: np.ndarray) -> np.ndarray:
        grams = (weights @ products).reshape(len(weights), rank, rank)
        ridges = _RIDGE * np.abs(grams).max(axis=(1, 2), keepdims=True) + 1e-150
        projections = (weights * targets) @ basis.conj().T
        fitted = np.linalg.solve(grams + ridges * np.eye(rank), projections[..., None])[..., 0]
        return targets - fitted @ basis

    def compute_loss(residuals: np.ndarray) -> np.ndarray:  # concave, so that it favours zeros
        return (np.sqrt(np.abs(residuals)) * is_unprobed).sum(axis=1, keepdims=True)

    # A nuisance that lies on one probed section would absorb it, and no fit is a better start then.
    residuals = compute_residuals(is_unprobed)
    residuals = np.where(compute_loss(residuals) < compute_loss(targets), residuals, targets)
    leverages = (np.abs(basis) ** 2).sum(axis=0) + _RANK_TOLERANCE / basis.shape[1]
    for scale in _RESIDUAL_SCALES:
        squares = (residuals * residuals.conj()).real
        variances = (is_unprobed * squares) @ leverages[:, None] / rank + 1e-150
        residuals = compute_residuals(is_unprobed / (squares / variances + scale**2 * leverages))
    return residuals.reshape(len(responses), -1, basis.shape[1]).transpose(0, 2, 1)

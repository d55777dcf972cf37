"""Least squares on responses, with standard errors."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

_RIDGE = 1e-13  # keeps the normal equations of unit-norm regressors solvable when they coincide
SIGNIFICANCE = 5.0  # in standard errors; a run makes about a hundred of these tests
_MIN_ACTIVE_COUNT = 8


class Fit(NamedTuple):
    weights: np.ndarray
    standard_errors: np.ndarray
    residual_norm: float

    def is_significant(self, index: int, minimum: float) -> bool:
        threshold = max(minimum, SIGNIFICANCE * self.standard_errors[index])
        return bool(abs(self.weights[index]) > threshold)


def compute_norm(array: np.ndarray) -> float:
    return np.sqrt(np.vdot(array, array).real)  # a NumPy scalar, so that 0 / 0 is NaN


def compute_rms(array: np.ndarray) -> float:
    return compute_norm(array) / array.size**0.5


def is_saturated(response: np.ndarray) -> bool:
    """Whether so few coordinates carry `response` that it cannot be told from a changed average."""
    return bool(np.abs(response).sum() ** 2 < _MIN_ACTIVE_COUNT * np.vdot(response, response).real)


def _flatten(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).ravel().view(float)


def fit_weights(
    target: np.ndarray,
    features: Sequence[np.ndarray],
    nuisances: Sequence[np.ndarray] = (),
    prior: dict[int, float] | None = None,
    prior_std: float = 0.0,
) -> Fit:
    """Fit real weights of `features`, beside those of `nuisances`, which are not returned.

    `prior` maps the index of a feature to the weight that it keeps if the data cannot identify it.
    """
    feature_count, values = len(features), _flatten(target)
    design = np.array([_flatten(array) for array in (*features, *nuisances)])
    gram = design @ design.T
    if not (np.isfinite(gram).all() and np.isfinite(values @ values)):
        return Fit(np.full(feature_count, np.nan), np.full(feature_count, np.inf), np.nan)
    norms = np.sqrt(gram.diagonal()) + 1e-150
    gram = gram / norms / norms[:, None] + _RIDGE * np.eye(len(gram))
    projections = design @ values / norms
    inverse = np.linalg.inv(gram)
    weights = inverse @ projections / norms
    residual = values - weights @ design
    variance = max(residual @ residual, _RIDGE * (values @ values)) / len(values)
    # Sparse responses are heteroscedastic, so the sandwich estimate may be the larger one.
    influence = (inverse[:feature_count] / norms) @ design
    variances = np.maximum(
        influence**2 @ residual**2, variance * inverse.diagonal()[:feature_count]
    )
    if prior:
        for index, weight in prior.items():
            precision = variance / (prior_std * norms[index]) ** 2 + 1e3 * _RIDGE
            gram[index, index] += precision
            projections[index] += precision * weight * norms[index]
        weights = np.linalg.solve(gram, projections) / norms
    standard_errors = np.sqrt(variances) / norms[:feature_count]
    return Fit(weights[:feature_count], standard_errors, compute_norm(residual))


def fit_columns(
    target: np.ndarray, regressors: Sequence[np.ndarray], ridge: float = _RIDGE
) -> tuple[np.ndarray, float]:
    """Fit each column of `target` on all columns of `regressors`. Return the weights and misfit."""
    design = np.vstack([array.T for array in regressors])
    adjoint = design.conj() if np.iscomplexobj(design) else design
    gram = adjoint @ design.T
    if not np.isfinite(gram).all():
        return np.full((len(design), target.shape[1]), np.nan), np.nan
    norms = np.sqrt(gram.diagonal().real)[:, None] + 1e-150
    gram = gram / norms / norms.T + ridge * np.eye(len(gram))
    weights = np.linalg.solve(gram, adjoint @ target / norms) / norms
    return weights, compute_norm(target.T - weights.T @ design)


def compute_residual(target: np.ndarray, regressors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the part of `target` that is orthogonal to all columns of `regressors`."""
    basis = np.hstack(regressors)
    return target - basis @ fit_columns(target, [basis])[0]


def fit_matrix(
    target: np.ndarray, feature: np.ndarray, nuisances: Sequence[np.ndarray] = ()
) -> tuple[np.ndarray, float]:
    """Return the k x k matrix M that fits `target = feature @ M`, and the residual's norm."""
    weights, misfit = fit_columns(target, [feature, *nuisances])
    return weights[: feature.shape[1]], misfit

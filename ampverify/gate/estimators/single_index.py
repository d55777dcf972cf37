"""Fit a single-index model: weights w such that x = g(v(w)) for some scalar function g."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

# Maps weights to the pseudo-data v and to its Jacobian, with one row per weight.
type Index = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_MAX_ITERATION_COUNT = 40
_DIFFERENCE_STEP = 1e-7  # near the square root of the precision of float64
_POINTS_PER_WINDOW_STEP = 1500  # denser points nearly tie, which turns rounding into slope
_MIN_WINDOW, _MAX_WINDOW, _WINDOW_PER_RESIDUAL = 6, 32, 300  # a better fit needs less smoothing
_MIN_RELATIVE_DERIVATIVE = 0.2  # where g is flatter, the points fit any weights
_FULL_POINT_COUNT = 500  # with fewer points, the curvature of g between neighbours is visible


class Tolerance(NamedTuple):
    residual: float = 5e-3  # of the fit, in units of the effective noise
    step: float = 5e-5  # of the weights, at convergence


_DEFAULT_TOLERANCE = Tolerance()


def _estimate_derivatives(v: np.ndarray, x: np.ndarray, window: int) -> np.ndarray:
    """Return, at each sorted point, the slope between the means of `window` points on each side."""
    sums = np.cumsum(np.pad(np.array([v, x]), ((0, 0), (window + 1, window)), "edge"), axis=1)
    v_differences, x_differences = (
        sums[:, 2 * window + 1 :]
        - sums[:, window + 1 : -window]
        - sums[:, window : -window - 1]
        + sums[:, : -2 * window - 1]
    )
    return x_differences / np.maximum(v_differences, 1e-300)


def estimate_mean_derivative(v: np.ndarray, x: np.ndarray) -> float:
    """Return the mean derivative of the function through the points (v, x)."""
    order, window = np.argsort(v), 1 + v.size // _POINTS_PER_WINDOW_STEP
    return float(_estimate_derivatives(v[order], x[order], window).mean())


def compute_rank_variation(v: np.ndarray, x: np.ndarray) -> float:
    """Return a value near 0 if `x` is a function of `v`, and near 1 if they are unrelated."""
    sorted_variation = np.abs(np.diff(x[np.argsort(v)])).mean()
    return float(np.nan_to_num(sorted_variation / np.abs(x - np.roll(x, 1)).mean(), nan=1))


def make_affine_index(offset: np.ndarray, features: np.ndarray) -> Index:
    return lambda weights: (offset + weights @ features, features)


def add_finite_difference_jacobian(function: Callable[[np.ndarray], np.ndarray]) -> Index:
    """Return the index of a `function` that maps each row of weights to pseudo-data."""

    def evaluate_index(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = function(weights + _DIFFERENCE_STEP * np.eye(weights.size + 1, weights.size, -1))
        return rows[0], (rows[1:] - rows[0]) / _DIFFERENCE_STEP

    return evaluate_index


def _run_gauss_newton(
    index: Index,
    previous: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    sigma: float,
    tolerance: Tolerance,
) -> np.ndarray | None:
    window = _MAX_WINDOW
    for _ in range(_MAX_ITERATION_COUNT):
        v, features = index(weights[:-1])
        order = np.argsort(v)
        v = v[order]
        rows = np.vstack([features, previous, target - weights[-1] * previous])[:, order]
        derivatives = _estimate_derivatives(v, rows[-1], window)
        rows[:-2] *= derivatives
        fraction = (v[2:] - v[1:-1]) / np.maximum(v[2:] - v[:-2], 1e-300)
        deviations = rows[:, 1:-1] - fraction * rows[:, :-2] - (1 - fraction) * rows[:, 2:]
        jacobian, residuals = deviations[:-1], deviations[-1]
        steepness = np.abs(derivatives[1:-1])
        informative = np.abs(residuals[steepness > _MIN_RELATIVE_DERIVATIVE * steepness.mean()])
        if not informative.size or not np.isfinite(deviations).all():
            return None
        rank = 9 * informative.size // 10
        residual_norm = np.partition(informative, rank)[rank] / sigma + 1e-12  # the 90th percentile
        # Cauchy weights, since kinks, jumps and sparse tails leave the chord even at the solution.
        weighted = jacobian / (1 + (residuals / (2 * residual_norm * sigma)) ** 2)
        if not np.isfinite(normal_matrix := weighted @ jacobian.T).all():
            return None
        step = np.linalg.lstsq(normal_matrix, weighted @ residuals, 1e-10)[0]
        weights = weights + step
        window = int(np.clip(_WINDOW_PER_RESIDUAL * residual_norm, _MIN_WINDOW, _MAX_WINDOW))
        if np.abs(step).max() < tolerance.step:
            limit = tolerance.residual * max(1, (_FULL_POINT_COUNT / v.size) ** 2)
            return weights if residual_norm < limit else None
    return None


def fit_single_index(
    index: Index,
    previous: np.ndarray,
    target: np.ndarray,
    starts: Iterable[np.ndarray],
    sigma: float,
    tolerance: Tolerance = _DEFAULT_TOLERANCE,
) -> np.ndarray | None:
    """Solve target = g(index(weights[:-1])) + weights[-1] * previous, for some function g.

    Gauss-Newton minimises each sorted point's distance from the chord between its neighbours,
    which is zero for any smooth g. Return None if no start converges to such weights.
    """
    fits = (_run_gauss_newton(index, previous, target, w, sigma, tolerance) for w in starts)
    return next((weights for weights in fits if weights is not None), None)

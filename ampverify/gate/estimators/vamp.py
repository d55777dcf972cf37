"""Fit VAMP, OAMP or EP. For a denoiser g with mean derivative alpha and W = A'(A A' + c)^-1:

    extrinsic = C (g(v) - alpha v),    next v = extrinsic + W (y - A extrinsic) / (tr(W A) / n).

Any C and c are valid. The tested coefficients are alpha and the weight of the linear step.
"""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ampverify.gate.calibration import Calibration, Pilot
from ampverify.gate.coefficients import Coefficient, CoefficientEstimate
from ampverify.gate.estimators.denoiser_step import DenoiserStep
from ampverify.gate.estimators.single_index import (
    Tolerance,
    add_finite_difference_jacobian,
    compute_rank_variation,
    estimate_mean_derivative,
    fit_single_index,
    make_affine_index,
)
from ampverify.gate.estimators.stepwise import calibrate_stepwise
from ampverify.models.problem import Problem, Trajectory

DIVERGENCE, LINEAR_WEIGHT = "the denoiser's divergence", "the linear step's relative weight"
_TOLERANCE = Tolerance(residual=0.025)  # at this small n, g is curved between neighbouring points
_RIDGES = (0, 0.003, 0.02, 0.1, 0.3, 0.6, 1)  # c / (1 + c); 1 is the matched filter
_INITIAL_LINEAR_WEIGHTS = (1, 0.7, 0.5, 0.35, 0.25)
_INITIAL_STEP_SIZES = np.geomspace(0.1, 10, 12)
_START_COUNT = 3  # the best points of a grid, from which a fit starts
_MAX_WEIGHT_ERROR = 0.002  # the usual error of a fitted divergence
_MIN_RIDGE_CHANGE = 1e-3  # above the error of the fitted ridge
_MAX_CORRELATION = 1 - 1e-6  # of vectors that are not proportional up to rounding
_MAX_LINEAR_STEP_RESIDUAL = 0.1  # relative to y; the output of a linear step nearly explains y


class _Weights(NamedTuple):
    """The weights of one step. All but the last determine the pseudo-data."""

    scale: Any = 0.0  # C
    scaled_divergence: Any = 0.0  # C alpha
    linear_weight: Any = 0.0
    ridge: Any = 0.0
    previous_v_weight: Any = 0.0
    previous_extrinsic_weight: Any = 0.0
    previous_estimate_weight: Any = 0.0


class _Spectrum:
    """A and y in the eigenbasis of A A'."""

    def __init__(self, problem: Problem) -> None:
        entries = problem.matrix.toarray()
        self.values, basis = np.linalg.eigh(entries @ entries.T)
        self.rows, self.y = basis.T @ entries, problem.y @ basis

    def compute_filter(self, ridge: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues of (A A' + c)^-1 and tr(W A) / n, up to one common factor."""
        gains = 1 / ((1 - ridge) * self.values + ridge)
        return gains, gains @ self.values / self.rows.shape[1]


class _StepInputs(NamedTuple):
    """The last estimate and pseudo-data, and the older messages that damping would mix in."""

    x: np.ndarray
    v: np.ndarray
    older_v: Any = 0.0
    older_extrinsic: Any = 0.0


def _compute_extrinsic(inputs: _StepInputs, weights: _Weights) -> np.ndarray:
    extrinsic = weights.scale * inputs.x - weights.scaled_divergence * inputs.v
    return extrinsic + weights.previous_extrinsic_weight * inputs.older_extrinsic


def _compute_pseudo_data(
    spectrum: _Spectrum, inputs: _StepInputs, weight_rows: np.ndarray
) -> np.ndarray:
    """Return the next v for each row of `weight_rows`, whose columns are those of `_Weights`."""
    weights = _Weights(*weight_rows.T[:, :, None])
    extrinsic = _compute_extrinsic(inputs, weights)
    gains, trace = spectrum.compute_filter(weights.ridge)
    residuals = (spectrum.y - extrinsic @ spectrum.rows.T) * gains / trace[:, None]
    # At first the linear weight would only rescale v.
    linear_weight = weights.linear_weight if inputs.v.any() else 1
    next_v = extrinsic + linear_weight * (residuals @ spectrum.rows)
    return next_v + weights.previous_v_weight * inputs.older_v


def _build_start_grid(t: int, derivative: float, last: _Weights) -> np.ndarray:
    scales: list[tuple[float, float]] = [(1, 0)]
    linear_weights: tuple[float, ...] = (1,)
    if t > 1:
        scales += [(scale, scale * derivative) for scale in (1, 1 / (1 - derivative), 2)]
        linear_weights = _INITIAL_LINEAR_WEIGHTS if t == 2 else (last.linear_weight,)
    grid = itertools.product(scales, linear_weights, [*_RIDGES, last.ridge])
    return np.array([_Weights(*scale, *linear_step) for scale, *linear_step in grid])


def _fit_step(
    spectrum: _Spectrum,
    step: DenoiserStep,
    inputs: _StepInputs,
    starts: np.ndarray,
    t: int,
    derivative: float,
) -> _Weights | None:
    """Fit without damping, which converges more often, and then measure any damping.

    Before step 3, damping only rescales the other weights. After it, damping is measured only where
    it could explain a misfit, or a disagreement with the expected `derivative`.
    """

    def fit(inputs: _StepInputs, previous: np.ndarray, starts: Any) -> np.ndarray | None:
        index = add_finite_difference_jacobian(partial(_compute_pseudo_data, spectrum, inputs))
        return fit_single_index(index, previous, step.target, starts, step.noise_scale, _TOLERANCE)

    undamped, zeros = _StepInputs(inputs.x, inputs.v), np.zeros(inputs.x.size)
    rows = _compute_pseudo_data(spectrum, undamped, starts)
    best_starts = starts[np.argsort([compute_rank_variation(row, step.target) for row in rows])]
    fitted = fit(undamped, zeros, best_starts[:_START_COUNT])
    is_as_expected = False
    if fitted is not None:
        weights = _Weights(*fitted)
        errors = weights.scaled_divergence / weights.scale - derivative, weights.linear_weight - 1
        is_as_expected = np.abs(errors).max() < _MAX_WEIGHT_ERROR
    if t == 3 or (t > 3 and not is_as_expected):
        previous = zeros if step.has_pseudo_data else step.previous_target
        damped = fit(inputs, previous, [best_starts[0] if fitted is None else fitted])
        fitted = fitted if damped is None else damped
    return None if fitted is None else _Weights(*fitted)


def _fit_denoiser_outputs(trajectory: Trajectory, spectrum: _Spectrum) -> list[CoefficientEstimate]:
    """Fit a solver that reports the output of its denoiser."""
    estimates: list[CoefficientEstimate] = []
    v = extrinsic = np.zeros(trajectory.estimates.shape[1])
    derivative, last = 0.0, _Weights()
    for t in range(1, len(trajectory.estimates)):
        step = DenoiserStep(trajectory, t)
        inputs = _StepInputs(trajectory.estimates[t - 1], v, v, extrinsic)
        starts = _build_start_grid(t, derivative, last)
        weights = _fit_step(spectrum, step, inputs, starts, t, derivative)
        if weights is None or not step.has_changed:
            break
        if t > 1:
            lag_weight = max(
                weights.previous_v_weight,
                weights.previous_extrinsic_weight,
                weights.previous_estimate_weight,
                key=abs,
            )
            actual = weights.scaled_divergence / weights.scale
            for pair in ((actual, derivative), (weights.linear_weight, 1.0)):
                estimates.append(CoefficientEstimate(*pair, unmodeled_lag_weight=lag_weight))
        # The first v is W y. If W stays the same, a multiple of v only rescales the linear step.
        if t == 2 and abs(weights.ridge - last.ridge) < _MIN_RIDGE_CHANGE:
            estimates[0] = CoefficientEstimate(is_unconstrained=True)
        [v] = _compute_pseudo_data(spectrum, inputs, np.array([weights]))
        extrinsic, last = _compute_extrinsic(inputs, weights), weights
        derivative = step.estimate_derivative(v, weights.previous_estimate_weight)
    return estimates


def _fit_linear_outputs(trajectory: Trajectory, spectrum: _Spectrum) -> list[CoefficientEstimate]:
    """Fit a solver that reports the output x of its linear step.

    With G = A'(y - A x), that step's input is x - G / c, and the next v is x + step_size G. The
    denoiser is then observed only with its correction, whose mean derivative must be 0.
    """
    x, estimates = trajectory.estimates, []
    gradients = (spectrum.y - x @ spectrum.rows.T) @ spectrum.rows
    error_norms = np.linalg.norm(x - trajectory.problem.get_signal(), axis=1)
    units = error_norms / np.linalg.norm(gradients, axis=1)
    gradients *= units[:, None]
    inverse_ridge = np.nan  # 1 / c, known from the step before
    # After an input of zero, x is a multiple of G, and the step size would only rescale v.
    gradients[1] *= abs(np.corrcoef(x[1], gradients[1])[0, 1]) < _MAX_CORRELATION
    for t in range(1, len(x) - 1):
        step = DenoiserStep(trajectory, t + 1)
        variations = [
            compute_rank_variation(x[t] + size * gradients[t], x[t + 1])
            for size in _INITIAL_STEP_SIZES
        ]
        best_sizes = _INITIAL_STEP_SIZES[np.argsort(variations)[:_START_COUNT]]
        fitted = fit_single_index(
            make_affine_index(x[t], gradients[t, None]),
            gradients[t + 1],
            x[t + 1],
            (np.array([size, 1.0]) for size in best_sizes),
            step.noise_scale,
            _TOLERANCE,
        )
        if fitted is None or not step.has_changed:
            break
        step_size, next_inverse_ridge = fitted
        ridge = 1 / (1 + inverse_ridge * units[t])
        _, trace = spectrum.compute_filter(ridge)
        linear_weight = (1 + step_size / inverse_ridge) * (1 - ridge) * trace
        remaining_derivative = estimate_mean_derivative(
            x[t] + step_size * gradients[t], x[t + 1] - next_inverse_ridge * gradients[t + 1]
        )
        estimates.append(CoefficientEstimate(-remaining_derivative, 0.0))
        # The first linear step has an unknown ridge, and from zero its weight only rescales v.
        estimates.append(CoefficientEstimate(linear_weight, 1.0, is_unconstrained=t == 1))
        inverse_ridge = next_inverse_ridge
    return estimates


class VampEstimator:
    def list_coefficients(self, step_count: int) -> list[Coefficient]:
        steps = range(2, step_count + 1)
        return [Coefficient(step, name) for step in steps for name in (DIVERGENCE, LINEAR_WEIGHT)]

    def estimate_coefficients(self, trajectory: Trajectory) -> list[CoefficientEstimate]:
        spectrum = _Spectrum(trajectory.problem)
        # A fit that fails is slow, so try the likelier form first.
        residual_norm = np.linalg.norm(spectrum.y - spectrum.rows @ trajectory.estimates[1])
        first, second = _fit_denoiser_outputs, _fit_linear_outputs
        if residual_norm < _MAX_LINEAR_STEP_RESIDUAL * np.linalg.norm(trajectory.problem.y):
            first, second = second, first
        return first(trajectory, spectrum) or second(trajectory, spectrum)

    def calibrate(self, pilot: Pilot) -> Calibration:
        return calibrate_stepwise(self, pilot, "undamped VAMP from a start of zero")

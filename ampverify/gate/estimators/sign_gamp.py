"""Fit GAMP for y = sign(A x + noise).

With the variance of the pseudo-data absorbed into s, the recursion is

    p = A x - b s,    s = h(p, y),    x = g(x + A' s).

Any h and g are valid, if the mean derivative of h in p is -1 and b is the divergence of g over m.
A sign channel makes h(p, y) = y phi(y p), and a spline for phi is fitted along with b.
"""

from typing import NamedTuple

import numpy as np

from ampverify.gate.calibration import Calibration, Pilot
from ampverify.gate.coefficients import ONSAGER, Coefficient, CoefficientEstimate
from ampverify.gate.estimators.denoiser_step import DenoiserStep
from ampverify.gate.estimators.single_index import Tolerance, fit_single_index
from ampverify.gate.estimators.stepwise import calibrate_stepwise
from ampverify.models.design_matrices import DenseMatrix
from ampverify.models.problem import Trajectory

OUTPUT_WEIGHT = "the output step's relative weight"
_KNOT_COUNT = 10
_KNOT_QUANTILES = (0.005, 0.97)  # phi is nearly zero at large margins, and needs no knots there
_HINGE_WIDTH = 0.6  # in knot spacings
_TOLERANCE = Tolerance(residual=0.02, step=8e-4)  # a spline only approximates the real phi
_INITIAL_WIDTHS = (0.4, 1, 0.2)  # of the hinge that a fit starts from, in standard deviations


class _SplineBasis:
    """Smooth hinges across the range of the margins y p, orthonormal on that sample."""

    def __init__(self, margins: np.ndarray) -> None:
        lower, upper = np.quantile(margins, _KNOT_QUANTILES)
        self._knots = np.linspace(lower, upper, _KNOT_COUNT)[:, None]
        self._width = _HINGE_WIDTH * (self._knots[1] - self._knots[0])
        self._transform = np.eye(_KNOT_COUNT + 2)
        values, _ = self.evaluate(margins)
        self._transform = np.linalg.pinv(np.linalg.qr(values.T / margins.size**0.5).R.T)

    def evaluate(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values and the derivatives, with one row per basis function."""
        distances, ones = (self._knots - margins) / self._width, np.ones(margins.size)
        values = np.vstack([ones, margins, self._width * np.logaddexp(0, distances)])
        derivatives = np.vstack([0 * ones, ones, -0.5 - 0.5 * np.tanh(distances / 2)])
        return self._transform @ values, self._transform @ derivatives


class _StepFit(NamedTuple):
    s: np.ndarray
    next_expected_onsager: float
    actual_onsager: float
    output_weight: float
    lag_weight: float


def _fit_step(
    trajectory: Trajectory, matrix: DenseMatrix, t: int, s: np.ndarray, expected_onsager: float
) -> _StepFit | None:
    """Fit step t from the previous `s`. The index weights are phi's, b's error and s's damping."""
    x, y, step = trajectory.estimates[t - 1], trajectory.problem.y, DenoiserStep(trajectory, t)
    product = matrix.multiply(x)
    margins = y * (product - expected_onsager * s)
    if not np.isfinite(margins).all() or not np.ptp(margins):
        return None
    basis = _SplineBasis(margins)

    def evaluate_output(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        spline_weights, (onsager_error, s_weight) = weights[:-2], weights[-2:]
        p = product - (expected_onsager + onsager_error) * s
        values, derivatives = basis.evaluate(y * p)
        new_s = y * (spline_weights @ values) + s_weight * s
        return y * values, spline_weights @ derivatives, new_s

    def evaluate_index(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, derivative, new_s = evaluate_output(weights)
        rows = matrix.multiply(np.vstack([new_s, values, -derivative * s, s]), adjoint=True)
        return x + rows[0], rows[1:]

    def evaluate_hinge(width: float) -> np.ndarray:
        derivatives = 0.5 - 0.5 * np.tanh(margins / width / 2)
        return width * np.logaddexp(0, -margins / width) / derivatives.mean()

    guesses = [evaluate_hinge(width * np.std(margins)) for width in _INITIAL_WIDTHS]
    if t > 3:  # by now phi changes little from step to step
        guesses.insert(0, y * s)
    starts = (np.append(basis.evaluate(margins)[0] @ phi / y.size, [0, 0, 0]) for phi in guesses)
    previous = np.zeros(x.size) if step.has_pseudo_data else step.previous_target
    weights = fit_single_index(
        evaluate_index, previous, step.target, starts, step.noise_scale, _TOLERANCE
    )
    if weights is None or not step.has_changed:
        return None
    onsager_error, s_weight, previous_weight = weights[-3:]
    _, derivative, new_s = evaluate_output(weights[:-1])
    pseudo_data, _ = evaluate_index(weights[:-1])
    return _StepFit(
        new_s,
        step.estimate_derivative(pseudo_data, previous_weight) * x.size / y.size,
        expected_onsager + onsager_error,
        -derivative.mean(),
        max(s_weight, previous_weight, key=abs),
    )


class SignGampEstimator:
    def list_coefficients(self, step_count: int) -> list[Coefficient]:
        steps = range(2, step_count + 1)
        return [Coefficient(step, name) for step in steps for name in (ONSAGER, OUTPUT_WEIGHT)]

    def estimate_coefficients(self, trajectory: Trajectory) -> list[CoefficientEstimate]:
        matrix = DenseMatrix(trajectory.problem.matrix.toarray().astype(np.float32))
        s, expected = np.zeros(trajectory.problem.y.size), 0.0
        # The first s is a multiple of y, so the first b only shifts phi, and any phi is valid.
        estimates = [CoefficientEstimate(is_unconstrained=True)]
        for t in range(2, len(trajectory.estimates)):
            if (fit := _fit_step(trajectory, matrix, t, s, expected)) is None:
                break
            pairs = [(fit.output_weight, 1.0)]
            if t > 2:
                pairs.insert(0, (fit.actual_onsager, expected))
            for pair in pairs:
                estimates.append(CoefficientEstimate(*pair, unmodeled_lag_weight=fit.lag_weight))
            s, expected = fit.s, fit.next_expected_onsager
        return estimates

    def calibrate(self, pilot: Pilot) -> Calibration:
        return calibrate_stepwise(self, pilot, "undamped GAMP for a sign channel")

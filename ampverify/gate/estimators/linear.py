"""Fit the recursion r <- y - A x + b r, x <- g(x + A' r) for a coordinatewise denoiser g.

Only the weights that the solver used make its next estimate a function of the pseudo-data. The
same points then give the graph of g, whose mean derivative is the next expected b.
"""

import math
from dataclasses import replace

import numpy as np

from ampverify.gate.calibration import Calibration, Obstacle, Pilot, estimate_all_coefficients
from ampverify.gate.coefficients import (
    Coefficient,
    CoefficientEstimate,
    RunEstimates,
    compute_field_medians,
    list_onsager_coefficients,
    select_damping_convention,
    stack_field,
)
from ampverify.gate.estimators import assumptions
from ampverify.gate.estimators.linear_recursion import MISFIT, ResidualCache
from ampverify.gate.estimators.single_index import (
    Tolerance,
    estimate_mean_derivative,
    fit_single_index,
    make_affine_index,
)
from ampverify.gate.estimators.stein_regression import (
    SteinRegressionEstimator,
    estimate_damping_from_zeros,
)
from ampverify.gate.estimators.step_selection import build_calibration
from ampverify.models.problem import Trajectory
from ampverify.stats.sign_test import compute_nanmedian

_MAX_POINT_COUNT = 4000  # enough to determine five weights up to rounding
_INITIAL_GAINS = (1.0, 0.7, 0.45)  # with few points, the fit converges only near its start
# The first fit decides whether the denoiser is coordinatewise, so it is strict. A later denoiser is
# steeper, and with few points it is curved between neighbours.
_LATER_TOLERANCE, _FEW_POINTS_TOLERANCE = Tolerance(step=5e-4), Tolerance(0.02, step=5e-4)
_FEW_POINT_COUNT = 1000
_MIN_ONSAGER_WEIGHT = 0.05  # below it, the last residual is collinear with the last y - A x
_MIN_FITTED_FRACTION = 0.7  # of pilot runs, for the denoiser to count as coordinatewise
_MIN_DAMPED_FRACTION = 0.25  # of pilot runs, for their fitted damping to be trusted
_MAX_DAMPED_WEIGHT = 0.99
_MAX_NONLINEAR_CORRELATION = 1 - 1e-6  # of a denoiser's input and output
_MAX_WEIGHT_ERROR = 0.01  # above the error of a fitted weight
_GAIN_STEP_COUNT = 3  # no convention of damping agrees by chance at this many steps


def _has_linear_denoiser(trajectory: Trajectory) -> bool:
    """Any weights fit such a denoiser, since its damping can be absorbed into its slope."""
    problem = trajectory.problem
    v = problem.matrix.multiply(problem.y, adjoint=True).view(float)
    with np.errstate(all="ignore"):  # a constant estimate has no correlation
        correlation = np.corrcoef(v, trajectory.estimates[1].view(float))[0, 1]
    return bool(abs(correlation) > _MAX_NONLINEAR_CORRELATION)


def _find_backprojection_weight(runs: list[RunEstimates]) -> float | None:
    """Return the weight of A'r if it is not 1 while every other weight is that of plain AMP.

    Residual damping would also add to the weight of the previous residual.
    """

    def get_medians(field: str) -> np.ndarray:
        return compute_field_medians(runs, field)[:_GAIN_STEP_COUNT]

    gains, expected = get_medians("residual_damping"), get_medians("expected")
    errors = np.abs(get_medians("previous_residual_weight") - expected)
    is_plain = errors < np.minimum(np.abs(get_medians("actual") - expected) / 2, _MAX_WEIGHT_ERROR)
    is_undamped = np.abs(get_medians("damping") - 1) < _MAX_WEIGHT_ERROR
    is_scaled = np.abs(gains - 1) > _MAX_WEIGHT_ERROR
    return float(gains[0]) if np.all(is_plain & is_undamped & is_scaled) else None


class LinearEstimator:
    """Its calibration falls back to Stein regression if the denoiser is not coordinatewise."""

    def list_coefficients(self, step_count: int) -> list[Coefficient]:
        return list_onsager_coefficients(step_count)

    def estimate_coefficients(self, trajectory: Trajectory) -> list[CoefficientEstimate]:
        """Fit a recursion that includes the usual forms of damping. With e_t = y - A x_t:

        r_t = gain e_t + weight r_(t-1) + lag e_(t-1),    x_(t+1) = g(x_t + A' r_t) + memory x_t.
        """
        cache = ResidualCache(trajectory)
        x, e, backprojected_e = cache.estimates, cache.residuals, cache.backprojections
        residual, backprojection = e[0], backprojected_e[0]
        derivative = estimate_mean_derivative(backprojection, x[1]) / cache.ratio
        gain, weight, memory, excess = 1.0, 0.0, 0.0, 0.0
        subset = slice(None, None, 1 + x.shape[1] // (_MAX_POINT_COUNT + 1))
        tolerance = _FEW_POINTS_TOLERANCE if x.shape[1] < _FEW_POINT_COUNT else _LATER_TOLERANCE
        estimates = []
        for t in range(1, len(e)):
            lagged = []
            if t > 1:
                has_onsager_term = abs(weight) > _MIN_ONSAGER_WEIGHT
                lagged = [backprojected_e[t - 1] * has_onsager_term, x[t - 1] - x[t]]
            features = np.array([backprojected_e[t], backprojection, *lagged])
            starts = (
                np.array([initial_gain, derivative + excess, *[0.0] * len(lagged), memory])
                for initial_gain in (_INITIAL_GAINS if t == 1 else (gain,))
            )
            weights = fit_single_index(
                make_affine_index(x[t, subset], features[:, subset]),
                x[t, subset],
                x[t + 1, subset],
                starts,
                math.sqrt(np.mean(e[t] ** 2)),
                tolerance if t > 1 else Tolerance(),
            )
            if weights is None or not cache.has_changed(t):
                break
            gain, weight, *lag_weights, memory = weights
            lag, unmodeled_lag = lag_weights or (0.0, 0.0)
            damping, excess = 1 - memory, weight - derivative
            # Damping does not move the fixed point, and there r = e / (1 - b) defines b.
            actual = 1 - (1 - weight) / (gain + lag)
            pairs = [(actual, derivative / damping)]
            if t == 1:  # the first estimate and the first residual may each be damped or not
                pairs = [
                    (candidate, expected)
                    for candidate in (actual, (weight - (1 - gain) * gain) / gain)
                    for expected in (derivative, derivative / damping)
                ]
            previous_variance = float(np.mean(residual**2))
            residual = gain * e[t] + weight * residual + lag * e[t - 1]
            backprojection = (
                gain * backprojected_e[t] + weight * backprojection + lag * backprojected_e[t - 1]
            )
            pseudo_data = x[t] + backprojection
            actual, expected = select_damping_convention(pairs)
            estimates.append(
                CoefficientEstimate(
                    actual,
                    expected,
                    previous_residual_weight=weight,
                    residual_damping=gain,
                    damping=damping,
                    previous_residual_variance=previous_variance,
                    term_lag_weight=lag,
                    unmodeled_lag_weight=unmodeled_lag,
                    **cache.compute_step_statistics(t, residual, pseudo_data),
                )
            )
            denoised = x[t + 1] - memory * x[t]
            derivative = estimate_mean_derivative(pseudo_data, denoised) / cache.ratio
        return estimates

    def calibrate(self, pilot: Pilot) -> Calibration:
        """Check the first step, on which both estimators build, and then choose between them."""
        experiment = assumptions.start_first_step_experiment(pilot)
        is_random = experiment.depends_on_seed()
        if not experiment.depends_only_on_backprojection():
            reason = assumptions.RANDOM_START if is_random else assumptions.OTHER_FIRST_STEP
            obstacle, coefficients = Obstacle(2, reason), self.list_coefficients(pilot.step_count)
            return Calibration(
                self, coefficients, [], np.empty(0), unread=obstacle, caveat=obstacle
            )
        calibration = self._calibrate_fit(pilot, _has_linear_denoiser(experiment.trajectory))
        return calibration.add_caveat(Obstacle(1, assumptions.RANDOM_START) if is_random else None)

    def _calibrate_fit(self, pilot: Pilot, is_denoiser_linear: bool) -> Calibration:
        if is_denoiser_linear:
            return SteinRegressionEstimator(pilot.declared_damping or np.nan).calibrate(pilot)

        def measure(trajectory: Trajectory) -> tuple[RunEstimates, float]:
            estimates = estimate_all_coefficients(self, trajectory, pilot.step_count)
            return estimates, estimate_damping_from_zeros(trajectory.estimates.view(float))

        measurements = pilot.run_initial(measure)
        runs = [estimates for estimates, _ in measurements]
        fitted_fraction = np.isfinite(stack_field(runs, "error")[:, 0]).mean()
        dampings = compute_field_medians(runs, "damping")
        # Stein regression would misread damping that this fit has found, if only in some runs.
        is_damped = fitted_fraction > _MIN_DAMPED_FRACTION and dampings[0] < _MAX_DAMPED_WEIGHT
        if fitted_fraction <= _MIN_FITTED_FRACTION and not is_damped:
            damping = compute_nanmedian(np.array([damping for _, damping in measurements]))
            return SteinRegressionEstimator(pilot.declared_damping or damping).calibrate(pilot)
        runs = pilot.extend(self, runs)
        if (weight := _find_backprojection_weight(runs)) is not None:
            calibration = build_calibration(
                self, pilot.step_count, runs, MISFIT, has_fitted_damping=False
            )
            return replace(calibration, backprojection_weight=weight)
        # The second coefficient is the first that is free of conventions for the start.
        return replace(
            build_calibration(self, pilot.step_count, runs, MISFIT),
            damping=dampings[1],
            residual_damping=compute_field_medians(runs, "residual_damping")[1],
        )

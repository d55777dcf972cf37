"""Estimate the Onsager coefficients of the linear recursion for any denoiser, by Stein's lemma.

A reference recursion runs beside the solver. It corrects its own residuals for the measured
dependence of each estimate on the earlier noises, so its noises h_t are Gaussian whatever the
solver does. Correct AMP depends on the newest noise alone. The mean derivative in the noise before
it, divided by that in the newest, is the error in the coefficient.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ampverify.gate.calibration import Calibration, Obstacle, Pilot, estimate_robust_stds
from ampverify.gate.coefficients import (
    Coefficient,
    CoefficientEstimate,
    list_onsager_coefficients,
    select_damping_convention,
    stack_field,
)
from ampverify.gate.estimators.linear_recursion import MISFIT, ResidualCache
from ampverify.gate.estimators.step_selection import build_calibration, describe_damping
from ampverify.models.problem import Trajectory
from ampverify.stats.sign_test import compute_median_interval, compute_nanmedian

_KNOTS = np.array([[1.4], [2.2], [3.2]])  # usual thresholds, in standard deviations of the noise
_MAX_ENERGY = 9  # three standard deviations, so that large entries do not dominate a neighbourhood
_CHUNK_SIZE = 4096  # coordinates whose regressors stay in cache
_INSTRUMENT_THRESHOLD = 1.3  # in standard deviations
_MAX_DECAY_RATIO = 0.96  # a larger ratio of consecutive estimates also arises from convergence
_MIN_DECAY_COUNT, _MIN_DECAY_FRACTION = 10, 0.02  # fewer equal ratios may be a coincidence
# Every kind of damping adds to the dependence on the older noise, as too large a coefficient does.
_EXCESS_CAVEAT = (
    "with a denoiser that is linear or not coordinatewise, damping has the same effect; "
    "if the solver has no damping of any kind, set `damping` to 1"
)

# A damping weight is accepted if its confidence interval lies in this range, and its estimates
# vary little. A nearly linear denoiser gives estimates that are pure noise.
_DAMPING_RANGE, _DAMPING_ALPHA, _MAX_DAMPING_STD = (0.2, 0.99), 0.005, 0.2
# The estimate is accurate enough to test with only if the damping is light.
_MIN_ACCURATE_DAMPING, _MAX_ACCURATE_INTERVAL = 0.88, 0.04


def _build_control_variates(v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return typical components of a denoiser at unit-noise pseudo-data, and their divergences.

    They absorb most of the real denoiser's nonlinearity, which would otherwise be noise in the
    regression. They need not fit, since their own divergences are known.
    """
    above, below = np.maximum(v - _KNOTS, 0), np.maximum(-v - _KNOTS, 0)
    odd, energy = np.vstack([v, above - below]), np.minimum(v * v, _MAX_ENERGY)
    near = np.convolve(energy, [1, 0, 1], "same")
    far = np.convolve(energy, [0.5, 1, 1, 0, 1, 1, 0.5], "same")
    is_above, is_below = above > 0, below > 0
    odd_derivatives = np.vstack([np.ones(v.size), is_above | is_below])
    divergences = [
        is_above.sum(axis=1),
        -is_below.sum(axis=1),
        odd_derivatives @ near,
        odd_derivatives @ far,
    ]
    return np.vstack([above, below, odd * near, odd * far]), np.concatenate(divergences)


def regress_on_noises(
    noises: np.ndarray, signal: np.ndarray, estimate_pair: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the newer estimate's mean derivative in each noise, and the older one's weight in it.

    Both an Onsager error and damping add a dependence on the noise before the newest. Only damping
    passes on the older estimate's nonlinearity in that noise, which an instrument isolates.
    """
    noise_count, n = noises.shape
    sigma, chunk_count = math.sqrt(noises[-1] @ noises[-1] / n), max(1, n // _CHUNK_SIZE)
    older = noises[max(noise_count - 2, 0)]
    orthogonal = older - noises[-1] * (older @ noises[-1]) / (n * sigma**2)
    threshold = _INSTRUMENT_THRESHOLD * math.sqrt(orthogonal @ orthogonal / n)
    instrument = orthogonal - np.clip(orthogonal, -threshold, threshold)
    grams, divergences = [], []
    for index in range(chunk_count):
        chunk = slice(n * index // chunk_count, n * (index + 1) // chunk_count)
        variates, divergence = _build_control_variates((signal[chunk] + noises[-1, chunk]) / sigma)
        regressors = [noises[:, chunk], signal[chunk], np.ones(variates.shape[1]), variates]
        rows = np.vstack([*regressors, instrument[chunk], estimate_pair[:, chunk]])
        grams.append(rows @ rows.T)
        divergences.append(divergence)
    gram = np.sum(grams, axis=0)
    if not np.isfinite(gram).all():
        return np.full(noise_count, np.nan), np.nan
    regressor_rows, instrument_row, estimate_rows = slice(-3), -3, slice(-2, None)
    scale = np.sqrt(gram.diagonal()[regressor_rows, None]) + 1e-100
    normal_matrix = gram[regressor_rows, regressor_rows] / scale / scale.T
    right_sides = gram[regressor_rows, estimate_rows] / scale
    fits = np.linalg.lstsq(normal_matrix, right_sides, 1e-10)[0] / scale
    older_nonlinearity, newer_nonlinearity = (
        gram[instrument_row, estimate_rows] - gram[instrument_row, regressor_rows] @ fits
    )
    derivatives, variate_weights = fits[:noise_count, 1], fits[noise_count + 2 :, 1]
    derivatives[-1] += variate_weights @ np.sum(divergences, axis=0) / (n * sigma)
    return derivatives, newer_nonlinearity / older_nonlinearity


def estimate_damping_from_zeros(estimates: np.ndarray) -> float:
    """Return the damping weight, or NaN if the denoiser has no exact zeros.

    Where a denoiser returns exactly 0, a damped estimate shrinks by exactly 1 - damping.
    """
    before, after = estimates[1:-1].ravel(), estimates[2:].ravel()
    with np.errstate(all="ignore"):
        ratios = np.round(after[before != 0] / before[before != 0], 4)
    values, counts = np.unique_counts(ratios[(ratios >= 0) & (ratios < _MAX_DECAY_RATIO)])
    if counts.max(initial=0) <= max(_MIN_DECAY_COUNT, _MIN_DECAY_FRACTION * ratios.size):
        return np.nan
    return float(1 - values[counts.argmax()])


def _summarize_damping(estimates: np.ndarray) -> tuple[float, bool]:
    """Return the damping weight that per-run `estimates` show, and whether it is accurate."""
    lower, upper = compute_median_interval(estimates, _DAMPING_ALPHA)
    minimum, maximum = _DAMPING_RANGE
    [std] = estimate_robust_stds(estimates[:, None])
    if not (lower > minimum and upper < maximum and std < _MAX_DAMPING_STD):
        return 1.0, True
    damping = round(compute_nanmedian(estimates), 2)
    return damping, damping >= _MIN_ACCURATE_DAMPING and upper - lower <= _MAX_ACCURATE_INTERVAL


@dataclass(frozen=True)
class SteinRegressionEstimator:
    """`damping` is the solver's weight of the denoiser's output. Calibration replaces a NaN."""

    damping: float = np.nan

    def list_coefficients(self, step_count: int) -> list[Coefficient]:
        return list_onsager_coefficients(step_count)

    def estimate_coefficients(self, trajectory: Trajectory) -> list[CoefficientEstimate]:
        cache, damping = ResidualCache(trajectory), self.damping
        x, signal, ratio = cache.estimates, cache.signal, cache.ratio
        step_count = len(cache.residuals)
        corrected, noises = cache.backprojections.copy(), np.empty((step_count, signal.size))
        # These two reconstruct the solver's own residual.
        residual, backprojection = cache.residuals[0], cache.backprojections[0]
        derivatives, estimates = np.empty(0), []
        for t in range(step_count):
            corrected[t] += derivatives @ corrected[:t] / ratio
            noises[t] = x[t] + corrected[t] - signal
            previous_derivatives = derivatives
            derivatives, memory = regress_on_noises(noises[: t + 1], signal, x[t : t + 2])
            if t == 0:
                continue
            derivative, pairs = previous_derivatives[-1], []
            undamped = derivative / ratio
            excess = (derivatives[-2] - (1 - damping) * derivative) / derivatives[-1]
            for gain in {1.0, damping}:  # the residual may be damped too
                weight = excess - derivative * (1 - gain) / gain + undamped
                start_factors = {1.0, damping, 1 / gain} if t == 1 else {1.0}
                pairs += [
                    (1 - (1 - weight) / gain, factor * derivative / ratio / gain / damping)
                    for factor in start_factors
                ]
            pairs.append((excess + undamped, undamped))  # or the Onsager term is damped like x
            actual, expected = select_damping_convention(pairs)
            residual = cache.residuals[t] + actual * residual
            backprojection = cache.backprojections[t] + actual * backprojection
            estimate = CoefficientEstimate(
                actual,
                expected,
                previous_residual_weight=actual,
                residual_damping=1.0,
                damping=1 - memory,
                unmodeled_lag_weight=0.0,
                **cache.compute_step_statistics(t, residual, x[t] + backprojection),
            )
            estimates.append(estimate if cache.has_changed(t) else CoefficientEstimate())
        return estimates

    def calibrate(self, pilot: Pilot) -> Calibration:
        damping, is_accurate, runs = self.damping, True, []
        if np.isnan(damping):
            runs = pilot.extend(SteinRegressionEstimator(1.0), [])
            damping, is_accurate = _summarize_damping(stack_field(runs, "damping")[:, 1])
        estimator = SteinRegressionEstimator(damping)
        if not runs or damping != 1:
            runs = pilot.extend(estimator, [])
        calibration = replace(
            build_calibration(estimator, pilot.step_count, runs, MISFIT, has_fitted_damping=False),
            is_separable=False,
            damping=damping,
            excess_caveat=None if pilot.declared_damping == 1 else _EXCESS_CAVEAT,
        )
        if not is_accurate:
            reason = (
                "it seems to damp, by a weight that cannot be measured accurately; if it damps "
                "only its estimates, set `damping` to that weight"
            )
            return replace(calibration, tested_indices=[], unread=Obstacle(2, reason))
        if calibration.damping_weights:
            return calibration.add_caveat(Obstacle(1, describe_damping("estimates", damping)))
        return calibration

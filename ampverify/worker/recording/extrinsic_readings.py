"""Readings of VAMP's two conditions: each half of a step has mean slope 0 in its input.

If a solver damps an estimate before the extrinsic step, its slopes in the current and the previous
input sum to 0 instead. That sum is exact only if the divergence is damped alike. Otherwise it is a
difference between neighbouring steps, which cancels in the mean over the late steps.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ampverify.worker.recording.lineage import COLUMNS
from ampverify.worker.recording.prober import get_magnitude
from ampverify.worker.recording.readings import (
    DIVERGENCE,
    DIVERGENCE_SCALE,
    FIXED_POINT,
    LINEAR_STEP,
    Reading,
    get_error_scale,
)
from ampverify.worker.recording.site_readings import RunFit, find_coefficients

OUTPUT_SIDE = "output side"  # the part of a reading in generalized VAMP's second denoiser
# For conventions, in units of the previous input's slope and of its change in one step.
_TOLERANCE_PER_SLOPE, _TOLERANCE_PER_CHANGE = 0.25, 2.0
_LATE_TOLERANCE_PER_SLOPE = 0.1  # the scale of the input also changes from step to step
# The fitted weight of the linear step is off by up to this multiple of the weight of old values.
_TOLERANCE_PER_OLD_WEIGHT, _LATE_FIT_FRACTION = 0.6, 0.25
_MAX_LATE_TOLERANCE = 0.15  # three times the largest error seen in a run of a correct solver


class _Slope(NamedTuple):
    """`total` includes `previous`, the slope in the previous input."""

    step: int
    total: float
    previous: float
    scale: float
    fit_tolerance: float = 0.0  # for the error of a fit whose damping weights are nearly collinear


def _list_divergences(fit: RunFit, space: str) -> list[_Slope]:
    """The next linear step multiplies the divergence that the extrinsic estimate keeps."""
    gains, prober, slopes = fit.linear_step_gains or {}, fit.prober, []
    for site in prober.sites:
        neighbours = [site, *(other for other in prober.sites if other.memory == site.query)]
        gain = next((gains[other] for other in neighbours if other in gains), None)
        step = site.step + 1 if space == COLUMNS else site.step
        if site.space != space or site.query == prober.run.final_index or gain is None:
            continue
        # A constant Jacobian is what remains of a saturated denoiser whose divergence is clipped.
        if step <= prober.run.iterations and not (
            fit.fits[site].is_linear or fit.fits[site].is_saturated
        ):
            previous = fit.weights[site].direct * fit.fits[site].slope * gain
            total = get_magnitude(fit.jacobians[site]) * gain + previous
            slopes.append(_Slope(step, total, previous, DIVERGENCE_SCALE))
    return slopes


def _create_readings(
    quantity: str, part: str, expected: float, slopes: list[_Slope], is_damped: bool
) -> list[Reading]:
    def create(step: int, total: float, scale: float, tolerance: float) -> Reading:
        bounds = expected - tolerance, expected + tolerance
        return Reading(step, quantity, part, float(total), expected, float(scale), *bounds)

    previous, readings = np.array([slope.previous for slope in slopes]), []
    for index, slope in enumerate(slopes):
        nearby = previous[max(index - 1, 0) : index + 3]
        tolerance = _TOLERANCE_PER_SLOPE * abs(slope.previous) + _TOLERANCE_PER_CHANGE * np.ptp(
            nearby
        )
        readings.append(
            create(slope.step, slope.total, slope.scale, float(tolerance + slope.fit_tolerance))
        )
    late = [slope for slope in slopes[len(slopes) // 3 :] if np.isfinite(slope.total)]
    if is_damped and late:
        _, total, mean_previous, scale, fit_tolerance = np.mean(late, axis=0)
        tolerance = (
            _LATE_TOLERANCE_PER_SLOPE * abs(mean_previous) + _LATE_FIT_FRACTION * fit_tolerance
        )
        tolerance += _TOLERANCE_PER_CHANGE * abs(late[0].previous - late[-1].previous) / len(late)
        tolerance = min(tolerance, _MAX_LATE_TOLERANCE)
        readings.append(create(FIXED_POINT, total, scale, float(tolerance)))
    return readings


def list_extrinsic_readings(fit: RunFit, is_damped: bool) -> tuple[list[Reading], list[int]]:
    """Return the readings, and the steps that have a coefficient for which every value is valid."""
    coefficients, unidentifiable = find_coefficients(fit)
    # The first steps may be too noisy to show the damping that the later ones do.
    readings, usual_weight = [], float(np.median(list(fit.conventions.min_weights.values())))
    for space in sorted({site.space for site in fit.prober.sites}):
        part, weights = "" if space == COLUMNS else OUTPUT_SIDE, []
        for site, coefficient in coefficients.items():
            if site.space == space:
                reaction = np.float64(get_magnitude(fit.reactions[site]))
                fit_tolerance = _TOLERANCE_PER_OLD_WEIGHT * (
                    1 - min(fit.conventions.min_weights[site], usual_weight)
                )
                older = fit.weights[site].hidden
                scale = get_error_scale(reaction, fit.fits[site]) / abs(reaction)
                weights.append(
                    _Slope(
                        site.step,
                        get_magnitude(coefficient) / reaction + older,
                        older,
                        scale,
                        fit_tolerance,
                    )
                )
        readings += _create_readings(
            DIVERGENCE, part, 0.0, _list_divergences(fit, space), is_damped
        )
        readings += _create_readings(LINEAR_STEP, part, 1.0, weights, is_damped)
    return readings, unidentifiable

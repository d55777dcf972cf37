"""Turn the fit at each site into readings: the actual coefficient beside the expected one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ampverify.worker.recording.conventions import DampingConventions
from ampverify.worker.recording.damped import DampingWeights
from ampverify.worker.recording.first_coefficient import is_first_coefficient
from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.readings import (
    Reading,
    SiteFit,
    create_reading,
    get_display_unit,
    get_error_scale,
    get_quantity,
    has_linear_source,
)
from ampverify.worker.recording.regression import compute_norm
from ampverify.worker.recording.sites import Site

# A step that changes the estimate by less than this fraction need not be read.
_CONVERGENCE_TOLERANCE = 1e-3


class RunFit(NamedTuple):
    """`linear_step_gains` is None unless A is treated as rotationally invariant."""

    prober: Prober
    fits: dict[Site, SiteFit]
    jacobians: dict[Site, np.ndarray]
    reactions: dict[Site, np.ndarray]
    weights: dict[Site, DampingWeights]
    conventions: DampingConventions
    linear_step_gains: dict[Site, float] | None
    tolerance: float  # the relative bias that the expected coefficients may have


def _is_converged(prober: Prober, step: int) -> bool:
    estimates = prober.run.estimates
    if not 2 <= step <= len(estimates):
        return False
    change = compute_norm(estimates[step - 1] - estimates[step - 2])
    return change <= _CONVERGENCE_TOLERANCE * compute_norm(estimates[step - 1])


def _read_coefficient(fit: RunFit, site: Site, coefficient: np.ndarray) -> list[Reading]:
    reaction, quantity = fit.reactions[site], get_quantity(fit.prober, site)
    magnitude = get_magnitude(reaction)
    unit = get_display_unit(fit.prober, site, fit.fits, magnitude)
    if reaction.size == 1 or fit.conventions.min_weights[site] < 1:
        scale = abs(unit) * get_error_scale(magnitude, fit.fits[site])
        actual = unit * get_magnitude(coefficient)
        lower, upper = sorted(unit * bound for bound in fit.conventions.get_bounds(site))
        lower, upper = lower - fit.tolerance * scale, upper + fit.tolerance * scale
        return [Reading(site.step, quantity, "", actual, unit * magnitude, scale, lower, upper)]
    readings = []
    for block, row, column in np.ndindex(*reaction.shape):
        labels = [f"block {block + 1}"] if len(reaction) > 1 else []
        if reaction.shape[1] > 1:
            labels.append(f"entry ({row + 1}, {column + 1})")
        diagonal = np.abs(reaction[block].diagonal())
        size = np.sqrt(diagonal[row] * diagonal[column])
        slope = np.abs(fit.fits[site].jacobian[block]).max() if fit.fits[site].is_linear else 0
        block_fit = fit.fits[site]._replace(slope=slope or fit.fits[site].slope)
        actual, expected = (
            unit * array[block, row, column].real for array in (coefficient, reaction)
        )
        scale = abs(unit) * get_error_scale(size, block_fit)
        reading = create_reading(site.step, quantity, actual, expected, scale, ", ".join(labels))
        tolerance = fit.tolerance * scale
        readings.append(
            reading._replace(lower=reading.expected - tolerance, upper=reading.expected + tolerance)
        )
    return readings


def find_coefficients(fit: RunFit) -> tuple[dict[Site, np.ndarray], list[int]]:
    """Return the coefficients to judge, and the steps with one for which every value is valid."""
    prober, coefficients, unidentifiable = fit.prober, {}, []
    for site in prober.sites:
        if (
            site.memory is None
            or site not in fit.reactions
            or not prober.get_query(site.memory).any()
        ):
            continue
        coefficient = fit.fits[site].coefficient
        if coefficient is not None and np.isfinite(coefficient).all():
            coefficients[site] = coefficient
        elif is_first_coefficient(prober, site, fit.fits) or site.query == prober.run.final_index:
            unidentifiable.append(site.step)
        elif fit.fits[site].is_saturated:
            continue
        elif not _is_converged(prober, site.step) and prober.get_query(site.query).any():
            coefficients[site] = np.nan * fit.reactions[site]
    return coefficients, unidentifiable


def list_readings(fit: RunFit) -> tuple[list[Reading], list[int]]:
    """Return the readings for independent entries, and the steps with an unidentifiable one."""
    coefficients, unidentifiable = find_coefficients(fit)
    readings = []
    for site, coefficient in coefficients.items():
        if not has_linear_source(fit.prober, site, fit.fits):
            readings += _read_coefficient(fit, site, coefficient)
    return readings, unidentifiable

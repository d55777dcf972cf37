"""Choose the size of perturbations from the solver's measured response."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ampverify.worker.recording.prober import Feedback, Prober
from ampverify.worker.recording.recorded_run import RecordedRun
from ampverify.worker.recording.regression import compute_norm
from ampverify.worker.recording.sites import Site

# Relative to the noise. The fine step seldom carries a coordinate across a kink. The coarse one is
# far above float32 rounding.
FINE_STEP_SIZE, COARSE_STEP_SIZE = 1e-7, 3e-3
_LINEARITY_TOLERANCE = 0.01
_TEST_INDEX_COUNT = 10  # the products of the first steps are enough to test the response

_JUMP_TEST_STEP_SIZE = 0.01  # a jump of the noise's size then has slope 100
_JUMP_SLOPE_RATIO = 10  # to the steepest slope under a small step
_MIN_JUMP_SITE_COUNT = 2
_JUMP_FRACTION = 0.005  # of coordinates that should cross a jump
_MAX_JUMP_STEP_SIZE = 0.25  # a larger step would smooth the function too much


def choose_step_size(run: RecordedRun, rng: np.random.Generator) -> float | None:
    """Return a step size to which the response is linear, or None if replays do not repeat."""
    last_index = min(_TEST_INDEX_COUNT, run.final_index - 1)
    probes = [
        FINE_STEP_SIZE
        * np.abs(product.result).mean()
        * rng.choice([-1.0, 1.0], product.result.shape)
        for product in run.products[:last_index]
    ]

    def respond(factor: float) -> np.ndarray:
        responses = run.replay(lambda index, _: factor * probes[index], 0, last_index)
        changes = [np.nan * np.ones(1) if change is None else change for change in responses]
        return np.concatenate([change.ravel() for change in changes[: last_index + 1]])

    single, double = respond(1), respond(2)
    if single.shape == double.shape and (
        compute_norm(double - 2 * single) < _LINEARITY_TOLERANCE * compute_norm(double)
    ):
        return FINE_STEP_SIZE
    size = np.linalg.norm([compute_norm(product.query) for product in run.products[:last_index]])
    return COARSE_STEP_SIZE if compute_norm(respond(0)) < 0.01 * COARSE_STEP_SIZE * size else None


def find_jump_steps(
    prober: Prober, groups: Sequence[Sequence[Site]], feedback: Feedback
) -> dict[str, float]:
    """Return the step size that measures the jumps of the function, in each space that has any.

    The sites of each group can be perturbed in one replay with `feedback`.
    """
    factor = max(_JUMP_TEST_STEP_SIZE / prober.step_size, 1)
    fractions: dict[str, list[float]] = {}
    for sites in groups:
        probes = {site: prober.sample_probe(site) for site in sites}
        large_probes = {site: factor * probe for site, probe in probes.items()}
        fine, coarse = (
            prober.respond(p, feedback, sites[-1].query) for p in (probes, large_probes)
        )
        for site in sites:
            response = prober.get_response(fine, site.query)
            if prober.is_negligible(site.query, response):
                continue
            slopes = np.abs(prober.get_response(coarse, site.query)) / factor
            # The small step carries few coordinates across a jump. A changed count moves them all.
            limit = max(_get_quantile(np.abs(response), 0.997), _get_quantile(slopes, 0.97))
            is_jump = slopes > _JUMP_SLOPE_RATIO * np.maximum(limit, np.abs(response))
            fractions.setdefault(site.space, []).append(float(np.mean(is_jump)))
    return {
        space: min(
            _JUMP_TEST_STEP_SIZE * _JUMP_FRACTION / float(np.mean(values)), _MAX_JUMP_STEP_SIZE
        )
        for space, values in fractions.items()
        if np.count_nonzero(values) >= _MIN_JUMP_SITE_COUNT
    }


def _get_quantile(values: np.ndarray, fraction: float) -> float:
    return float(np.sort(values, axis=None)[int(fraction * values.size)])

"""A user's `divergence(v, sigma)` agrees with finite differences of their denoiser."""

from dataclasses import replace
from functools import partial

import numpy as np

from ampverify.gate.checks.check import Check, CheckContext, combine_results
from ampverify.gate.checks.user_functions import call_on_pseudo_data, sample_injected_values
from ampverify.models.experiment import SolverExperiment
from ampverify.stats.confirmation import ReplicateCache
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
lazy from ampverify.functions.divergence import estimate_divergence, sample_sign_probes

_SIGMAS = (0.4, 0.1)  # the effective noise of an early and of a late step
_PROBE_COUNT = 4
_RELATIVE_STEP_SIZE = 1e-3  # of sigma; large enough for a denoiser in float32
_ALLOWED, _DETECTABLE = 0.005, 0.02  # relative errors
_MIN_ERROR_SCALE = 0.02  # the error of a smaller mean derivative is relative to this value
_STREAM = "div"  # this label determines the seeds


def _sample_divergences(
    experiment: SolverExperiment, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Return one row (actual, expected) per noise level, each divided by `n`."""
    values, pairs = sample_injected_values(experiment.model, n, rng), []
    for sigma in _SIGMAS:
        v = values["signal"] + sigma * rng.standard_normal(n)
        denoise = partial(call_on_pseudo_data, experiment.pool, "denoiser", values, sigma)
        probes = sample_sign_probes(_PROBE_COUNT, n, rng)
        expected = estimate_divergence(denoise, v, probes, _RELATIVE_STEP_SIZE * sigma)
        actual = call_on_pseudo_data(experiment.pool, "divergence", values, sigma, v).sum()
        pairs.append((actual, expected))
    return np.array(pairs) / n


def _compute_relative_errors(pairs: np.ndarray) -> np.ndarray:
    actual, expected = pairs.T
    return (actual - expected) / np.maximum(abs(expected), _MIN_ERROR_SCALE)


def check_divergence(context: CheckContext) -> CheckResult:
    sample_pairs = partial(_sample_divergences, context.experiment)
    replicates = ReplicateCache(sample_pairs, context.runner, context.stream.child(_STREAM))
    bands = [
        Band(f"sigma={sigma}: relative error of the divergence", _ALLOWED, _DETECTABLE)
        for sigma in _SIGMAS
    ]
    results = context.test.run(replicates, context.small_sizes, _compute_relative_errors, bands)
    result = combine_results(CHECK.id, results)
    n = context.small_sizes.screening
    actual, expected = np.median(replicates.results[n], axis=0)[0]
    if result.verdict == "fail" and np.isclose(actual * n, expected, rtol=0.1):
        return replace(result, summary=f"{result.summary}; it is the mean slope, so return the sum")
    return result


CHECK = Check("divergence", check_divergence, required_role="divergence")

"""Run a few steps of AMP with the denoiser, under each law and at each size.

Each measured effect decays like 1/n for a universal denoiser, and is constant for Example 1.1.
"""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ampverify.amp.iterates import split_chunks
from ampverify.amp.linear import iterate_linear_amp
from ampverify.audit.denoiser import SIZES, IsolatedDenoiser
from ampverify.ensembles import ThreePoint, TwoPoint, rectangular
from ampverify.functions import Custom, batched
from ampverify.functions.divergence import estimate_divergence
from ampverify.stats.moments import compute_excess_kurtosis, compute_skewness
from ampverify.stats.streams import GeneratorBatch

STEP_COUNT = 2
# Rare large entries cause the largest effects. These laws have fourth moments of 25 and 18.
LAWS = {"gaussian": "gaussian", "sparse": ThreePoint(0.04), "skewed": TwoPoint(0.05)}
GAUSSIAN, SPARSE, SKEWED = range(len(LAWS))
_NOISE_FRACTION = 0.1  # of the signal's root mean square
# In units of sigma. It is long, since real denoisers jump, round, or stop at a tolerance.
_DIVERGENCE_STEP = 0.1
_MIN_SQUARED_ERROR = 1e-100  # keeps the statistics of an exact estimate finite


@dataclass(frozen=True)
class AuditStatistics:
    """The statistics of one replicate. Each array is indexed by size, law and step."""

    concentration: np.ndarray  # the sum of u^4 over |u|^4, for the estimate's error u
    kurtosis: np.ndarray  # of the residual, which is Gaussian under state evolution
    skewness: np.ndarray
    log_error: np.ndarray


class _Inputs(NamedTuple):
    """What all laws share at one size. The first index of each array is the replicate."""

    signals: np.ndarray
    noise: np.ndarray
    probes: np.ndarray  # for each step
    seeds: np.ndarray  # for each step, of the denoiser's random state


def _sample_inputs(denoiser: IsolatedDenoiser, n: int, rng: GeneratorBatch) -> _Inputs:
    signals = np.array([denoiser.sample_signal(n, generator) for generator in rng.generators])
    noise_levels = _NOISE_FRACTION * np.sqrt(np.mean(signals**2, axis=1, keepdims=True))
    noise = noise_levels * rng.standard_normal(n)
    # A Gaussian probe averages over a jump more smoothly than a probe of signs.
    probes = rng.standard_normal(STEP_COUNT * n).reshape(-1, STEP_COUNT, n)
    return _Inputs(signals, noise, probes, rng.random_raw(STEP_COUNT).astype(np.uint32))


def _run_amp(
    denoiser: IsolatedDenoiser, inputs: _Inputs, matrix: Any, rng: GeneratorBatch
) -> np.ndarray:
    """Return an array that is indexed by replicate, step and field of `AuditStatistics`."""
    steps = iter(range(STEP_COUNT))

    @batched
    def create_map(sigmas: np.ndarray) -> Custom:
        step = next(steps)
        probes, seeds = inputs.probes[:, step], inputs.seeds[:, step]
        denoise = partial(denoiser.denoise_rows, sigmas=sigmas[:, 0], seeds=seeds)

        def compute_divergences(v: np.ndarray) -> np.ndarray:
            step_sizes = _DIVERGENCE_STEP * sigmas[:, 0]
            divergences = estimate_divergence(denoise, v, probes[None], step_sizes)
            return divergences / np.mean(probes**2, axis=1)

        return Custom(denoise, compute_divergences, batched=True)

    y = matrix.multiply_rows(inputs.signals, transposed=False) + inputs.noise
    iterates, rows = iterate_linear_amp(matrix, y, create_map, rng), []
    for _ in range(STEP_COUNT):
        estimates, residuals = next(iterates), next(iterates)
        squared_errors = (estimates - inputs.signals) ** 2 + _MIN_SQUARED_ERROR
        fractions = squared_errors / squared_errors.sum(axis=1, keepdims=True)
        moments = compute_excess_kurtosis(residuals), compute_skewness(residuals)
        log_errors = np.log(squared_errors.mean(axis=1))
        rows.append([np.vecdot(fractions, fractions), *moments, log_errors])
    return np.moveaxis(np.array(rows), -1, 0)


def sample_statistics(denoiser: IsolatedDenoiser, rng: GeneratorBatch) -> np.ndarray:
    """Return the fields of `AuditStatistics` for each replicate of `rng`."""
    field_count = len(fields(AuditStatistics))
    table = np.empty((len(rng), len(SIZES), len(LAWS), STEP_COUNT, field_count))
    for size_index, n in enumerate(SIZES):
        inputs = _sample_inputs(denoiser, n, rng)
        for law_index, law in enumerate(LAWS.values()):
            matrices = rectangular(law, n, n, rng=rng, batch=len(rng))
            for chunk in split_chunks(matrices, rng):
                chunk_inputs = _Inputs(*(array[chunk.replicates] for array in inputs))
                table[chunk.replicates, size_index, law_index] = _run_amp(
                    denoiser, chunk_inputs, chunk.matrix, chunk.rng
                )
    return np.moveaxis(table, -1, 1)

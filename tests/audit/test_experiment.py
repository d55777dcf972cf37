"""The audit's replicates run in batches, which must not change what a denoiser sees."""

import numpy as np
import pytest

from ampverify.audit.denoiser import IsolatedDenoiser, resolve_signals
from ampverify.audit.experiment import sample_statistics
from ampverify.isolation.worker_pool import WorkerPool
from ampverify.stats.streams import Stream


def denoise_with_dither(v, sigma, rng):
    assert (v.ndim, type(sigma)) == (1, float)
    dither = rng.standard_normal(v.size) + np.random.standard_normal(v.size)  # noqa: NPY002
    return np.tanh(v / sigma + 0.1 * dither)


def test_sample_statistics_random_denoiser_does_not_depend_on_batch_size():
    with WorkerPool({"denoiser": denoise_with_dither}, None, 60, 1) as pool:
        denoiser = IsolatedDenoiser(pool, resolve_signals(None)["sparse"], 1)
        together = sample_statistics(denoiser, Stream(0).create_batch(range(3)))
        alone = sample_statistics(denoiser, Stream(0).create_batch([2]))
    assert together[2] == pytest.approx(alone[0], rel=1e-9)
    assert not np.allclose(together[1], together[2])

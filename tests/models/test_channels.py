"""What every registered channel must satisfy."""

import numpy as np
import pytest

from ampverify.models.channels import CHANNELS

COUNT, VARIANCE = 40_000, 0.05


def sample_outputs(name, dtype):
    """Return a channel, the mean of A x, A x itself, and y."""
    channel, rng = CHANNELS[name](0.02, dtype, output_var=0.3, bits=2), np.random.default_rng(0)
    mean, deviation = rng.standard_normal((2, COUNT, channel.component_count)).view(dtype)
    z = 0.4 * mean + VARIANCE**0.5 * deviation
    return channel, 0.4 * mean, z, channel.transform(z + channel.sample_noise(COUNT, rng)[:, None])


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", CHANNELS)
def test_compute_score_gives_the_posterior_of_the_sampled_channel(name, dtype):
    channel, mean, z, y = sample_outputs(name, dtype)
    score, curvature = channel.compute_score(y, mean, VARIANCE)
    errors, score = (z - mean - VARIANCE * score).view(float), score.view(float)
    assert abs(np.corrcoef(errors.ravel(), score.ravel())[0, 1]) < 0.02
    assert np.mean(score**2) == pytest.approx(curvature.mean(), rel=0.05)
    assert np.mean(errors**2) == pytest.approx(VARIANCE - VARIANCE**2 * curvature.mean(), rel=0.03)


@pytest.mark.parametrize("name", CHANNELS)
def test_sample_noise_complex_has_the_stated_variance(name):
    noise = CHANNELS[name](0.02, complex).sample_noise(COUNT, np.random.default_rng(0))
    assert np.mean(np.abs(noise) ** 2) == pytest.approx(0.02, rel=0.03)


def test_transform_quantized_returns_bin_centres():
    channel, *_, y = sample_outputs("quantized", float)
    assert np.unique(y) / channel.bin_width == pytest.approx([-1.5, -0.5, 0.5, 1.5])

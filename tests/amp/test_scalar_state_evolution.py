"""A wrong argument form gets an `InputError` that names the argument."""

from functools import partial

import numpy as np
import pytest

from ampverify import InputError, amp

SIGNAL = np.linspace(-1, 1, 50)


def shrink(v, sigma):
    return v / (1 + sigma**2)


VAMP = partial(amp.vamp_state_evolution, denoise=shrink, spectrum=[1.0, 0.0], noise_var=0.1)
GAMP = partial(
    amp.gamp_state_evolution,
    denoise=shrink,
    ratio=2,
    channel=lambda z, rng: z,
    score=lambda p, y, variance: (y - p) / variance,
)
SPIKED = partial(amp.spiked_state_evolution, denoise=np.tanh, first=SIGNAL, snr=2)


@pytest.mark.parametrize("predict", [VAMP, GAMP, SPIKED])
def test_state_evolution_valid_arguments_give_finite_values(predict):
    assert np.isfinite(predict(SIGNAL, steps=2)).all()


@pytest.mark.parametrize(
    ("predict", "name", "value"),
    [
        (VAMP, "denoise", lambda v, sigma: (v, 1.0)),
        (VAMP, "spectrum", [1.0, -1.0]),
        (VAMP, "spectrum", np.eye(3)),
        (VAMP, "noise_var", -1),
        (GAMP, "denoise", lambda v, sigma: v[1:]),
        (GAMP, "denoise", lambda v, sigma: np.nan * v),
        (GAMP, "channel", "sign"),
        (GAMP, "score", lambda p, y: y - p),
        (GAMP, "ratio", 0),
        (SPIKED, "denoise", lambda v: None),
        (SPIKED, "first", np.ones(3)),
        (SPIKED, "snr", "high"),
        (SPIKED, "ratio", -1),
    ],
)
def test_state_evolution_wrong_argument_is_named(predict, name, value):
    with pytest.raises(InputError, match=name):
        predict(SIGNAL, steps=2, **{name: value})


def test_vamp_state_evolution_without_noise_is_the_limit_of_small_noise():
    signal = np.random.default_rng(0).standard_normal(1000)
    noiseless, noisy = (VAMP(signal, steps=3, noise_var=value) for value in (0, 1e-12))
    assert noiseless == pytest.approx(noisy)

"""Phase transitions, against published values and closed forms."""

import math

import numpy as np
import pytest
import scipy.stats
from matplotlib.figure import Figure

from ampverify import compute_state_evolution, find_phase_transition
from ampverify.amp import Mixture


def soft_threshold(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - 0.8769 * sigma, 0)


def list_sparse_signals(density):
    rng = np.random.default_rng(0)
    array = np.zeros(100_000)
    array[: round(density * array.size)] = rng.standard_normal(round(density * array.size))
    return [
        pytest.param(Mixture((1 - density, density), (0, 0), (0, 1)), id="mixture"),
        pytest.param(lambda n, rng: rng.normal(size=n) * (rng.random(n) < density), id="sampler"),
        pytest.param(1e6 * array, id="array"),
    ]


@pytest.mark.parametrize("signal", [*list_sparse_signals(0.19284), scipy.stats.bernoulli(0.19284)])
def test_find_phase_transition_soft_threshold_gives_donoho_tanner_point(signal):
    transition = find_phase_transition(soft_threshold, signal)
    assert float(transition) == pytest.approx(0.5, abs=0.002)
    assert (transition.error < 0.002, transition.critical_sigma) == (True, 0)


@pytest.mark.parametrize("signal", list_sparse_signals(0.4))
def test_find_phase_transition_bayes_gives_published_threshold(signal):
    transition = find_phase_transition("bayes", signal)
    assert float(transition) == pytest.approx(0.589, abs=0.002)
    assert (transition.error < 0.002, transition.critical_sigma > 0) == (True, True)


def test_find_phase_transition_positive_signal_matches_closed_form():
    """The denoiser's error vanishes only if no negative value is added to the prior."""
    transition = find_phase_transition(
        lambda v, sigma: np.maximum(v - sigma, 0).astype(np.float32),
        lambda n, rng: rng.exponential(size=n) * (np.arange(n) % 4 == 0),
    )
    zero_risk = 2 * scipy.stats.norm.sf(1) - scipy.stats.norm.pdf(1)
    assert float(transition) == pytest.approx(0.25 * 2 + 0.75 * zero_risk, abs=0.002)


def test_find_phase_transition_projection_gives_fraction_of_dimensions():
    def average_blocks(v, sigma):
        return np.repeat(v.reshape(-1, 4).mean(axis=1), 4)

    transition = find_phase_transition(
        average_blocks, lambda n, rng: np.repeat(rng.standard_normal(n // 4), 4)
    )
    assert abs(float(transition) - 0.25) < 4 * transition.error < 0.03


@pytest.mark.parametrize(
    "denoise",
    [lambda v, sigma: v * (np.abs(v) > 2 * sigma), lambda v, sigma: v * (1 + np.tanh(sigma))],
    ids=["hard threshold", "risk rises with sigma"],
)
def test_find_phase_transition_separates_recovery_from_failure(denoise):
    ratio = float(find_phase_transition(denoise, "sparse"))
    below, above = (
        compute_state_evolution(
            denoise, "sparse", ratio=factor * ratio, noise_var=0, iterations=200
        ).mse[-1]
        for factor in (0.98, 1.02)
    )
    assert above < 1e-8 < 1e-3 < below


def test_find_phase_transition_biased_denoiser_is_infinite():
    transition = find_phase_transition(lambda v, sigma: 0.999 * v, "sparse")
    assert (float(transition), "does not vanish" in repr(transition)) == (math.inf, True)
    assert transition.plot(Figure().subplots()).get_yscale() == "log"

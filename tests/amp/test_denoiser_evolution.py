"""State evolution for any denoiser, against closed forms and the covariance recursion."""

import numpy as np
import pytest
import scipy.stats
from matplotlib.figure import Figure

from ampverify import InputError, compute_state_evolution, functions
from ampverify.amp import Mixture, linear_state_evolution

SETTINGS = {"ratio": 0.5, "noise_var": 0.0025, "iterations": 6}
# The closed-form risk of soft thresholding at 1.4 sigma, integrated over Mixture().
EXPECTED_MSE = [0.04132927, 0.02109141, 0.01221881, 0.007800167, 0.005429157, 0.004097035]


def soft_threshold(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - 1.4 * sigma, 0)


def sample_sparse(n, rng):
    return rng.standard_normal(n) * (rng.random(n) < 0.1)


QUANTILES = np.append(scipy.stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000), np.zeros(180_000))


@pytest.mark.parametrize(
    ("signal", "tolerance"),
    [(Mixture(), 1e-3), ("sparse", 1e-3), (QUANTILES, 1e-3), (sample_sparse, 0.02)],
    ids=["mixture", "name", "array", "sampler"],
)
def test_compute_state_evolution_each_signal_form_matches_closed_form(signal, tolerance):
    result = compute_state_evolution(soft_threshold, signal, **SETTINGS)
    assert result.mse == pytest.approx(EXPECTED_MSE, rel=tolerance)
    assert np.all(result.mse_error < tolerance * result.mse)


def test_compute_state_evolution_mixture_matches_covariance_recursion():
    prior = Mixture((0.7, 0.2, 0.1), (0, 1, -2), (0, 0.3, 0))
    expected = linear_state_evolution(
        prior, lambda sigma: functions.SoftThreshold(1.4 * sigma), 4, ratio=0.8, noise_var=0.01
    )
    result = compute_state_evolution(soft_threshold, prior, ratio=0.8, noise_var=0.01, iterations=4)
    assert result.mse == pytest.approx(expected.mse, rel=1e-3)
    assert result.sigma**2 == pytest.approx(expected.covariance.diagonal(), rel=1e-3)


@pytest.mark.parametrize("law", [scipy.stats.norm(0, 2), scipy.stats.Normal(mu=0, sigma=2)])
def test_compute_state_evolution_bayes_gaussian_prior_is_linear_filter(law):
    expected = [4.0]
    for _ in range(6):
        variance = 0.0025 + expected[-1] / 0.5
        expected.append(4 * variance / (4 + variance))
    result = compute_state_evolution("bayes", law, **SETTINGS)
    assert result.mse == pytest.approx(expected[1:], rel=1e-3)


def test_compute_state_evolution_non_separable_denoiser_is_within_its_error():
    def denoise(v, sigma):
        """James-Stein shrinkage, which tends to the linear filter."""
        v *= 1 - sigma**2 / np.mean(v**2)
        return v

    expected = compute_state_evolution("bayes", scipy.stats.norm(), **SETTINGS).mse
    result = compute_state_evolution(denoise, scipy.stats.norm(), **SETTINGS)
    assert "Monte Carlo" in repr(result)
    assert np.all(np.abs(result.mse - expected) < 4 * result.mse_error)
    assert np.all(result.mse_error < 0.03 * expected)


@pytest.mark.parametrize(
    "denoise",
    [
        lambda v, sigma: v * (np.abs(v) > sigma * np.sqrt(2 * np.log(v.size))),
        lambda v, sigma: v * (np.abs(v) > np.quantile(np.abs(v), 0.9)),
        lambda v, sigma: v * np.linspace(0, 1, 4096),
        lambda v, sigma: (v + np.roll(v, 1)) / 2,
        lambda v, sigma, rng: v * (rng.random(v.shape) < 0.5),
        lambda v, sigma: np.triu(v, k=v.shape[1] // 2),
    ],
    ids=["length", "quantile", "index", "neighbor", "random", "matrix"],
)
def test_compute_state_evolution_hidden_dependence_uses_monte_carlo(denoise):
    result = compute_state_evolution(denoise, sample_sparse, **SETTINGS | {"iterations": 1})
    assert "Monte Carlo" in repr(result)


def test_fixed_points_hard_phase_has_two_stable_and_one_unstable():
    prior = Mixture((0.6, 0.4), (0, 0), (0, 1))
    result = compute_state_evolution("bayes", prior, ratio=0.55, noise_var=0, iterations=100)
    assert [point.is_stable for point in result.fixed_points] == [True, False, True]
    recovered, _, stalled = result.fixed_points
    assert (recovered.mse, recovered.slope) == pytest.approx((0, 0.4 / 0.55), abs=1e-3)
    assert stalled.mse == pytest.approx(result.mse[-1], rel=1e-3)
    assert len(result.plot(Figure().subplots()).lines) == 3


@pytest.mark.parametrize(("gain", "limit"), [(0.0, 0.1), (10.0, np.inf)])
def test_compute_state_evolution_many_steps_reach_limit_without_warning(gain, limit, recwarn):
    result = compute_state_evolution(
        lambda v, sigma: gain * v, "sparse", ratio=0.5, noise_var=0, iterations=200
    )
    assert (result.mse[-1], len(recwarn)) == (pytest.approx(limit, rel=1e-3), 0)


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"denoise": np.ones(3)}, "denoise=array"),
        ({"denoise": "Bayes"}, "denoise='Bayes' must be"),
        ({"denoise": functions.SoftThreshold}, "denoise=SoftThreshold cannot be called"),
        ({"denoise": lambda v: v}, "cannot be called as denoise"),
        ({"denoise": lambda v, sigma: (v, 1.0)}, "returned a tuple"),
        ({"denoise": lambda v, sigma: None}, "returned None"),
        ({"denoise": lambda v, sigma: v[1:]}, "returned shape"),
        ({"denoise": lambda v, sigma: v + np.nan}, "not finite"),
        ({"signal": 0.1}, "signal=0.1 must be"),
        ({"signal": np.zeros(100)}, "mean square 0"),
        ({"signal": [1j, 2]}, "dtype=complex128"),
        ({"signal": scipy.stats.t}, "without its parameters"),
        ({"signal": lambda n: np.ones(n)}, "cannot be called as sampler"),
        ({"signal": lambda n, rng: np.ones(3)}, "for n=4096"),
        ({"ratio": "0.5"}, "ratio='0.5'"),
        ({"noise_var": -1}, "noise_var=-1"),
        ({"iterations": 10**6}, "iterations=1000000"),
    ],
)
def test_compute_state_evolution_wrong_argument_raises_one_line(arguments, pattern):
    defaults = {"denoise": soft_threshold, "signal": "sparse", **SETTINGS}
    with pytest.raises(InputError, match=pattern) as error:
        compute_state_evolution(**defaults | arguments)
    assert "\n" not in str(error.value)

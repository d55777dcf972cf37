"""The check `class` on denoisers whose continuity is known."""

import numpy as np
import pytest
from scipy import fft, special

from ampverify.audit.classification import check_class
from ampverify.audit.denoiser import IsolatedDenoiser, resolve_signals
from ampverify.audit.lipschitz import search_segment
from ampverify.isolation.worker_pool import MalformedResultError
from zoo import black_boxes


class InProcessPool:
    """Calls the denoiser directly, which saves starting a process for each case."""

    def __init__(self, denoise):
        self.denoise = denoise

    def call_for_rows(self, role, arguments, values, rows, keywords):
        with np.errstate(all="ignore"):
            results = map(self.denoise, rows["v"].copy(), rows["sigma"].tolist(), strict=True)
            return [np.asarray(result, float) for result in results]


def classify(denoise, signal="non-zero mean", ndim=1, seed=0):
    denoiser = IsolatedDenoiser(InProcessPool(denoise), resolve_signals(None)[signal], ndim)
    return check_class(denoiser, np.random.default_rng(seed))


def keep_top_k(v, sigma):
    return v * (np.abs(v) >= np.sort(np.abs(v))[-v.size // 10])


def threshold_blocks(v, sigma):
    blocks = v.reshape(-1, 8)
    return (blocks * (np.linalg.norm(blocks, axis=1, keepdims=True) > 4 * sigma)).ravel()


def threshold_singular_values(v, sigma):
    left, values, right = np.linalg.svd(v.reshape(round(v.size**0.5), -1))
    return ((left * black_boxes.threshold_hard(values, sigma * len(values) ** 0.5)) @ right).ravel()


def shrink_in_float32(v, sigma):
    return fft.idct(
        black_boxes.threshold_soft(fft.dct(v.astype("f4"), norm="ortho"), sigma), norm="ortho"
    )


def compute_overflowing_posterior_mean(v, sigma):
    likelihood_ratio = np.exp((v / (10 * sigma)) ** 2)
    return v * likelihood_ratio / (9 + likelihood_ratio)


NOT_LIPSCHITZ = {
    "hard threshold": (black_boxes.threshold_hard, "discontinuous"),
    "high threshold": (lambda v, sigma: v * (np.abs(v) > 20 * sigma), "discontinuous"),
    "low threshold": (lambda v, sigma: v * (np.abs(v) > 0.05 * sigma), "discontinuous"),
    "sign": (lambda v, sigma: np.sign(v), "discontinuous"),
    "quantiser": (lambda v, sigma: np.round(16 * v) / 16, "discontinuous"),
    "rounding": (
        lambda v, sigma: np.round(black_boxes.threshold_soft(v, sigma), 3),
        "discontinuous",
    ),
    "top k": (keep_top_k, "discontinuous"),
    "block threshold": (threshold_blocks, "discontinuous"),
    "singular values": (threshold_singular_values, "discontinuous"),
    "cosine basis": (
        lambda v, sigma: fft.idct(
            black_boxes.threshold_hard(fft.dct(v, norm="ortho"), sigma), norm="ortho"
        ),
        "discontinuous",
    ),
    "square root": (lambda v, sigma: np.sign(v) * np.abs(v) ** 0.5, "as the step shrinks"),
    "shifted cusp": (lambda v, sigma: v + np.abs(v - 0.7) ** 0.6, "as the step shrinks"),
    "one-sided cusp": (lambda v, sigma: np.maximum(v * v - sigma**2, 0) ** 0.5, "step shrinks"),
    "square": (lambda v, sigma: v**2, "with the input"),
    "small cubic": (lambda v, sigma: v + 1e-4 * v**3, "with the input"),
    "exponential": (lambda v, sigma: np.exp(v / 2), "with the input"),
    "oscillation": (lambda v, sigma: v * np.sin(v), "with the input"),
}
LIPSCHITZ = {
    "soft threshold": (black_boxes.threshold_soft, 1),
    "steep tanh": (lambda v, sigma: np.tanh(1e4 * v), 1e4),
    "steep ramp": (lambda v, sigma: np.clip(1e6 * (v - 1), 0, 1), 1e6),
    "firm threshold": (lambda v, sigma: v * np.clip(500 * (np.abs(v) / sigma - 2), 0, 1), 1003),
    "steep sigmoid": (lambda v, sigma: -special.expit(200 * (v - 1)), 50),
    "gain": (lambda v, sigma: 100 * v, 100),
    "clipped square": (lambda v, sigma: np.clip(v, -5, 5) ** 2, 10),
    "float32": (shrink_in_float32, 1.01),
    "overflow": (compute_overflowing_posterior_mean, 3),
}


@pytest.mark.parametrize("signal", ["non-zero mean", "sparse"])
@pytest.mark.parametrize("name", NOT_LIPSCHITZ)
def test_check_class_not_lipschitz_cites_no_statement(name, signal):
    denoise, cause = NOT_LIPSCHITZ[name]
    result = classify(denoise, signal)
    expected_verdict = "inconclusive" if cause == "with the input" else "pass"
    assert (result.verdict, result.estimate) == (expected_verdict, None), result.summary
    assert cause in result.summary
    assert not any(word in result.summary for word in ("Lipschitz", "Example", "Proposition"))


@pytest.mark.parametrize("signal", ["non-zero mean", "sparse"])
@pytest.mark.parametrize("name", LIPSCHITZ)
def test_check_class_lipschitz_passes_with_lower_bound(name, signal):
    denoise, constant = LIPSCHITZ[name]
    result = classify(denoise, signal)
    assert (result.verdict, "Lipschitz estimate" in result.summary) == ("pass", True), result
    assert constant / 20 < result.estimate < constant * 1.001


@pytest.mark.parametrize("start", np.linspace(1e-4, 6e-4, 11))
def test_search_segment_tail_of_steep_function_is_no_cusp(start):
    result = search_segment(lambda v: np.tanh(1e4 * v), np.array([start]), np.array([1.0]), 1.0)
    assert result.violation is None


def test_check_class_unseeded_randomness_is_not_called_a_jump():
    rng = np.random.default_rng(0)
    result = classify(lambda v, sigma: v + sigma * rng.standard_normal(v.shape))
    assert "two calls with one input and one seed differ" in result.summary


def test_check_class_nan_near_the_signal_raises():
    with pytest.raises(MalformedResultError, match="not finite"):
        classify(lambda v, sigma: np.sqrt(v))

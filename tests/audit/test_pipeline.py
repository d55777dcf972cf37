"""Whole audits of denoisers whose answer is known, and of ones that return invalid output."""

import json

import numpy as np
import pytest

from ampverify import InputError, TargetError, audit_denoiser
from tests.command import run_ampverify
from zoo import black_boxes


@pytest.mark.parametrize(
    ("denoise", "signal", "expected_class"),
    [
        (black_boxes.threshold_soft, lambda n, rng: rng.laplace(size=n), "separable"),
        (black_boxes.apply_median_filter, "image", "local"),
        (black_boxes.threshold_singular_values, "low-rank", "spectral"),
        (black_boxes.threshold_dct, "image", "separable in another basis"),
    ],
)
def test_audit_denoiser_covered_class_passes_and_is_named(denoise, signal, expected_class):
    result = audit_denoiser(denoise, signal=signal, jobs=1)
    assert result.verdict == "pass", result
    assert expected_class in result.results[0].summary
    assert result.results[0].estimate == pytest.approx(1, abs=0.1)


def test_audit_denoiser_hard_threshold_on_array_passes_on_measurements():
    result = audit_denoiser(black_boxes.threshold_hard, signal=np.arange(4000) % 10 == 0, jobs=1)
    assert (result.verdict, "discontinuous" in result.results[0].summary) == ("pass", True), result
    assert result.results[1].id == "concentration (array)"


def test_audit_command_non_universal_denoiser_exits_1(tmp_path):
    np.save(tmp_path / "my ones.npy", np.ones((300, 1), int))
    options = ["--signal", "my ones.npy", "--json", "r.json", "--jobs", 1]
    target = f"{black_boxes.__file__}:omit_inverse_transform"
    run = run_ampverify("audit", target, *options, cwd=tmp_path)
    assert run.returncode == 1, run.stdout + run.stderr
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    assert [result["verdict"] for result in results] == ["pass", "fail", "fail"]
    assert "as in Example 1.1" in results[1]["summary"]


@pytest.mark.parametrize(
    ("denoise", "cause"),
    [(lambda v, sigma: v[1:], "shape"), (lambda v, sigma: v * np.nan, "not finite")],
)
def test_audit_denoiser_malformed_output_fails(denoise, cause):
    result = audit_denoiser(denoise, jobs=1)
    assert (result.verdict, cause in result.results[0].summary) == ("fail", True)


def test_audit_denoiser_sampler_returns_none_raises():
    with pytest.raises(TargetError, match="signal"):
        audit_denoiser(black_boxes.threshold_soft, signal=lambda n, rng: None, jobs=1)


@pytest.mark.parametrize("content", [np.ones((4, 4, 4)), np.zeros(99), np.full(99, 1j), None])
def test_audit_denoiser_invalid_signal_file_is_named(tmp_path, content):
    np.save(path := tmp_path / "bad.npy", content)
    with pytest.raises(InputError, match=r"bad\.npy"):
        audit_denoiser(black_boxes.threshold_soft, signal=str(path), jobs=1)

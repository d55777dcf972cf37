"""`ampverify report --denoiser`, and studies of a denoiser alone."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from ampverify.cli.report import report
from ampverify.errors import InputError
from ampverify.stats.runner import Runner
from ampverify.studies import Study, denoiser_report, run_studies
from examples.slope import denoise as slope
from zoo.black_boxes import threshold_singular_values


def test_report_denoiser_writes_every_section_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setitem(denoiser_report._DEFAULTS, "sizes", (16, 64, 256))
    monkeypatch.setitem(denoiser_report._DEFAULTS, "transition_sizes", (64,))
    monkeypatch.setitem(denoiser_report._DEFAULTS, "laws", ("rademacher",))
    argv = [
        "--denoiser",
        "zoo.black_boxes:threshold_soft",
        "--signal",
        "sparse",
        "--sparsity",
        "0.2",
    ]
    argv += ["--rounds", "3", "--jobs", "1", "--out", str(tmp_path)]
    runs, documents = [], []
    for _ in range(2):
        runs.append(CliRunner().invoke(report, argv, catch_exceptions=False))
        documents.append(json.loads((tmp_path / "results.json").read_text()))
    assert documents[0] == documents[1]
    assert ["round 1 of 3" in run.stderr for run in runs] == [True, False]
    audit, rates, transition = documents[0]["sections"]
    assert "appears separable (Example 2.8)" in audit["text"]
    assert rates["figures"][0]["title"] == "Error against step, n=256"
    simulated, boundary = transition["figures"][0]["lines"]
    is_above = simulated["y"] > np.interp(simulated["x"], boundary["x"], boundary["y"])
    success_rates = np.array(simulated["values"])
    assert success_rates[is_above].mean() > success_rates[~is_above].mean() + 0.3


def test_report_setting_without_denoiser_raises(tmp_path):
    with pytest.raises(InputError, match=r"ratio=0\.3 needs --denoiser"):
        CliRunner().invoke(report, ["--ratio", "0.3", "--out", tmp_path], catch_exceptions=False)


@pytest.mark.parametrize(
    "options",
    [
        {"denoiser": slope},
        {"denoiser": "bayes", "noise_var": 0.05},
        {
            "denoiser": threshold_singular_values,
            "signal": "low-rank",
            "ratio": 0.8,
            "noise_var": 0.05,
        },
    ],
    ids=["slope", "bayes", "spectral"],
)
def test_run_studies_denoiser_mean_error_follows_state_evolution(options):
    study = Study(laws=["rademacher"], sizes=[64, 256, 576], rounds=1, **options)
    document = run_studies([study], runner=Runner(1))
    simulated, predicted = document.sections[0].figures[0].lines
    assert simulated.y[:4] == pytest.approx(predicted.y[:4], rel=0.12)
    assert np.all(np.less(simulated.low, predicted.y) & np.greater(simulated.high, predicted.y))
    assert "fail" not in {result.verdict for result in document.results}

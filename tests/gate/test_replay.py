"""Replay files of every format open whole, and damaged ones raise a one-line error."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from ampverify import InputError
from ampverify.gate.pipeline import GateResult, run_gate
from ampverify.gate.replay import read_replay_settings, save_replay
from ampverify.gate.settings import load_settings
from ampverify.models.problem import Trajectory
from ampverify.stats.results import CheckResult
from examples.soft_threshold import faulty

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("version", [1, 2])
def test_read_replay_settings_stored_file_repeats_the_failure(version):
    path = STORED / f"replay-format-{version}.npz"
    result = run_gate(faulty, load_settings({"jobs": 1}, read_replay_settings(path)))
    assert result.verdict == "fail"
    problem = result.trajectory.problem
    with np.load(path) as stored:
        assert (stored["format"], stored["noise_var"]) == (version, problem.values["noise_var"])
        assert stored["solver_seed"] == problem.seed
        np.testing.assert_allclose(problem.matrix.toarray(), stored["A"])
        np.testing.assert_allclose(problem.signal, stored["signal"])
        np.testing.assert_allclose(problem.y, stored["y"], atol=1e-5)
        np.testing.assert_allclose(result.trajectory.estimates[1:], stored["estimates"], atol=1e-5)


def test_read_replay_settings_damaged_file_raises_one_line(tmp_path):
    content, path = (STORED / "replay-format-2.npz").read_bytes(), tmp_path / "damaged.npz"
    for offset in range(200, len(content) - 1000, 500):
        for damaged in (content[:offset], content[:offset] + bytes(200) + content[offset + 200 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"\Areplay=.* is not a replay file.*\Z"):
                read_replay_settings(path)


@pytest.mark.parametrize("settings", [[], 3, {"model": "code.py:Model"}, {"model": []}])
def test_read_replay_settings_invalid_settings_raises(tmp_path, settings):
    np.savez(tmp_path / "r.npz", format=2, settings=json.dumps(settings))
    with pytest.raises(InputError, match="replay="):
        read_replay_settings(tmp_path / "r.npz")


def test_load_settings_replayed_code_is_ignored():
    settings = load_settings({}, {"signal": "code.py:f", "command": "program", "python": "x"})
    assert (settings.functions, settings.command, settings.python) == ({}, None, None)


def test_save_replay_different_settings_use_different_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variants = [{}, {"n": np.int32(400)}, {"ratio": 0.7}, {"signal": "image"}, {"model": "spiked"}]
    for options in variants:
        settings = load_settings(options)
        problem = settings.model.sample_problem(256, np.random.default_rng(0))
        failure = CheckResult("onsager", "fail", "")
        outcome = GateResult("fail", (failure,), settings, Trajectory(problem, np.zeros((2, 256))))
        [result] = save_replay(outcome, "solver.py:solve")
        replayed = read_replay_settings(Path(shlex.split(result.replay)[-1]))
        assert load_settings({"signal": options.get("signal")}, replayed) == settings
    assert len(list(tmp_path.glob(".ampverify/*.npz"))) == len(variants)

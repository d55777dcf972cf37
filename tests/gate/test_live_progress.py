"""Progress counts finished runs, and reaches a log every ten seconds."""

from itertools import count
from types import SimpleNamespace

import pytest

from ampverify.gate import live_progress
from ampverify.gate.live_progress import ProgressRunner
from ampverify.report import terminal
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream


def draw(rng):
    return rng.random()


def test_progress_runner_counts_runs_and_extrapolates_time(monkeypatch):
    monkeypatch.setattr(live_progress, "time", SimpleNamespace(monotonic=count(step=20).__next__))
    lines = []
    runner = ProgressRunner(1, lines.append)
    runner.start_check("onsager")
    runner.map(draw, Stream(0), range(2))
    runner.map(draw, Stream(0), range(2, 7))
    assert lines[:4] == [
        "onsager",
        "onsager: 1 of 2 runs, 0:00:20 left",
        "onsager: 2 of 2 runs, 0:00:00 left",
        "onsager: 3 of 7 runs, 0:01:20 left",
    ]


@pytest.mark.parametrize("jobs", [1, 3])
def test_progress_runner_keeps_results(jobs):
    actual = ProgressRunner(jobs, str).map(draw, Stream(0), range(5))
    assert actual == Runner(1).map(draw, Stream(0), range(5))


def test_show_progress_outside_terminal_logs_every_ten_seconds(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=count(step=4).__next__))
    with terminal.show_progress("judging") as update:
        for index in range(1, 8):
            update(f"run {index}")
    assert capsys.readouterr().err.splitlines() == ["judging", "  run 3", "  run 6"]

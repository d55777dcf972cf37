"""Under pytest, a failure can be replayed, and xdist workers share one gate run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.command import run_ampverify

EXAMPLE = (Path(__file__).parents[1] / "examples/soft_threshold.py").read_text()
TESTS = """
import ampverify
from ampverify import pytest_plugin

def run_and_log(*arguments, run_gate=pytest_plugin.run_gate, **keywords):
    with open("gate_runs.log", "a") as file:
        file.write("run\\n")
    return run_gate(*arguments, **keywords)

pytest_plugin.run_gate = run_and_log

@ampverify.parametrize_with_checks(
    [faulty, lambda A, y, iterations: faulty(A, y, iterations)], n=300, iterations=4, jobs=1
)
def test_amp(solver, check):
    check(solver)
"""


def test_parametrize_with_checks_under_xdist_runs_once_and_leaves_replay_files(tmp_path):
    (tmp_path / "test_mine.py").write_text(EXAMPLE + TESTS)
    (temporary_directory := tmp_path / "temporary").mkdir()
    report = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n", "2"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        capture_output=True,
        text=True,
    ).stdout
    assert (tmp_path / "gate_runs.log").read_text() == "run\n" * 2, report
    assert len(list(tmp_path.glob(".ampverify/*.npz"))) == 2
    assert not list(temporary_directory.glob("ampverify-*"))
    assert "replay: pytest 'test_mine.py::test_amp[<lambda>-onsager]'" in report
    command = re.search(r"replay: ampverify (gate test_mine.py:faulty .*)", report)[1]
    summary = re.search(r"AssertionError: (step 2: [^;]*)", report)[1]
    replayed = run_ampverify(*shlex.split(command), cwd=tmp_path)
    assert (replayed.returncode, summary in replayed.stdout) == (1, True)

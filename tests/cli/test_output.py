"""Result files and exit codes after a closed pipe, a crash or a kill."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.command import run_ampverify

ROOT = Path(__file__).parents[2]
OUTPUTS = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]
SMALL = ["--n", "400", "--iterations", "3", "--jobs", "1"]


def test_gate_closed_pipe_keeps_exit_code_and_files(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    target = f"{ROOT}/examples/soft_threshold.py:solve"
    argv = [sys.executable, "-m", "ampverify", "gate", target, *SMALL, *OUTPUTS]
    run = subprocess.run(argv, stdout=writer, stderr=writer, cwd=tmp_path)
    os.close(writer)
    assert run.returncode == 0
    assert json.loads((tmp_path / "r.json").read_text())["verdict"] == "pass"
    assert {path.name for path in tmp_path.iterdir()} == {"r.json", "r.xml", "r.html"}


@pytest.mark.parametrize(
    ("statement", "exit_code", "expected"),
    [
        ("1 / 0", 2, "ZeroDivisionError"),
        ("psutil.Process().parent().parent().kill()", -9, "did not finish"),
    ],
)
def test_gate_without_verdict_replaces_earlier_results(tmp_path, statement, exit_code, expected):
    (tmp_path / "solver.py").write_text(f"import psutil\ndef solve(A, y, t):\n    {statement}")
    for name in OUTPUTS[1::2]:
        (tmp_path / name).write_text("pass")
    run = run_ampverify("gate", "solver.py:solve", *SMALL, *OUTPUTS, cwd=tmp_path)
    assert run.returncode == exit_code, run.stderr
    stored = json.loads((tmp_path / "r.json").read_text())
    assert (stored["verdict"], expected in stored["error"]) == ("inconclusive", True)
    assert expected in ElementTree.parse(tmp_path / "r.xml").find(".//error").get("message")
    assert expected in (tmp_path / "r.html").read_text()


def test_report_json_inside_output_directory_allows_next_run(tmp_path):
    options = ["--out", "out", "--json", "out/results.json"]
    (tmp_path / "broken.json").write_text("{")
    assert (
        run_ampverify("report", "--rebuild", "broken.json", *options, cwd=tmp_path).returncode == 2
    )
    for source in (ROOT / "tests/stored/report-schema-1.json", "out/results.json"):
        run = run_ampverify("report", "--rebuild", source, *options, cwd=tmp_path)
        assert run.returncode == 0, run.stderr
    assert json.loads((tmp_path / "out/results.json").read_text())["sections"]


def test_report_error_keeps_output_file_that_is_also_input(tmp_path):
    path = shutil.copy(ROOT / "tests/stored/gate-schema-1.json", tmp_path / "r.json")
    expected = path.read_bytes()
    run = run_ampverify("report", "--benchmarks", path, "--json", path, "--out", tmp_path / "out")
    assert (run.returncode, path.read_bytes()) == (2, expected)

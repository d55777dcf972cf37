"""The action's script, without an installation. `nox -s action` runs the whole action."""

import sys

import pytest

from action import run_gate
from ampverify.cli.output import EXIT_CODES

DEFAULT_VARIABLES = {
    "INPUT_TARGET": "",
    "INPUT_PYTHON": sys.executable,
    "INPUT_COMMAND": "",
    "INPUT_ARGUMENTS": "",
    "INPUT_OUTPUT_DIRECTORY": "results",
}


@pytest.fixture
def job_directory(tmp_path, monkeypatch):
    """Set a job's variables, and use this interpreter instead of a new installation."""
    for name, value in DEFAULT_VARIABLES.items():
        monkeypatch.setenv(name, value)
    for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "RUNNER_TEMP"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setattr(run_gate, "install_ampverify", lambda _: sys.executable)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_build_gate_arguments_shell_syntax_is_passed_literally():
    inputs = {"INPUT_TARGET": "my dir/$x.py:solve", "INPUT_ARGUMENTS": "--signal 'a b.npy'\n$HOME"}
    arguments = run_gate.build_gate_arguments(DEFAULT_VARIABLES | inputs)
    assert arguments[:3] == ["my dir/$x.py:solve", "--python", sys.executable]
    assert arguments[-3:] == ["--signal", "a b.npy", "$HOME"]


def test_build_gate_arguments_command_omits_python():
    arguments = run_gate.build_gate_arguments(DEFAULT_VARIABLES | {"INPUT_COMMAND": "./amp 1\n"})
    assert arguments[:2] == ["--command", "./amp 1"]
    assert "--python" not in arguments


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("INPUT_PYTHON", "missing/python", "python='missing/python' cannot be run"),
        ("INPUT_ARGUMENTS", "--signal 'a", 'arguments="--signal \'a" cannot be read'),
        ("INPUT_ARGUMENTS", "--iterations 1", "iterations=1"),
    ],
)
def test_main_invalid_input_publishes_error(job_directory, monkeypatch, name, value, message):
    monkeypatch.setenv("INPUT_TARGET", "solver.py:solve")
    monkeypatch.setenv(name, value)
    assert run_gate.main() == 2
    assert (job_directory / "GITHUB_OUTPUT").read_text() == "verdict=error\n"
    assert message in (job_directory / "GITHUB_STEP_SUMMARY").read_text()


def test_verdicts_match_exit_codes_of_command():
    assert {verdict: code for code, verdict in run_gate.VERDICTS.items()} == EXIT_CODES

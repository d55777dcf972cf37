"""Solvers as programs: a working one in each file format, and ones that fail."""

import shlex
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ampverify import InputError
from ampverify.isolation.external_program import read_estimates, split_command
from tests.command import run_ampverify

PROGRAM = (
    (Path(__file__).parents[2] / "examples/soft_threshold.py").read_text()
    + """
import os, sys, time
mode = sys.argv[1]
open(f"{os.getpid()}.pid", "w").close()
for line in sys.stdin:
    directory = line.rstrip("\\n")
    if mode == "mat":
        from scipy.io import loadmat, savemat
        problem = loadmat(directory + "/problem.mat", squeeze_me=True)
    else:
        problem = {name: np.load(f"{directory}/{name}.npy") for name in ("A", "y", "iterations")}
    chosen = faulty if mode == "faulty" else solve
    x = np.array(chosen(problem["A"], problem["y"], int(problem["iterations"])))
    print("working", flush=True)
    if mode == "hangs":
        time.sleep(600)
    if mode == "exits":
        sys.exit("out of licences")
    x = np.vstack([0 * x[0], x]) if mode == "start" else x
    x = {"transposed": x.T, "short": x[:, 1:], "text": x.astype(str)}.get(mode, x)
    if mode == "mat":
        savemat(directory + "/estimates.mat", {"estimates": x})
    elif mode != "silent":
        np.save(directory + "/estimates.npy", x)
    if mode == "cut":
        os.truncate(directory + "/estimates.npy", 1000)
    print("done", flush=True)
"""
)


def run_gate(directory, mode, *options):
    program = directory / 'it\'s a $(solver); "here".py'
    program.write_text(PROGRAM)
    command = shlex.join([sys.executable, str(program), mode])
    small = ["--n", 400, "--iterations", 3, "--jobs", 1]
    return run_ampverify("gate", "--command", command, *small, *options, cwd=directory)


@pytest.mark.parametrize(("mode", "exchange"), [("start", "npy"), ("mat", "mat")])
def test_gate_correct_program_passes_in_one_process(tmp_path, mode, exchange):
    run = run_gate(tmp_path, mode, "--exchange", exchange)
    assert run.returncode == 0, run.stdout + run.stderr
    assert len(list(tmp_path.glob("*.pid"))) == 1


def test_gate_faulty_program_fails_and_replays(tmp_path):
    run = run_gate(tmp_path, "faulty")
    assert (run.returncode, "initialised to zero" in run.stdout) == (1, True)
    replay = shlex.split(run.stdout.split("replay: ampverify")[1].splitlines()[0])
    assert run_ampverify(*replay, cwd=tmp_path).stdout == run.stdout


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("hangs", "timeout=3"),
        ("exits", "out of licences"),
        ("transposed", "it is transposed"),
        ("short", "shape (3, 399), not (3, 400)"),
        ("cut", "a whole array"),
        ("text", "not numbers"),
        ("silent", "without writing estimates.npy"),
    ],
)
def test_gate_broken_program_exits_with_2_and_leaves_no_process(tmp_path, mode, expected):
    run = run_gate(tmp_path, mode, "--timeout", 3 if mode == "hangs" else 60)
    assert (run.returncode, expected in run.stderr) == (2, True), run.stderr
    pid = int(next(tmp_path.glob("*.pid")).stem)
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("command", "expected"),
    [("no-such-program x", "'no-such-program'"), ("'a", "closing quotation")],
)
def test_gate_invalid_command_exits_with_2(command, expected):
    run = run_ampverify("gate", "--command", command, "--jobs", 1)
    assert (run.returncode, expected in run.stderr) == (2, True), run.stderr


@pytest.mark.parametrize("row_count", [1, 2, 3, 4])
def test_read_estimates_early_stop_or_initial_row_is_accepted(tmp_path, row_count):
    np.save(tmp_path / "estimates.npy", expected := np.ones((row_count, 10)))
    np.testing.assert_array_equal(read_estimates(tmp_path / "estimates.npy", 3, 10), expected)


@pytest.mark.parametrize("platform", ["linux", "win32"])
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"C:\tools\solver.exe ..\data", [r"C:\tools\solver.exe", r"..\data"]),
        (r'"C:\Program Files\octave.exe" a#b', [r"C:\Program Files\octave.exe", "a#b"]),
        (["solver", np.int64(3)], ["solver", "3"]),
    ],
)
def test_split_command_windows_path_keeps_backslashes(monkeypatch, platform, command, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        actual = split_command(command)
    assert actual == expected


def test_split_command_escaped_space_joins_argument():
    assert split_command(r"./my\ solver x") == ["./my solver", "x"]


@given(st.lists(st.text("ab \\'\"$#\n.é"), min_size=1))
def test_split_command_quoted_arguments_round_trip(argv):
    assert split_command(shlex.join(argv)) == argv


@pytest.mark.parametrize("command", ["", "  ", "'a", [], 3])
def test_split_command_invalid_value_raises_input_error(command):
    with pytest.raises(InputError, match="command="):
        split_command(command)

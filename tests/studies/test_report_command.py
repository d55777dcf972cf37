"""The `report` command gives the same numbers however it is run."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.command import run_ampverify

STUDY = 'function = "mine.py:f"\nlaws = ["skewed"]\nsizes = [16, 32, 64]\nrounds = 8\n'
FUNCTION = "import numpy as np\nfrom helper import GAIN\ndef f(x):\n    return np.tanh(GAIN * x)\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    for name, text in {"s.toml": STUDY, "mine.py": FUNCTION, "helper.py": "GAIN = 2"}.items():
        (directory / name).write_text(text)
    return directory


def run_report(directory, out, *options):
    run = run_ampverify("report", "s.toml", "--out", out, *options, cwd=directory)
    assert run.returncode in (0, 3), run.stdout + run.stderr
    return (directory / out / "data.csv").read_bytes(), run.stderr


@pytest.fixture(scope="module")
def expected(project):
    return run_report(project, "one", "--jobs", 1)[0]


def start_module(directory, *argv):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, argv)],
        cwd=directory,
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )


def wait_for_file(path, pattern):
    deadline = time.monotonic() + 120
    while not list(path.glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_report_two_jobs_gives_same_numbers(project, expected):
    assert run_report(project, "two", "--jobs", 2)[0] == expected


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_report_interrupted_run_resumes(project, expected, signal_number):
    run = start_module(
        project, "ampverify", "report", "s.toml", "--out", signal_number.name, "--jobs", 1
    )
    wait_for_file(project, f"{signal_number.name}/.checkpoints/*.npz")
    run.send_signal(signal_number)
    assert run.wait() == (130 if signal_number == signal.SIGINT else -signal_number)
    actual, log = run_report(project, signal_number.name, "--jobs", 1)
    assert (actual, "round 1 of" in log) == (expected, False)


def test_report_dask_worker_killed_gives_same_numbers(project, expected):
    file, quiet = project / "scheduler.json", ["--no-dashboard", "--host", "127.0.0.1"]
    scheduler = start_module(
        project, "dask", "scheduler", "--port", 0, "--scheduler-file", file, *quiet
    )
    worker = ["dask", "worker", "--scheduler-file", file, "--nthreads", 1, "--no-nanny", *quiet]
    workers = [start_module(project, *worker) for _ in range(2)]
    try:
        wait_for_file(project, file.name)
        time.sleep(0.5)
        address = json.loads(file.read_text())["address"]
        run = start_module(
            project, "ampverify", "report", "s.toml", "--out", "dask", "--scheduler", address
        )
        wait_for_file(project, "dask/.checkpoints/*.npz")
        assert psutil.Process(workers[0].pid).status() != psutil.STATUS_ZOMBIE
        workers[0].kill()
        assert run.poll() is None
        assert run.wait(120) in (0, 3)
    finally:
        for process in (scheduler, *workers):
            process.kill()
            process.wait()
    assert (project / "dask/data.csv").read_bytes() == expected


def test_report_rebuild_with_json_writes_the_results(project, expected):
    options = "--rebuild", "one/results.json", "--out", "rebuilt", "--json", "r.json"
    assert run_ampverify("report", *options, cwd=project).returncode == 0
    actual, original = (json.loads((project / n).read_text()) for n in ("r.json", options[1]))
    assert actual["results"] == original["results"] != []


def test_report_solver_exits_in_two_jobs_exits_2(tmp_path):
    (tmp_path / "mine.py").write_text("import os\ndef f(A, y, iterations):\n    os._exit(0)\n")
    (tmp_path / "s.toml").write_text(STUDY.replace("function", "solver"))
    run = run_ampverify("report", "s.toml", "--out", "out", "--jobs", 2, cwd=tmp_path)
    assert (run.returncode, "Error: the solver" in run.stderr) == (2, True), run.stderr

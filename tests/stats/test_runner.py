"""Worker processes end with their parent, and leave nothing behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

TIMEOUT_SECONDS = 60

# Each worker creates a file, and then blocks in the middle of a claim.
PARENT_PROGRAM = """
import os, pathlib, sys, time
from contextlib import nullcontext
from ampverify.claims import CLAIMS, Context, suite
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

directory = pathlib.Path(sys.argv[1])

def block(*arguments):
    (directory / str(os.getpid())).touch()
    time.sleep(600)

suite._verify_by_id = block
context = Context(Stream(0), runner=Runner(2))
suite.verify_claims(list(CLAIMS.values()), context, lambda title: nullcontext(str))
"""


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /dev/shm")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_runner_parent_killed_leaves_no_process_or_file(signal_name, tmp_path):
    marker_directory, temporary_directory = tmp_path / "markers", tmp_path / "temporary"
    marker_directory.mkdir()
    temporary_directory.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    argv = [sys.executable, "-c", PARENT_PROGRAM, marker_directory]
    parent, children = subprocess.Popen(argv, env=environment), []

    def list_shared_memory():
        return list(Path("/dev/shm").glob(f"*[-_]{parent.pid}[-_]*"))

    try:
        wait_until(lambda: parent.poll() is not None or len(os.listdir(marker_directory)) == 2)
        assert parent.returncode is None
        children = psutil.Process(parent.pid).children(recursive=True)
        assert len(children) >= 2
        assert list_shared_memory()
        parent.send_signal(signal.Signals[signal_name])
        wait_until(lambda: not any(map(is_running, children)))
    finally:
        parent.kill()
        parent.wait()
        for child in filter(is_running, children):
            child.kill()
    assert not list_shared_memory()
    assert not list(temporary_directory.iterdir())

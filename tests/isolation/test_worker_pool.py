"""Loading, timeouts, crashes and cleanup, with real worker processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from ampverify import TargetError
from ampverify.isolation.supervisor import is_alive
from ampverify.isolation.worker_pool import WorkerPool

SOLVERS = """
import multiprocessing, os, signal, subprocess, tempfile, time
from multiprocessing import shared_memory

def allocate():
    global pool, memory
    pool = multiprocessing.get_context("fork").Pool(1)
    memory = shared_memory.SharedMemory(create=True, size=8)
    orphan = subprocess.check_output(
        "sleep 600 >/dev/null & echo $!", shell=True, start_new_session=True, text=True
    )
    pids = os.getppid(), os.getpid(), pool.apply(os.getpid), int(orphan)
    with open("resources.tmp", "w") as file:
        print(tempfile.mkdtemp(), "/dev/shm/" + memory.name, *pids, sep="\\n", file=file)
    os.rename("resources.tmp", "resources.txt")

def crash():
    import scipy.stats
    allocate()
    os.kill(os.getpid(), signal.SIGSEGV)

def hang():
    allocate()
    time.sleep(600)
"""
PARENT = """
from ampverify.isolation.worker_pool import WorkerPool
with WorkerPool({"solver": "solvers.py:hang"}, None, 600, 1) as pool:
    pool.call("solver", (), {"seed": 0})
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "solvers.py").write_text(SOLVERS)
    monkeypatch.chdir(tmp_path)


def call_once(target, timeout=60):
    with WorkerPool({"solver": target}, None, timeout, 1) as pool:
        return pool.call("solver", (), {"seed": 0})


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def list_remaining_resources():
    directory, memory, *pids = Path("resources.txt").read_text().splitlines()
    remaining = [path for path in (Path(directory).parent, Path(memory)) if path.exists()]
    processes = (process for process in psutil.process_iter() if str(process.pid) in pids)
    return [*remaining, *filter(is_alive, processes)]


def test_call_segfault_after_fork_reports_frames_and_cleans_up():
    with pytest.raises(TargetError, match=r"(?s)code 139.*Segmentation fault.*in crash"):
        call_once("solvers.py:crash")
    assert not list_remaining_resources()


def test_call_timeout_with_scipy_reports_frames():
    Path("slow.py").write_text("import scipy.stats\ndef spin():\n    while True: pass")
    with WorkerPool({"solver": "slow.py:spin"}, None, 60, 1) as pool:
        pool.send_request("load", "loading", {"path": [], "targets": {}})
        # Shortened only now, so that importing SciPy on a slow machine cannot exceed it.
        [worker] = pool._loaded_workers
        worker._timeout = 0.5
        for _ in range(2):
            with pytest.raises(TargetError, match=r"(?s)timeout=0.5 .*line 3 in spin"):
                pool.call("solver", (), {"seed": 0})


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGTERM)],
)
def test_pool_parent_killed_leaves_no_resource(send, number):
    with subprocess.Popen([sys.executable, "-c", PARENT], start_new_session=True) as parent:
        try:
            wait_until(Path("resources.txt").exists)
            assert len(list_remaining_resources()) == 6
        finally:
            send(parent.pid, number)
        wait_until(lambda: not list_remaining_resources())


def test_call_numpy_scalars_arrive_as_python_numbers():
    values = {"seed": np.uint32(1), "count": np.int64(2), "weight": np.float32(0.25)}
    with WorkerPool({"solver": lambda count, weight: [weight] * count}, None, 60, 1) as pool:
        assert pool.call("solver", ("count",), values, ("weight",)).tolist() == [0.25, 0.25]


@pytest.mark.parametrize("target", ["amp/amp.py", "amp/__init__.py", "amp.amp"])
def test_call_function_reexported_by_its_package_loads(target):
    Path("amp").mkdir()
    Path("amp/__init__.py").write_text("from .amp import solve")
    Path("amp/constants.py").write_text("VALUE = 7")
    Path("amp/amp.py").write_text(
        "from ampverify.adapters import from_final\n"
        "from .constants import VALUE\n"
        "def solve(): return VALUE"
    )
    assert call_once(f"{target}:solve") == 7


def test_call_file_that_does_not_need_its_broken_package_loads():
    Path("amp").mkdir()
    Path("amp/__init__.py").write_text("import a_missing_package")
    Path("amp/constants.py").write_text("VALUE = 7")
    Path("amp/run.py").write_text("from constants import VALUE\ndef solve(): return VALUE")
    assert call_once("amp/run.py:solve") == 7

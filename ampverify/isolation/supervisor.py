"""Run one worker, and clean up when the worker or the parent exits for any reason.

A process that receives SIGKILL cannot clean up, so this runs as a separate process:

    python supervisor.py PARENT_PID TEMPORARY_DIRECTORY WORKER_ARGV...
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
lazy import ctypes

lazy import psutil

POLL_SECONDS = 0.1  # the longest delay between the parent's exit and the start of cleanup
_TRACKER_GRACE_SECONDS = 5  # a resource tracker normally exits within milliseconds
_PR_SET_CHILD_SUBREAPER = 36  # from <linux/prctl.h>
_SIGNAL_EXIT_OFFSET = 128  # as in a shell, death by signal N gives the exit code 128 + N


def is_alive(process: psutil.Process) -> bool:
    """Return whether `process` exists and is not a zombie."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_processes(processes: Iterable[psutil.Process]) -> int:
    """Kill the live `processes` other than resource trackers, and return their count.

    The trackers of `multiprocessing` and joblib unlink shared memory and semaphores after their
    clients exit, and then exit too.
    """
    killed_count = 0
    for process in filter(is_alive, processes):
        with contextlib.suppress(psutil.Error):
            if "resource_tracker import main" not in " ".join(process.cmdline()):
                process.kill()
                killed_count += 1
    return killed_count


def supervise_worker(parent_pid: int, argv: list[str]) -> int:
    """Run `argv` until it or the parent exits, kill its descendants, and return its exit code."""
    # The worker stays in the parent's process group, where Ctrl-C and Ctrl-Z reach it. The
    # supervisor leaves that group, so that it survives a signal to the whole group.
    worker = subprocess.Popen(argv)
    if sys.platform != "win32":
        os.setsid()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: worker.kill())
    if sys.platform == "linux":  # orphaned descendants become children of this process
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)

    supervisor = psutil.Process()
    descendants: set[psutil.Process] = set()
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while worker.poll() is None and is_alive(parent):
            if sys.platform != "linux":  # elsewhere orphans leave the tree, so record them early
                descendants.update(supervisor.children(recursive=True))
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.wait(POLL_SECONDS)

    # Repeat, because a process may start another between the listing and the signal.
    while kill_processes(descendants.union(supervisor.children(recursive=True))):
        worker.wait()
    exit_code = worker.wait()
    trackers = descendants.union(supervisor.children(recursive=True))
    for tracker in psutil.wait_procs(trackers, _TRACKER_GRACE_SECONDS)[1]:
        with contextlib.suppress(psutil.Error):
            tracker.kill()
    return exit_code if exit_code >= 0 else _SIGNAL_EXIT_OFFSET - exit_code


def main() -> None:
    parent_pid, temporary_directory, *argv = sys.argv[1:]
    try:
        sys.exit(supervise_worker(int(parent_pid), argv))
    except OSError as error:
        sys.exit(f"python={argv[0]!r} cannot be run: {error.strerror}")
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


if __name__ == "__main__":
    main()

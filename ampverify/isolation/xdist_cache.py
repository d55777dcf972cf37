"""Compute a value once for all the workers of a pytest-xdist run."""

import atexit
import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

_call_counts: Counter[str] = Counter()  # of `cache_across_workers`, by the test that was running


def _release_directory(directory: Path, marker: Path) -> None:
    marker.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # another worker may be removing it too
        if not any(directory.glob("*.worker")):
            shutil.rmtree(directory)


@cache
def _acquire_directory(run_id: str) -> Path:
    """Return the run's temporary directory, which the last worker to exit removes."""
    # A pytest process that a test starts inherits `run_id`, but has another parent.
    parent_id = os.getppid() if os.name == "posix" else 0  # Windows adds a launcher process
    directory = Path(tempfile.gettempdir(), f"ampverify-{run_id}-{parent_id}")
    directory.mkdir(mode=0o700, exist_ok=True)
    marker = directory / f"{os.getpid()}.worker"
    marker.touch()
    atexit.register(_release_directory, directory, marker)
    return directory


def cache_across_workers(compute: Callable[[], Any]) -> Callable[[], Any]:
    """Return a function that calls `compute` once, whose value must be serializable as JSON.

    Every worker collects the same tests in the same order, so the position of this call identifies
    the value. Outside xdist the value is cached in this process.
    """
    if (run_id := os.environ.get("PYTEST_XDIST_TESTRUNUID")) is None:
        return cache(compute)
    current_test = os.environ.get("PYTEST_CURRENT_TEST", "")
    _call_counts[current_test] += 1
    key = hashlib.sha256(f"{current_test} {_call_counts[current_test]}".encode()).hexdigest()
    path = _acquire_directory(run_id) / f"{key}.json"

    def load_or_compute() -> Any:
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                path.write_text(json.dumps(compute()))
            return json.loads(path.read_text())

    return load_or_compute

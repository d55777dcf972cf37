"""Time each interface in a process of its own, cold and warm, with its peak memory.

`python -m benchmarks.sweep [PATTERN]` runs the cases whose names match, by default all, and
replaces their rows in reports/sweep.csv.
"""

import csv
import os
import re
import subprocess
import sys
import tempfile
import time

from benchmarks.sweep_cases import CALLS, COMMANDS, ROOT

TIMEOUT_SECONDS = 300
FIELDS = "case", "size", "cold_s", "warm_s", "peak_mb", "exit_code"
CALL = (
    "import sys; from benchmarks.sweep_cases import CALLS; CALLS[sys.argv[1]][0](int(sys.argv[2]))"
)


def measure_command(argv, cache_directory):
    """Return the elapsed seconds, the peak memory in MB of any process, and the exit code."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory, "PYTHONPATH": str(ROOT)}
    argv = ["timeout", str(TIMEOUT_SECONDS), sys.executable, *argv]
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as output_file:
        start = time.perf_counter()
        child = subprocess.Popen(
            argv, cwd=directory, env=environment, stdout=output_file, stderr=output_file
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    return round(seconds, 2), usage.ru_maxrss // 1000, child.returncode


def list_cases(pattern):
    """Yield the name of each case that matches `pattern`, and its arguments for each size."""
    for name, (_, *sizes) in CALLS.items():
        if re.search(pattern, name):
            yield name, {size: ["-c", CALL, name, str(size)] for size in sizes}
    for name, argv in COMMANDS.items():
        if re.search(pattern, name):
            output_options = ["--out", "out"] if "report" in argv else []
            yield name, {"": ["-m", *argv, *output_options]}


def measure_cases(pattern):
    """Yield rows of `FIELDS`. The cold time includes compilation, so one size measures it."""
    for name, argv_by_size in list_cases(pattern):
        with tempfile.TemporaryDirectory() as cache_directory:
            cold = measure_command(next(iter(argv_by_size.values())), cache_directory)[0]
            for size, argv in argv_by_size.items():
                yield name, size, cold, *measure_command(argv, cache_directory)
                cold = ""


def replace_rows(rows):
    """Keep the stored rows of every other case that still exists."""
    path, names = ROOT / "reports" / "sweep.csv", [*CALLS, *COMMANDS]
    with path.open(newline="") as file:
        kept_names = set(names) - {row[0] for row in rows}
        rows = rows + [row for row in csv.reader(file) if row[0] in kept_names]
    with path.open("w", newline="") as file:
        rows.sort(key=lambda row: names.index(row[0]))
        csv.writer(file, lineterminator="\n").writerows([FIELDS, *rows])


if __name__ == "__main__":
    measured_rows = []
    for row in measure_cases(sys.argv[1] if sys.argv[1:] else ""):
        print("{:50} {:>9} {:>7} {:>7} {:>6} MB  exit {}".format(*row), flush=True)
        measured_rows.append(row)
    replace_rows(measured_rows)

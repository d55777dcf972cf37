"""Time each implementation, and print the speed-up of ampverify over each baseline."""

import time
from collections import defaultdict

import pytest


@pytest.fixture
def run_benchmark(benchmark):
    """Time `job(*arguments)` for about half a second, after one warm-up run that sets `rounds`."""

    def time_job(group, implementation, job, *arguments):
        # `ampverify report --benchmarks` reads the key "who" from stored results.
        benchmark.group, benchmark.extra_info["who"] = group, implementation
        time.sleep(0.1)  # BLAS threads busy-wait after the previous job and occupy a core
        start = time.perf_counter()
        job(*arguments)
        seconds = time.perf_counter() - start
        rounds = 1 if seconds > 5 else max(4, min(500, int(0.5 / seconds)))
        return benchmark.pedantic(job, arguments, rounds=rounds)

    return time_job


def pytest_terminal_summary(terminalreporter, config):
    groups = defaultdict(dict)
    for run in config._benchmarksession.benchmarks:
        groups[run.group][run.extra_info["who"]] = run.stats.min
    terminalreporter.section("baseline time / ampverify time (fastest rounds)")
    for group, times in groups.items():
        if ampverify_seconds := times.pop("ampverify", None):
            ratios = "  ".join(
                f"{implementation} {time / ampverify_seconds:6.2f}x"
                for implementation, time in times.items()
            )
            terminalreporter.write_line(f"{group:36} {1e3 * ampverify_seconds:9.2f} ms  {ratios}")

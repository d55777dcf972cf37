"""Requests past a limit are refused before they exhaust a memory limit."""

import sys

import pytest

from benchmarks.resource_limits import REQUESTS, run_with_memory_limit


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_requests_past_a_limit_raise_input_error():
    process = run_with_memory_limit(*REQUESTS)
    assert process.stdout.count("refused: ") == len(REQUESTS), process.stdout + process.stderr

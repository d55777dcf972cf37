"""Time the gate against a test of mean squared error, and other commands against `--jobs=1`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import ampverify
from examples.soft_threshold import solve

ROOT = Path(__file__).parents[1]
COMMANDS = {
    "verify": ["verify"],
    "audit": ["audit", f"{ROOT}/zoo/black_boxes.py:apply_median_filter"],
    "report": ["report", f"{ROOT}/examples/studies/function.toml", "--out", "out"],
}


def run_mse_test(n):
    """Test the median error of 100 Gaussian problems against a precomputed threshold."""
    rng, errors = np.random.Generator(np.random.SFC64(0)), []
    for _ in range(100):
        matrix = np.multiply(rng.standard_normal((n // 2, n), "f"), (n // 2) ** -0.5, dtype=float)
        signal = rng.standard_normal(n) * (rng.random(n) < 0.1)
        y = matrix @ signal + 0.001**0.5 * rng.standard_normal(n // 2)
        errors.append(np.mean((solve(matrix, y, 6)[-1] - signal) ** 2))
    return np.median(errors) < 0.02


@pytest.mark.parametrize("implementation", ["ampverify", "usual-test"])
@pytest.mark.parametrize("n", [2000, 5001])
def test_gate(run_benchmark, n, implementation):
    job = (
        (lambda n: ampverify.check_solver(solve, n=n))
        if implementation == "ampverify"
        else run_mse_test
    )
    assert run_benchmark(f"gate n={n}", implementation, job, n)


@pytest.mark.parametrize("implementation", ["ampverify", "one-job"])
@pytest.mark.parametrize("name", COMMANDS)
def test_command(run_benchmark, name, implementation):
    argv = [sys.executable, "-m", "ampverify", *COMMANDS[name]]
    if implementation == "one-job":
        argv.append("--jobs=1")

    def job():
        with tempfile.TemporaryDirectory() as directory:
            return subprocess.run(argv, cwd=directory, capture_output=True).returncode

    assert run_benchmark(f"command {name} runs=1", implementation, job) == 0

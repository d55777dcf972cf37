"""Start-up against `import numpy`, two cores against one, and each kernel against its limit."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import ampverify
from ampverify.ensembles import threads
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
from benchmarks.baselines import create_tuned_wigner

STARTUP_ARGUMENTS = {"import": ["-c", "import ampverify"], "help": ["-m", "ampverify", "--help"]}


@pytest.mark.parametrize("implementation", ["ampverify", "import-numpy"])
@pytest.mark.parametrize("name", STARTUP_ARGUMENTS)
def test_start(run_benchmark, name, implementation):
    argv = [
        sys.executable,
        *(STARTUP_ARGUMENTS[name] if implementation == "ampverify" else ["-c", "import numpy"]),
    ]
    run = partial(subprocess.run, capture_output=True)
    assert run_benchmark(f"start {name} runs=1", implementation, run, argv).returncode == 0


def run_replicate(n, rng):
    return np.mean(run_ten_steps("skewed", n, rng)[-1] ** 2)


@pytest.mark.parametrize("implementation", ["ampverify", "one-job"])
@pytest.mark.parametrize("n", [500, 3000])
def test_two_jobs(run_benchmark, n, implementation):
    job = Runner(2 if implementation == "ampverify" else 1).map
    arguments = partial(run_replicate, n), Stream(0), range(3_000_000 // n)
    assert (
        0.05
        < np.mean(run_benchmark(f"replicates two-jobs n={n}", implementation, job, *arguments))
        < 0.95
    )


def run_ten_steps(law, n, rng=0):
    matrix, x = ampverify.wigner(law, n, rng=rng), np.ones(n)
    return [x := np.tanh(2 * (matrix @ x)) for _ in range(10)]


def create_lower_bound_job(law, n):
    """Return a job that only samples the random numbers, or reads the stored bytes ten times."""
    if law == "gaussian":
        return partial(np.random.Generator(np.random.SFC64(0)).standard_normal, 10 * n)
    words = np.ones(n * n * {"rademacher": 1, "uniform16": 8, "uniform": 16}[law] // 64, np.uint64)
    halves = np.array_split(words, 2)
    return lambda: [threads.run_in_threads(lambda k: halves[k].max(), range(2)) for _ in range(10)]


@pytest.mark.parametrize("implementation", ["ampverify", "limit"])
@pytest.mark.parametrize("law", ["gaussian", "rademacher", "uniform16", "uniform"])
def test_limit(run_benchmark, law, implementation):
    job = (
        partial(run_ten_steps, law, 8192)
        if implementation == "ampverify"
        else create_lower_bound_job(law, 8192)
    )
    assert len(run_benchmark(f"limit {law} n=8192", implementation, job)) >= 10


@pytest.mark.parametrize("implementation", ["ampverify", "tuned"])
@pytest.mark.parametrize("law", ["rademacher", "uniform"])
def test_product_in_cache(run_benchmark, law, implementation):
    """One product alone, at a size where the baseline's float32 matrix stays in cache."""
    is_ampverify = implementation == "ampverify"
    matvec = (
        ampverify.wigner(law, 1003, rng=0).__matmul__
        if is_ampverify
        else create_tuned_wigner(law, 1003)
    )
    x = np.ones(1003, float if is_ampverify else np.float32)
    assert 0.8 < np.var(run_benchmark(f"product {law} n=1003", implementation, matvec, x)) < 1.2


@pytest.mark.parametrize("implementation", ["ampverify", "at-n-8"])
@pytest.mark.parametrize("law", ["rademacher", "uniform"])
def test_fixed_cost(run_benchmark, law, implementation):
    """Measure the cost of seeding and function calls, which does not depend on n."""
    n = 256 if implementation == "ampverify" else 8
    assert len(run_benchmark(f"fixed {law} n=256", implementation, run_ten_steps, law, n)) == 10

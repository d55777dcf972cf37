"""Draw a matrix and iterate ten times. A rectangular matrix is n/2 x n and is used both ways."""

import numpy as np
import pytest

import ampverify
from benchmarks import baselines


def create_rectangular(law, m, n):
    matrix = ampverify.rectangular(law, m, n, rng=0)
    return matrix.__matmul__, matrix.T.__matmul__


WIGNER = {
    "ampverify": lambda law, n: ampverify.wigner(law, n, rng=0).__matmul__,
    "tuned": baselines.create_tuned_wigner,
    "plain": baselines.create_plain_wigner,
}
RECTANGULAR = {
    "ampverify": create_rectangular,
    "tuned": baselines.create_tuned_rectangular,
    "plain": baselines.create_plain_rectangular,
}


def run_wigner(implementation, law, n, x):
    matvec = WIGNER[implementation](law, n)
    for _ in range(10):
        x = np.tanh(2 * matvec(x))
    return x


def run_rectangular(implementation, law, n, x):
    forward, backward = RECTANGULAR[implementation](law, n // 2, n)
    for _ in range(10):
        x = np.tanh(backward(np.tanh(2 * forward(x))))
    return x


@pytest.mark.parametrize("law", baselines.JAX_SAMPLERS)
@pytest.mark.parametrize("n", [256, 1003, 8192])
@pytest.mark.parametrize("job", ["wigner", "rectangular"])
def test_jax(run_benchmark, job, n, law):
    result = run_benchmark(
        f"{job} {law} n={n}", "jax", baselines.create_jax_job(law, n, job == "wigner")
    )
    assert 0.05 < np.mean(result**2) < 0.95


@pytest.mark.parametrize("implementation", WIGNER)
@pytest.mark.parametrize("law", baselines.SAMPLERS)
@pytest.mark.parametrize("n", [256, 301, 1003, 8192])
@pytest.mark.parametrize("job", [run_wigner, run_rectangular], ids=["wigner", "rectangular"])
def test_draw_and_iterate(run_benchmark, job, n, law, implementation):
    if implementation == "plain" and n != 1003:
        pytest.skip("the plain baseline is timed at one size only")
    group = f"{job.__name__.removeprefix('run_')} {law} n={n}"
    result = run_benchmark(
        group,
        implementation,
        job,
        implementation,
        law,
        n,
        np.ones(n, np.float32 if implementation == "tuned" else float),
    )
    assert 0.05 < np.mean(result**2) < 0.95

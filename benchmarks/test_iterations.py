"""AMP and its state evolution, against the loops and integrals that one would write instead."""

import math

import numpy as np
import pytest
import scipy.integrate
import scipy.stats

import ampverify
from ampverify import amp, functions
from benchmarks import baselines

SOFT = functions.SoftThreshold


def run_symmetric_amp(law, n):
    matrix = ampverify.wigner(law, n, rng=0)
    return amp.symmetric_amp(matrix, 1.0, [functions.Tanh(2.0)] * 10).outputs[-1]


def run_tuned_symmetric(law, n):
    matvec, u = baselines.create_tuned_wigner(law, n), np.ones(n, np.float32)
    z = matvec(u)
    for _ in range(10):
        previous, u = u, np.tanh(2 * z)
        z = matvec(u) - 2 * np.mean(1 - u * u) * previous
    return z


def run_linear_amp(law, signal):
    matrix = ampverify.rectangular(law, signal.size // 2, signal.size, rng=0)
    return amp.linear_amp(matrix, matrix @ signal, SOFT, 10)[-1]


def run_tuned_linear(law, signal):
    forward, backward = baselines.create_tuned_rectangular(law, signal.size // 2, signal.size)
    r = y = forward(signal.astype(np.float32))
    x = np.zeros(signal.size, np.float32)
    for _ in range(10):
        v, threshold = x + backward(r), np.sqrt(r @ r / r.size)
        x = v - np.clip(v, -threshold, threshold)
        r = y - forward(x) + int(np.count_nonzero(x)) / r.size * r
    return x


@pytest.mark.parametrize("implementation", ["ampverify", "tuned"])
@pytest.mark.parametrize("law", ["gaussian", "rademacher"])
@pytest.mark.parametrize("n", [1003, 8192])
class TestIterations:
    def test_symmetric(self, run_benchmark, n, law, implementation):
        job = run_symmetric_amp if implementation == "ampverify" else run_tuned_symmetric
        z = run_benchmark(f"amp symmetric {law} n={n}", implementation, job, law, n)
        assert 0.4 < np.var(z) < 0.7

    def test_linear(self, run_benchmark, n, law, implementation):
        signal = amp.Mixture().sample(n, np.random.default_rng(0))
        job = run_linear_amp if implementation == "ampverify" else run_tuned_linear
        estimate = run_benchmark(f"amp linear {law} n={n}", implementation, job, law, signal)
        assert np.var(estimate - signal) < 0.02


@pytest.mark.parametrize("implementation", ["ampverify", "scipy"])
@pytest.mark.parametrize("n", [301, 2001])
def test_haar(run_benchmark, n, implementation):
    def job():
        matrix = (
            ampverify.haar(n, rng=0)
            if implementation == "ampverify"
            else scipy.stats.ortho_group.rvs(n)
        )
        x = np.ones(n)
        return [x := np.tanh(2 * (matrix @ x)) for _ in range(10)][-1]

    assert 0.05 < np.mean(run_benchmark(f"haar n={n}", implementation, job) ** 2) < 0.95


def compute_with_dblquad(step_count, shift):
    """The covariances of tanh(2 (Z + shift)) from a start of ones, to SciPy's default accuracy."""
    covariance = np.zeros((step_count + 1, step_count + 1))
    covariance[0, 0] = 1
    for t, s in zip(*np.tril_indices(step_count), strict=True):
        a = math.sqrt(covariance[s, s])
        if s == t:

            def marginal_integrand(x, a=a):
                return math.tanh(2 * (a * x + shift)) * math.exp(-x * x / 2)

            mean = scipy.integrate.quad(marginal_integrand, -8, 8)[0] / math.sqrt(2 * math.pi)
            covariance[0, t + 1] = covariance[t + 1, 0] = mean
        b = covariance[t, s] / a
        c = math.sqrt(max(covariance[t, t] - b * b, 0))

        def integrand(y, x, a=a, b=b, c=c):
            density = math.exp(-(x * x + y * y) / 2) / (2 * math.pi)
            return math.tanh(2 * (a * x + shift)) * math.tanh(2 * (b * x + c * y + shift)) * density

        value = scipy.integrate.dblquad(integrand, -8, 8, -8, 8)[0]
        covariance[t + 1, s + 1] = covariance[s + 1, t + 1] = value
    return covariance


def compute_with_quadrature(step_count, shift):
    function = functions.Mixed(functions.Separable(functions.Tanh(2.0)), shift=shift)
    return amp.symmetric_state_evolution(np.ones(9), [function] * step_count).covariance


@pytest.mark.parametrize("implementation", ["ampverify", "scipy"])
@pytest.mark.parametrize("step_count", [3, 12])
@pytest.mark.parametrize("shift", [0.0, 0.3], ids=["independent", "correlated"])
def test_separable_evolution(run_benchmark, shift, step_count, implementation):
    job = compute_with_quadrature if implementation == "ampverify" else compute_with_dblquad
    covariance = run_benchmark(
        f"evolution separable, shift {shift} steps={step_count}",
        implementation,
        job,
        step_count,
        shift,
    )
    assert covariance == pytest.approx(compute_with_quadrature(step_count, shift), abs=1e-6)


def compute_by_simulation(n):
    """Average Gaussian AMP runs with a local tanh, using as many samples as one chain does."""
    runs = []
    for _ in range(1 + 2**17 // n):
        matvec, u = baselines.create_tuned_wigner("gaussian", n), np.ones(n, np.float32)
        z = [matvec(u)]
        for _ in range(5):
            previous, u = u, np.tanh(np.convolve(z[-1], np.full(3, 1 / 3, np.float32), "same"))
            z.append(matvec(u) - np.mean(1 - u * u) / 3 * previous)
        runs.append(np.inner(z, z) / n)
    return np.mean(runs, axis=0)


def compute_by_sampling(n):
    steps = [functions.Local(functions.Line(), functions.Tanh())] * 5
    return amp.symmetric_state_evolution(np.ones(n), steps, chains=1).covariance


@pytest.mark.parametrize("implementation", ["ampverify", "tuned"])
@pytest.mark.parametrize("n", [301, 2001])
def test_local_evolution(run_benchmark, n, implementation):
    job = compute_by_sampling if implementation == "ampverify" else compute_by_simulation
    assert 0.15 < run_benchmark(f"evolution local n={n}", implementation, job, n)[1, 1] < 0.3

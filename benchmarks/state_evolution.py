"""`compute_state_evolution` against a plain NumPy loop: `python -m benchmarks.state_evolution`.

A loop's cost is proportional to 1 / error^2, so each ratio of CPU times is scaled to equal error.
"""

import time

import numpy as np

import ampverify
from examples.slope import denoise as slope

SETTINGS = {"ratio": 0.5, "noise_var": 0.0025, "iterations": 20}
SEED_COUNT = 24


def soft_threshold(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - 1.4 * sigma, 0)


def sample_signal(n, rng):
    return rng.standard_normal(n) * (rng.random(n) < 0.1)


def run_loop(denoise, n, signal_count, seed):
    rng = np.random.default_rng(seed)
    signals = [sample_signal(n, rng) for _ in range(signal_count)]
    errors = [np.mean(np.square(signals))]
    for _ in range(SETTINGS["iterations"]):
        sigma = np.sqrt(SETTINGS["noise_var"] + errors[-1] / SETTINGS["ratio"])
        squares = [(denoise(x + sigma * rng.standard_normal(n), sigma) - x) ** 2 for x in signals]
        errors.append(np.mean(squares))
    return errors[1:]


def measure(function):
    """Return the CPU seconds of one call, and the mean relative variance between seeds."""
    start = time.process_time()
    runs = np.array([function(seed) for seed in range(SEED_COUNT)])
    seconds = (time.process_time() - start) / SEED_COUNT
    return seconds, np.mean(runs.var(axis=0, ddof=1) / runs.mean(axis=0) ** 2)


def compare(name, denoise, signal_count):
    seconds, variance = measure(
        lambda seed: (
            ampverify.compute_state_evolution(denoise, sample_signal, rng=seed, **SETTINGS).mse
        )
    )
    loop_seconds, loop_variance = measure(lambda seed: run_loop(denoise, 4096, signal_count, seed))
    ratio = loop_seconds * loop_variance / (seconds * variance)
    print(f"{name}: {1e3 * seconds:.0f} ms with error {variance**0.5:.2%}; ", end="")
    print(f"loop {1e3 * loop_seconds:.0f} ms with error {loop_variance**0.5:.2%}; {ratio:.2f}x")


if __name__ == "__main__":
    compare("soft threshold", soft_threshold, 16)
    compare("SLOPE", slope, 64)

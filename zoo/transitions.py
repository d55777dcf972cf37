"""Published phase transitions, predicted and simulated: `python -m zoo.transitions [ROUNDS]`."""

import sys

import numpy as np

import ampverify
from ampverify.studies import Study, run_studies


def soft_threshold(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - 0.8769 * sigma, 0)


CASES = [("Donoho-Tanner", soft_threshold, 0.19284, 0.5), ("Bayes-optimal", "bayes", 0.4, 0.589)]


def create_sampler(density):
    return lambda n, rng: rng.standard_normal(n) * (rng.random(n) < density)


if __name__ == "__main__":
    rounds = int(sys.argv[1]) if sys.argv[1:] else 20
    for name, denoise, density, expected in CASES:
        prior = ampverify.amp.Mixture((1 - density, density), (0, 0), (0, 1))
        print(f"{name}, published {expected}: {ampverify.find_phase_transition(denoise, prior)}")
        study = Study(
            denoiser=denoise,
            signal=create_sampler(density),
            sizes=[64, 128, 256],
            transition_sizes=[64, 256, 1024],
            rounds=rounds,
        )
        for row in run_studies([study]).sections[-1].table:
            print(" | ".join(row), flush=True)

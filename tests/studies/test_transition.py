"""The simulated phase transition."""

import numpy as np
import pytest
from scipy.special import ndtr

from ampverify.stats.runner import Runner
from ampverify.studies import Study, run_studies
from ampverify.studies.transition import SuccessCounts, fit_transition

RATIOS, RUN_COUNTS = np.linspace(0.4, 0.6, 7), np.full(7, 25)


def test_fit_transition_intervals_cover_true_centre_and_width():
    rng, probabilities = np.random.default_rng(0), ndtr((RATIOS - 0.48) / 0.04)
    counts = (rng.binomial(RUN_COUNTS, probabilities) for _ in range(100))
    fits = np.array([fit_transition(SuccessCounts(RATIOS, RUN_COUNTS, each)) for each in counts])
    scores = (fits[:, ::2] - [0.48, 2 * 1.2816 * 0.04]) / fits[:, 1::2]
    assert scores.std(axis=0) == pytest.approx([1, 1], abs=0.25)
    assert scores.mean(axis=0) == pytest.approx([0, 0], abs=0.5)


@pytest.mark.parametrize("counts", [[0] * 7, [25] * 7, [0, 0, 0, 9, 25, 25, 25], range(21, 0, -3)])
def test_fit_transition_no_rising_overlap_returns_none(counts):
    assert fit_transition(SuccessCounts(RATIOS, RUN_COUNTS, np.array(counts))) is None


def sample_blocks(n, rng):
    return np.repeat(rng.standard_normal(n // 4), 4)


def average_blocks(v, sigma):
    return np.repeat(v.reshape(-1, 4).mean(axis=1), 4)


def run_study(denoiser, **options):
    study = Study(denoiser=denoiser, laws=["skewed"], sizes=[16, 32, 64], **options)
    return run_studies([study], runner=Runner(1)).sections[1]


def test_run_studies_projection_recovers_near_its_dimension():
    section = run_study(average_blocks, signal=sample_blocks, transition_sizes=[128], rounds=6)
    simulated, predicted = section.figures[0].lines
    assert predicted.y == pytest.approx([0.25, 0.25], abs=0.01)
    assert simulated.y == pytest.approx([0.25], abs=0.07)


def test_run_studies_denoiser_with_bias_has_no_transition():
    section = run_study(lambda v, sigma: v / 2, transition_sizes=[64], rounds=1)
    assert ("does not vanish" in section.text, section.figures) == (True, [])

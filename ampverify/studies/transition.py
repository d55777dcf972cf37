"""Simulate noiseless recovery near a predicted phase transition, and locate it."""

import itertools
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import log_ndtr, ndtri

from ampverify.studies.denoiser_amp import DenoiserAmp
from ampverify.studies.observable import Observable

RUN_COUNT = 4  # in one replicate
SUCCESS_ERROR, MAX_STEP_COUNT = 1e-5, 1000  # the error is relative to the signal's mean square
# A run has stalled if its least error has not fallen by this factor in this many steps. At that
# speed it would lose less than two orders of magnitude in `MAX_STEP_COUNT` steps.
_MIN_PROGRESS, _STALL_STEP_COUNT = 0.85, 40
# Simulated ratios are multiples of this times sqrt(ratio / n) from the predicted one, which is
# about one standard deviation of the transition of soft thresholding.
_LEVEL_SPACING = 0.8
_MAX_START_LEVEL = 3
_WIDTH_PROBABILITY = 0.9  # the width is the distance from 10% to 90% success


class Condition(NamedTuple):
    """The entry law and the sparsity of a cell. Its repr labels a random stream."""

    law: Any
    sparsity: float


@dataclass(frozen=True, kw_only=True)
class RecoveryTrials(Observable):
    """A few runs, each with fewer measurements after a success and more after a failure.

    This keeps the runs near 50% success even where that is far from the prediction. A row holds
    their ratios, and then their outcomes. `predicted_ratios` is indexed by sparsity.
    """

    amp: DenoiserAmp
    predicted_ratios: Mapping[float, float]

    def bind(self, code: dict[str, Any]) -> Self:
        return replace(self, amp=self.amp.bind(code))

    def _run_trial(self, law: Condition, n: int, ratio: float, rng: Any) -> tuple[float, bool]:
        measurements = self.amp.sample_measurements(law.law, n, ratio, 0, law.sparsity, rng)
        actual_ratio = measurements.y.size / measurements.signal.size
        target = SUCCESS_ERROR * np.mean(measurements.signal**2)
        least_errors = deque([math.inf], _STALL_STEP_COUNT)
        errors = self.amp.iterate_errors(measurements, law.sparsity, rng)
        for error in itertools.islice(errors, MAX_STEP_COUNT):
            if error < target:
                return actual_ratio, True
            least_errors.append(min(error, least_errors[-1]))
            if least_errors[-1] > _MIN_PROGRESS * least_errors[0]:
                break
        return actual_ratio, False

    def measure(self, law: Condition, n: int, rng: Any) -> list[float]:
        predicted = self.predicted_ratios[law.sparsity]
        level = int(rng.integers(-_MAX_START_LEVEL, _MAX_START_LEVEL + 1))
        ratios, outcomes = [], []
        for _ in range(RUN_COUNT):
            ratio = predicted + level * _LEVEL_SPACING * math.sqrt(predicted / n)
            actual_ratio, is_success = self._run_trial(law, n, ratio, rng)
            ratios.append(actual_ratio)
            outcomes.append(is_success)
            level += -1 if is_success else 1
        return [*ratios, *outcomes]


class SuccessCounts(NamedTuple):
    """The runs and the successes at each distinct ratio."""

    ratios: np.ndarray
    run_counts: np.ndarray
    success_counts: np.ndarray


class TransitionFit(NamedTuple):
    """The ratio of 50% success and the width of the transition, with their standard errors."""

    centre: float
    centre_error: float
    width: float
    width_error: float


def count_successes(table: np.ndarray) -> SuccessCounts:
    """Group the runs in a table of `RecoveryTrials` by their ratio."""
    ratios, inverse, run_counts = np.unique(
        table[:, :RUN_COUNT].ravel(), return_inverse=True, return_counts=True
    )
    return SuccessCounts(ratios, run_counts, np.bincount(inverse, table[:, RUN_COUNT:].ravel()))


def fit_transition(counts: SuccessCounts) -> TransitionFit | None:
    """Fit a probit curve by maximum likelihood, which is valid although the ratios are adaptive.

    Return None unless successes and failures overlap, and success rises with the ratio.
    """
    ratios, run_counts, success_counts = counts
    failure_counts = run_counts - success_counts
    successes, failures = ratios[success_counts > 0], ratios[failure_counts > 0]
    if not (successes.size and failures.size):
        return None
    if not (successes.min() < failures.max() and failures.min() < successes.max()):
        return None
    origin, unit = ratios.mean(), ratios.std()
    design = np.column_stack([np.ones(ratios.size), (ratios - origin) / unit])

    def compute_loss(parameters: np.ndarray) -> float:
        scores = design @ parameters
        return -(success_counts @ log_ndtr(scores) + failure_counts @ log_ndtr(-scores))

    intercept, slope = parameters = minimize(compute_loss, [0.0, 1.0]).x
    if slope <= 0:
        return None
    scores = design @ parameters
    information = run_counts * np.exp(-(scores**2) - log_ndtr(scores) - log_ndtr(-scores))
    covariance = np.linalg.inv(design.T * information / (2 * math.pi) @ design)
    gradient = np.array([-1, intercept / slope]) * unit / slope  # of the centre
    width = 2 * ndtri(_WIDTH_PROBABILITY) * unit / slope
    return TransitionFit(
        centre=float(origin - unit * intercept / slope),
        centre_error=math.sqrt(gradient @ covariance @ gradient),
        width=float(width),
        width_error=float(width * math.sqrt(covariance[1, 1]) / slope),
    )

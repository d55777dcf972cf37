"""Fit the rank-one recursion x_(k+1) = g(Y x_k - b x_(k-1)).

The expected b is the divergence of the step before, over n. For a rectangular Y, the half-steps
use Y and Y' in turn.
"""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ampverify.gate.calibration import Calibration, Pilot
from ampverify.gate.coefficients import (
    ONSAGER,
    Coefficient,
    CoefficientEstimate,
    list_onsager_coefficients,
)
from ampverify.gate.estimators.denoiser_step import DenoiserStep
from ampverify.gate.estimators.single_index import (
    compute_rank_variation,
    estimate_mean_derivative,
    fit_single_index,
    make_affine_index,
)
from ampverify.gate.estimators.stepwise import calibrate_stepwise
from ampverify.models.problem import Problem, Trajectory

LEFT, RIGHT = f"the left side's {ONSAGER}", f"the right side's {ONSAGER}"
_MAX_FUNCTION_VARIATION = 0.02  # a rank variation below it shows a coordinatewise function
_INITIAL_FACTORS = np.array([1, 0, 0.5, 2, -1])  # of the expected b: correct, then usual faults
_DEFAULT_COEFFICIENT = 0.5  # where a fit starts if the expected b is unknown
_UNCONSTRAINED = CoefficientEstimate(is_unconstrained=True)
_INITIAL_SIDE_WEIGHTS = (0.5, 1, 0.2)  # the usual weight is 1 / snr
_MIN_SIDE_WEIGHT = 0.01  # a larger weight shows that the start is used as side information


def _estimate_spike_strength(problem: Problem) -> float:
    """Return the theta for which the eigenvalue of a spectral start is theta + 1 / theta.

    The start is the fixed point of linear AMP, so the iterate before it is the start over theta.
    """
    start = problem.y
    eigenvalue = start @ problem.matrix.multiply(start) / (start @ start)
    return (eigenvalue + math.sqrt(max(eigenvalue**2 - 4, 0))) / 2


def _fit_first_step(problem: Problem, step: DenoiserStep) -> tuple[Any, float]:
    """Fit a first step that adds the start as side information, like `_reconstruct_start`."""
    start, zeros = problem.y, np.zeros(problem.y.size)
    for x in (start, np.tanh(start)):
        index = make_affine_index(problem.matrix.multiply(x), start[None])
        starts = (np.array([weight, 0]) for weight in _INITIAL_SIDE_WEIGHTS)
        weights = fit_single_index(index, zeros, step.target, starts, float(np.std(step.target)))
        if weights is not None:
            return x, step.estimate_derivative(index(weights[:-1])[0])
    return None, np.nan


@dataclass(frozen=True)
class RankOneEstimator:
    is_rectangular: bool = False
    has_spectral_start: bool = False

    def list_coefficients(self, step_count: int) -> list[Coefficient]:
        if not self.is_rectangular:
            return list_onsager_coefficients(step_count)
        steps = range(1, step_count + 1)
        return [Coefficient(step, name) for step in steps for name in (LEFT, RIGHT)][1:]

    def _find_first_input(self, problem: Problem, first_output: np.ndarray) -> np.ndarray | None:
        """Return the vector that Y first multiplied, if it is a usual function of the start."""
        if self.has_spectral_start:  # it depends on Y, so its Onsager term has another form
            return None
        candidates = problem.y, np.tanh(problem.y)
        variations = [
            compute_rank_variation(problem.matrix.multiply(x), first_output) for x in candidates
        ]
        if min(variations) < _MAX_FUNCTION_VARIATION:
            return candidates[np.argmin(variations)]
        return None

    def _reconstruct_start(self, trajectory: Trajectory, first: np.ndarray) -> tuple[Any, float]:
        """Return the iterate before `first`, or None if unknown, and the first expected b."""
        problem = trajectory.problem
        if self.is_rectangular:
            if (x := self._find_first_input(problem, first)) is None:
                return None, np.nan
            v = problem.matrix.multiply(x)
            return x, estimate_mean_derivative(v, first) * v.size / x.size
        if compute_rank_variation(problem.y, first) < _MAX_FUNCTION_VARIATION:
            if self.has_spectral_start:
                derivative = estimate_mean_derivative(problem.y, first)
                return problem.y, derivative / _estimate_spike_strength(problem)
            return np.zeros(first.size), 0.0  # the first estimate is the denoised start
        step = DenoiserStep(trajectory, 1)
        if (x := self._find_first_input(problem, step.target)) is None:
            return (None, np.nan) if self.has_spectral_start else _fit_first_step(problem, step)
        return x, step.estimate_derivative(problem.matrix.multiply(x))

    def estimate_coefficients(self, trajectory: Trajectory) -> list[CoefficientEstimate]:
        matrix, start = trajectory.problem.matrix, trajectory.problem.y
        x = list(trajectory.estimates[1:])
        if self.is_rectangular:
            if trajectory.left_estimates is None:
                return []
            x = list(chain.from_iterable(zip(trajectory.left_estimates[1:], x, strict=True)))
        initial, expected = self._reconstruct_start(trajectory, x[0])
        x.insert(0, initial)
        estimates = []
        for k in range(1, len(x) - 1):
            if x[k - 1] is None:
                estimates.append(CoefficientEstimate())
                continue
            if self.is_rectangular:
                step, target, previous = None, x[k + 1], x[k - 1]
            else:
                step = DenoiserStep(trajectory, k + 1)
                target = step.target
                previous = np.zeros(target.size) if step.has_pseudo_data else x[k]
            # The start may be side information, unless it is what the Onsager term multiplies.
            side = start if target.size == start.size and x[k - 1] is not start else 0 * target
            product = matrix.multiply(x[k], adjoint=k % 2 == 1)
            index = make_affine_index(product, np.array([-x[k - 1], side]))
            guesses = np.nan_to_num(expected, nan=_DEFAULT_COEFFICIENT) * _INITIAL_FACTORS
            starts = (np.array([guess, 0, 0]) for guess in guesses)
            weights = fit_single_index(index, previous, target, starts, float(np.std(target)))
            if weights is None or np.array_equal(target, previous):
                estimates.append(CoefficientEstimate())
                expected = np.nan
                continue
            actual, side_weight, lag_weight = weights
            estimate = CoefficientEstimate(actual, expected, unmodeled_lag_weight=lag_weight)
            estimates.append(estimate if x[k - 1].any() else _UNCONSTRAINED)
            if abs(side_weight) > _MIN_SIDE_WEIGHT and x[0] is start:
                estimates[0] = _UNCONSTRAINED  # it mixes b with the side information
            v, _ = index(weights[:-1])
            if step is None:
                expected = estimate_mean_derivative(v, target) * v.size / start.size
            else:
                expected = step.estimate_derivative(v)
        return estimates

    def calibrate(self, pilot: Pilot) -> Calibration:
        recursion = "the undamped rank-one recursion from the start or its tanh"
        if not self.is_rectangular:
            return calibrate_stepwise(self, pilot, recursion)
        advice = "for a rectangular Y, return (left, right) histories"
        return calibrate_stepwise(self, pilot, f"{recursion}, with the left side first", advice)

"""What the Bayes-optimal solvers share: their state, its start, and when they stop."""

from typing import NamedTuple

import numpy as np

from ampverify.models.problem import Problem
from ampverify.signals.prior import MixturePrior

MIN_VARIANCE = 1e-14  # keeps a converged solver from dividing by zero
_UNINFORMATIVE_VARIANCE = 1e12
# Of a step's squared length, relative to the squared error. A smaller step changes that by 1%.
_CONVERGENCE_TOLERANCE = 1e-4


class Posterior(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray  # of shape (length, 1)


def create_initial_posterior(problem: Problem, prior: MixturePrior) -> Posterior:
    """Return the problem's `start` if it has one, or else the prior's mean and variance."""
    n, signal = problem.matrix.shape[1], problem.get_signal()
    if "start" not in problem.values:
        zeros = np.zeros_like(signal).reshape(n, -1)
        return Posterior(*prior.denoise(zeros, _UNINFORMATIVE_VARIANCE))
    variance = problem.values["start_var"] / (2 if np.iscomplexobj(signal) else 1)
    return Posterior(problem.values["start"].reshape(n, -1), np.full((n, 1), variance))


def has_converged(previous: Posterior, current: Posterior) -> bool:
    change = np.mean(np.abs(current.mean - previous.mean) ** 2)
    return bool(change < _CONVERGENCE_TOLERANCE * current.variance.mean() + MIN_VARIANCE)

"""Experiments that test what an estimator assumes about the solver's first step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ampverify.gate.calibration import Pilot
from ampverify.models.design_matrices import DenseMatrix, OperatorMatrix
from ampverify.models.experiment import run_solver
from ampverify.models.problem import Problem, Trajectory

RANDOM_START = "its first estimate depends on random numbers, as with a random start or order"
OTHER_FIRST_STEP = (
    "its first estimate is not a function of A'y, as it would be for AMP from zero; a nonlinear "
    "output function, a non-zero start, sequential updates and VAMP each cause this"
)
_MAX_SIZE = 2000  # the matrix is stored, even if the solver receives an operator
_MAX_ROUNDING_CHANGE = 1e-4  # relative; above the rounding of float32
_MAX_RESAMPLING_CHANGE = 0.05  # relative; per-coordinate variances change by O(1/m)
_STREAM = "assumptions"  # this label determines the seeds


class FirstStepExperiment(NamedTuple):
    """One run of the solver, with which runs on modified problems are compared."""

    pilot: Pilot
    trajectory: Trajectory
    rng: np.random.Generator

    def _measure_change(self, problem: Problem) -> float:
        """Return the relative change in the first estimate when the solver gets `problem`."""
        experiment = self.pilot.experiment
        changed = run_solver(experiment.pool, experiment.model, problem, experiment.step_count)
        first = self.trajectory.estimates[1]
        difference = np.linalg.norm(changed.estimates[1] - first)
        return float(difference / max(np.linalg.norm(first), np.finfo(float).tiny))

    def depends_on_seed(self) -> bool:
        problem = replace(self.trajectory.problem, seed=int(self.rng.integers(2**32)))
        return self._measure_change(problem) > _MAX_ROUNDING_CHANGE

    def depends_only_on_backprojection(self) -> bool:
        """Resample the part of A that affects neither A'y nor y, and compare first estimates."""
        problem, model = self.trajectory.problem, self.pilot.experiment.model
        signal, entries = problem.get_signal(), problem.matrix.toarray()
        other = model.sample_problem(signal.size, self.rng, "rademacher").matrix
        change = other.toarray() - entries
        left, right = (vector / np.linalg.norm(vector) for vector in (problem.y, signal))
        change -= np.outer(left, left.conj() @ change)
        change -= np.outer(change @ right, right.conj())
        entries += change
        is_operator = isinstance(other, OperatorMatrix)
        matrix = OperatorMatrix(DenseMatrix(entries)) if is_operator else DenseMatrix(entries)
        return self._measure_change(replace(problem, matrix=matrix)) < _MAX_RESAMPLING_CHANGE


def start_first_step_experiment(pilot: Pilot) -> FirstStepExperiment:
    rng = pilot.stream.child(_STREAM).create_generator()
    n = pilot.experiment.model.round_size(min(pilot.n, _MAX_SIZE))
    return FirstStepExperiment(pilot, pilot.experiment.sample_trajectory(n, rng), rng)

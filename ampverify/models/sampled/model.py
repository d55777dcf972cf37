"""The model behind the `problem` setting."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import attrs
lazy import numpy as np

from ampverify.errors import InputError
from ampverify.models.base import MAX_ARRAY_SIDE, Model
lazy from ampverify.isolation.worker_pool import MalformedResultError, WorkerPool
lazy from ampverify.models.bayes.gamp import run_bayes_gamp
lazy from ampverify.models.bayes.vamp import run_bayes_vamp
lazy from ampverify.models.channels.gaussian import GaussianChannel
lazy from ampverify.models.error_measures import compute_aligned_errors, compute_squared_errors
lazy from ampverify.models.problem import Problem, Trajectory
lazy from ampverify.models.sampled.problem import SampledProblem, fetch_problem, request_problem
lazy from ampverify.models.solver_output import normalize_history
lazy from ampverify.signals.prior import fit_prior
lazy from ampverify.worker.result_conversion import flatten_history

# Default sizes are multiples of this, which a sampler can divide into most numbers of blocks.
_TRIAL_SIZE = 400
_DEFAULT_ENTRY_COUNT = 2_000_000  # real numbers in A, as in the linear model


def _count_signal_rows(problem: Problem) -> int:
    """An image has one row for each pixel."""
    shape = problem.signal_shape
    is_columns = len(shape) <= 2 and shape[0] in problem.matrix.shape
    return shape[0] if is_columns else math.prod(shape)


def _normalize_any_history(
    problem: Problem, history: np.ndarray, step_count: int
) -> np.ndarray | None:
    """Return None unless each estimate has the signal's rows or, without a signal, a side of A."""
    width = flatten_history(history, step_count).shape[1]
    row_counts = problem.matrix.shape if problem.signal is None else [_count_signal_rows(problem)]
    if history.ndim < 2 or not width or all(width % row_count for row_count in row_counts):
        return None
    if history.ndim > 2 and history.shape[1] not in row_counts and width not in row_counts:
        return None
    return normalize_history(
        history, step_count, history.shape[1:] if history.ndim > 2 else (width,)
    )


@attrs.frozen(kw_only=True, slots=False)
class SampledModel(Model):
    """Problems from the function of the role "problem" in `pool`.

    `recursion` is the `model` setting, which may declare full memory or rotational invariance.
    `trial` is the reply for a small problem, from which the data type and the size are chosen.
    """

    name = "problem"

    recursion: type[Model] = Model
    # attrs evaluates annotations, and `WorkerPool` would import NumPy for the command's help.
    pool: Any = attrs.field(default=None, eq=False, repr=False)
    trial: dict[str, Any] = attrs.field(factory=dict, eq=False, repr=False)

    def bind_workers(self, pool: WorkerPool, n: int | None) -> SampledModel:
        key = {"problem.n": n or _TRIAL_SIZE, "problem.seed": 0}
        reply = request_problem(pool, key, check_seed=True)
        trial = {name: reply[name] for name in ("matrix_shape", "is_complex", "is_operator")}
        return attrs.evolve(self, pool=pool, trial=trial)

    @property
    def dtype(self) -> type:
        return complex if self.trial.get("is_complex") else float

    @property
    def default_iterations(self) -> int:  # type: ignore[override]
        return self.recursion.default_iterations

    def choose_size(self, n: int | None) -> int:
        if not self.trial:
            return n or self.default_size
        shape = self.trial["matrix_shape"]
        if n is None:
            factor = math.sqrt(_DEFAULT_ENTRY_COUNT / (math.prod(shape) * self.component_count))
            return min(_TRIAL_SIZE * max(1, round(factor)), self.default_size)
        if max(shape) > MAX_ARRAY_SIDE and not self.trial["is_operator"]:
            raise InputError(
                f"n={n} gives 'A' the shape {tuple(shape)}, and an array has at most "
                f"{MAX_ARRAY_SIDE} rows and columns; return a LinearOperator"
            )
        return n

    def sample_problem(
        self, n: int, rng: np.random.Generator, law: Any = None, signal: np.ndarray | None = None
    ) -> SampledProblem:
        assert self.pool is not None
        problem = fetch_problem(self.pool, n, rng)
        assert problem.ensemble
        ensemble = replace(problem.ensemble, has_full_memory=self.recursion.has_full_memory)
        if self.recursion.is_rotationally_invariant:
            ensemble = replace(ensemble, is_rotationally_invariant=True)
        return replace(problem, ensemble=ensemble)

    def build_trajectory(
        self, problem: Problem, histories: Sequence[np.ndarray], step_count: int
    ) -> Trajectory:
        """Of two histories, such as those of u and of v, the one nearer the signal is judged."""
        normalized = (_normalize_any_history(problem, each, step_count) for each in histories)
        trajectories = [Trajectory(problem, each) for each in normalized if each is not None]
        if not trajectories:
            shapes = " and ".join(str(history.shape) for history in histories)
            expected = f"{step_count} estimates with a row for each column of A"
            if problem.signal is not None:
                expected = f"{step_count} estimates of the shape {problem.signal_shape} of 'signal'"
            raise MalformedResultError(
                f"the solver returned shape {shapes}, not {expected}; for a last estimate alone, "
                "wrap it in ampverify.adapters.from_final"
            )
        if problem.signal is None or len(trajectories) == 1:
            return trajectories[-1]
        non_finite = [each for each in trajectories if not np.isfinite(each.estimates).all()]
        return min(non_finite or trajectories, key=lambda each: self.compute_errors(each)[-1])

    def compute_errors(self, trajectory: Trajectory) -> np.ndarray:
        """Unless y = A signal + noise, the sign, scale or rotation may not be identifiable."""
        problem = trajectory.problem
        assert isinstance(problem, SampledProblem)
        has_signal_size = trajectory.estimates.shape[1] == problem.get_signal().size
        if problem.noise_var is not None and has_signal_size:
            return compute_squared_errors(trajectory)
        return compute_aligned_errors(trajectory, _count_signal_rows(problem))

    def compute_bayes_estimate(self, problem: Problem, step_count: int) -> np.ndarray | None:
        assert isinstance(problem, SampledProblem)
        assert problem.ensemble
        if problem.noise_var is None:
            return None
        solve = run_bayes_vamp if problem.ensemble.is_rotationally_invariant else run_bayes_gamp
        channel = GaussianChannel(problem.noise_var, self.dtype)
        problem = replace(problem, y=problem.y.astype(self.dtype).ravel())
        return solve(problem, fit_prior(problem.get_signal()), channel, step_count)

    def list_checks(self) -> list[str]:
        return ["output", "onsager", "progress", "reference"]

    def validate_external_program(self) -> None:
        raise InputError("command cannot be combined with problem")

"""Run a user's functions on a model's problems, in worker processes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import attrs
import numpy as np

from ampverify.isolation.worker_pool import MalformedResultError, WorkerPool
from ampverify.models.base import Model
from ampverify.models.problem import Problem, Trajectory
from ampverify.signals import is_sampler


class NonFiniteEstimateError(MalformedResultError):
    """The solver returned NaN or infinity in `trajectory`."""

    def __init__(self, message: str, trajectory: Trajectory) -> None:
        super().__init__(message)
        self.trajectory = trajectory


def _list_injectable_keywords(values: Mapping[str, Any]) -> list[str]:
    """The worker turns `seed` into the generator `rng`."""
    return ["rng" if name == "seed" else name for name in values]


def call_function(
    pool: WorkerPool, role: str, arguments: Mapping[str, Any], values: Mapping[str, Any]
) -> np.ndarray:
    """Call the function of `role` with positional `arguments` and the `values` that it names."""
    keywords = _list_injectable_keywords(values)
    return pool.call(role, tuple(arguments), {**values, **arguments}, keywords)


def create_worker_sampler(
    pool: WorkerPool, dtype: type = float
) -> Callable[[int, np.random.Generator], np.ndarray]:
    """Return a `sampler(n, rng)` that calls the function of the role "signal" in `pool`."""

    def sample_in_worker(n: int, rng: np.random.Generator) -> np.ndarray:
        values = {"n": n, "seed": int(rng.integers(2**32)), "complex": dtype is complex}
        return pool.call("signal", ("n", "rng"), values)

    return sample_in_worker


def send_solver_request(
    pool: WorkerPool,
    model: Model,
    problem: Problem,
    step_count: int,
    request_type: str = "call",
    fields: Mapping[str, Any] | None = None,
    role: str = "solver",
) -> dict[str, Any]:
    """Have a worker run the solver on `problem`. `fields` are those of the request's type."""

    def multiply(x: np.ndarray, adjoint: bool) -> np.ndarray:
        """The worker's operator exchanges complex vectors as interleaved real numbers."""
        product = problem.matrix.multiply(x.view(model.dtype), adjoint)
        return np.ascontiguousarray(product).view(float)

    values = problem.get_injected_values()
    request = {
        **values,
        **problem.matrix.get_worker_values(),
        **(fields or {}),
        "role": role,
        "arguments": ("A", "y", "iterations"),
        "injectable": _list_injectable_keywords(values),
        "matrix_shape": problem.matrix.shape,
        "y": problem.y,
        "iterations": step_count,
        "complex": model.dtype is complex,
    }
    return pool.send_request(request_type, f"the {role}", request, multiply)


def run_solver(
    pool: WorkerPool, model: Model, problem: Problem, step_count: int, role: str = "solver"
) -> Trajectory:
    """Run the function of `role` in `pool` on `problem`, for `step_count` steps."""
    reply = send_solver_request(pool, model, problem, step_count, role=role)
    return build_trajectory(model, problem, reply, step_count)


def build_trajectory(
    model: Model, problem: Problem, reply: Mapping[str, Any], step_count: int
) -> Trajectory:
    """Interpret a worker's reply, or raise `MalformedResultError` if its estimates are invalid."""
    histories = [reply[name] for name in ("result", "second") if name in reply]
    trajectory = model.build_trajectory(problem, histories, step_count)
    if (is_invalid := ~np.isfinite(trajectory.estimates)).any():
        step, index = np.argwhere(is_invalid)[0]
        message = f"step {step} holds {trajectory.estimates[step, index]}"
        for name in dict.fromkeys(level.setting for level in model.list_stress_levels()):
            message += f" at {name}={getattr(model, name):g}"
        raise NonFiniteEstimateError(message, trajectory)
    return trajectory


@dataclass(frozen=True)
class SolverExperiment:
    """A solver in `pool`, the model that poses its problems, and the number of steps."""

    pool: WorkerPool
    model: Model
    step_count: int

    def sample_trajectory(
        self, n: int, rng: np.random.Generator, law: Any = None, signal: np.ndarray | None = None
    ) -> Trajectory:
        """Sample a problem as `Model.sample_problem` does, and run the solver on it."""
        problem = self.model.sample_problem(n, rng, law, signal)
        return run_solver(self.pool, self.model, problem, self.step_count)

    def compute_errors(self, trajectory: Trajectory) -> np.ndarray:
        """Return the model's error after each step, or NaN for a problem without a signal."""
        if trajectory.problem.signal is None:
            return np.full(self.step_count, np.nan)
        with np.errstate(all="ignore"):  # a diverging solver overflows
            return self.model.compute_errors(trajectory)


def create_experiment(
    pool: WorkerPool, model: Model, step_count: int, n: int | None = None
) -> SolverExperiment:
    """Return an experiment in which a user's samplers also run in `pool`. `n` is that setting."""
    model = model.bind_workers(pool, n)
    if is_sampler(model.signal):
        model = attrs.evolve(model, signal=create_worker_sampler(pool, model.dtype))
    return SolverExperiment(pool, model, step_count)

"""Request one recorded run from a worker, and hold what the checks read from it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ampverify.models.experiment import SolverExperiment, build_trajectory, send_solver_request
from ampverify.models.problem import Trajectory
from ampverify.stats.moments import compute_excess_kurtosis
from ampverify.worker.recording.readings import Reading


class CoefficientId(NamedTuple):
    """`step` is `FIXED_POINT` for a reading at the fixed point."""

    step: int
    quantity: str
    part: str


@dataclass(frozen=True)
class MeasuredRun:
    """`obstacle` says why nothing was read, if so. `plan` is what later requests can reuse.

    `noise` maps a step to the relative error of the effective noise's variance, and its excess
    kurtosis. `estimate_norms` holds the l1 norm of each estimate over the number of rows.
    """

    errors: np.ndarray
    readings: dict[CoefficientId, Reading]
    unidentifiable_steps: list[int]
    damping: dict[str, float]
    noise: dict[int, tuple[float, float]]
    estimate_norms: np.ndarray
    obstacle: str | None
    plan: Any
    is_random: bool = False  # whether the solver drew a random number
    is_separable: bool = True  # whether its functions act on each row separately


def _summarize_noise(reply: dict[str, Any], signal: np.ndarray) -> dict[int, tuple[float, float]]:
    statistics = {}
    for (step, variance), vector in zip(reply["noise_steps"], reply["pseudo_data"], strict=True):
        noise = vector - signal
        relative_error = float(np.mean(np.abs(noise) ** 2)) / variance - 1
        statistics[step] = relative_error, compute_excess_kurtosis(noise.view(float))
    return statistics


def measure_run(
    experiment: SolverExperiment, plan: Any, n: int, rng: np.random.Generator
) -> tuple[MeasuredRun, Trajectory]:
    """Sample a problem of size `n`, and have a worker record and replay the solver on it."""
    model, step_count = experiment.model, experiment.step_count
    problem = model.sample_problem(n, rng)
    assert problem.ensemble
    fields = {"recording.plan": plan, **problem.ensemble.get_worker_values()}
    reply = send_solver_request(experiment.pool, model, problem, step_count, "record", fields)
    trajectory = build_trajectory(model, problem, reply, step_count)
    noise = {}
    with np.errstate(all="ignore"):  # a diverging solver overflows
        if problem.signal is not None and "noise_steps" in reply:
            noise = _summarize_noise(reply, problem.signal)
        norms = np.abs(trajectory.estimates).sum(axis=1) / problem.matrix.shape[0]
    readings = [Reading(*values) for values in reply.get("readings", ())]
    run = MeasuredRun(
        errors=experiment.compute_errors(trajectory),
        readings={CoefficientId(*reading[:3]): reading for reading in readings},
        unidentifiable_steps=reply.get("unidentifiable", []),
        damping=reply.get("damping", {}),
        noise=noise,
        estimate_norms=norms,
        obstacle=reply.get("obstacle"),
        plan=reply.get("plan"),
        is_random=reply["is_random"],
        is_separable=reply.get("is_separable", True),
    )
    return run, trajectory

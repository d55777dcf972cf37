"""Equation (3.1) of "On Universality of Non-Separable Approximate Message Passing Algorithms".

    z_t = W u_t - sum over s < t of b_ts v_s,      v_t = f_t(z_1, ..., z_t)
    y_t = W' v_t - sum over s <= t of a_ts u_s,    u_(t+1) = g_t(y_1, ..., y_t)

W is m x n with entries of variance 1/m, and u_1 is the start.
"""

from collections.abc import Sequence
from typing import Any

import attrs
lazy import numpy as np

from ampverify.models.base import validate_array_size
from ampverify.models.full_memory import FullMemoryModel
from ampverify.models.measurement import declare_ratio
lazy from ampverify.isolation.worker_pool import MalformedResultError
lazy from ampverify.models.design_matrices import DesignMatrix, sample_iid_matrix
lazy from ampverify.models.problem import Problem, Trajectory
lazy from ampverify.models.solver_output import normalize_history


@attrs.frozen(kw_only=True, slots=False)
class AsymmetricModel(FullMemoryModel):
    name = "asymmetric"
    default_iterations = 10  # each step has two sums

    ratio: float = declare_ratio()

    def sample_measurements(
        self, signal: np.ndarray, rng: np.random.Generator, law: Any
    ) -> tuple[DesignMatrix, np.ndarray]:
        return sample_iid_matrix(law, int(signal.size * self.ratio), signal.size, rng), signal

    def build_trajectory(
        self, problem: Problem, histories: Sequence[np.ndarray], step_count: int
    ) -> Trajectory:
        if len(histories) != 2:
            raise MalformedResultError(
                f"the solver returned shape {histories[0].shape}, not two histories (zs, ys)"
            )
        zs = normalize_history(histories[0], step_count, problem.matrix.shape[:1])
        ys = normalize_history(histories[1], step_count, problem.signal_shape)
        return Trajectory(problem, ys, left_estimates=zs)

    def choose_size(self, n: int | None) -> int:
        return validate_array_size(super().choose_size(n), self.ratio)

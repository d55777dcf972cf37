"""Equation (2.1) of "On Universality of Non-Separable Approximate Message Passing Algorithms".

    z_t = W u_t - sum over s < t of b_ts u_s,    u_(t+1) = f_t(z_1, ..., z_t)

W is symmetric with entries of variance 1/n, and u_1 is the start.
"""

from dataclasses import replace
from typing import Any

lazy import numpy as np

from ampverify.models.full_memory import FullMemoryModel
lazy from ampverify.models.design_matrices import DesignMatrix, sample_wigner_matrix
lazy from ampverify.models.problem import MatrixEnsemble


class SymmetricModel(FullMemoryModel):
    name = "symmetric"

    def sample_measurements(
        self, signal: np.ndarray, rng: np.random.Generator, law: Any
    ) -> tuple[DesignMatrix, np.ndarray]:
        return sample_wigner_matrix(law, signal.size, rng), signal

    def describe_ensemble(self, matrix: DesignMatrix) -> MatrixEnsemble:
        return replace(super().describe_ensemble(matrix), is_symmetric=True)

"""One sampled problem, and a solver's output on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.models.design_matrices import DesignMatrix


@dataclass(frozen=True)
class MatrixEnsemble:
    """What the gate may assume of a problem's matrix, which determines the right coefficients.

    `variances[r, c]` is the variance of the entries in row block r and column block c, without any
    spike. `row_blocks` and `column_blocks` hold the block of each row and column, or are None for a
    single block. With `has_full_memory`, the solver returns its corrected products, as in equations
    (2.1) and (3.1) of "On Universality of Non-Separable Approximate Message Passing Algorithms".
    """

    variances: np.ndarray
    row_blocks: np.ndarray | None = None
    column_blocks: np.ndarray | None = None
    is_symmetric: bool = False
    is_rotationally_invariant: bool = False
    has_full_memory: bool = False

    def get_worker_values(self) -> dict[str, Any]:
        """Return the fields, under names that no keyword of a solver can have."""
        return {f"ensemble.{name}": value for name, value in vars(self).items()}


@dataclass(frozen=True)
class Problem:
    """The input of one solver run. Complex data is held in complex arrays.

    `y` is the solver's second argument: the measurements, or the start. `signal` is the flattened
    ground truth, if it is known. `values` holds what a solver may request by name, and `seed`
    fixes the solver's random state.
    """

    matrix: DesignMatrix
    y: np.ndarray
    signal: np.ndarray | None
    signal_shape: tuple[int, ...]
    values: dict[str, Any]
    seed: int
    ensemble: MatrixEnsemble | None = None  # None if the problem is not for the gate

    def get_signal(self) -> np.ndarray:
        """Return the ground truth, for a computation that cannot do without it."""
        if self.signal is None:
            raise InputError("signal=None, and this check needs the problem's true signal")
        return self.signal

    def get_injected_values(self) -> dict[str, Any]:
        """Return the values that a user's function may request, with the `seed` of its `rng`."""
        values: dict[str, Any] = {"shape": self.signal_shape, "seed": self.seed}
        if self.signal is not None:
            values["signal"] = self.signal
        return values | self.values


@dataclass(frozen=True)
class Trajectory:
    """A solver's output. Row t of each history belongs to step t, and row 0 is zero.

    `pseudo_data` holds the denoiser's inputs, and `left_estimates` the estimates of a left
    singular vector, if the solver returned them.
    """

    problem: Problem
    estimates: np.ndarray
    pseudo_data: np.ndarray | None = None
    left_estimates: np.ndarray | None = None

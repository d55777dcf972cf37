"""The base of the iterations whose functions may depend on all earlier iterates."""

import math
from collections.abc import Sequence
from typing import Any

lazy import numpy as np

from ampverify.errors import InputError
from ampverify.models.base import Model
lazy from ampverify.models.problem import Problem


class FullMemoryModel(Model):
    """There is no signal to recover. The `signal` setting, if it is given, is the start."""

    default_size = 1200  # this and its double have many divisors, and nearly square shapes
    default_iterations = 12  # T steps have about T^2 / 2 coefficients
    has_full_memory = True

    def sample_signal(self, n: int, rng: np.random.Generator) -> np.ndarray:
        if self.signal_source.name == "sparse":
            return rng.standard_normal(n)
        return super().sample_signal(n, rng)

    def _get_grid_shape(self, n: int) -> Sequence[int]:
        """Return the shape in which a spectral or local function can arrange n entries."""
        if len(shape := self.get_signal_shape(n)) == 2:
            return shape
        row_count = max(side for side in range(1, math.isqrt(n) + 1) if n % side == 0)
        return row_count, n // row_count

    def sample_problem(
        self, n: int, rng: np.random.Generator, law: Any = None, signal: np.ndarray | None = None
    ) -> Problem:
        start = self.sample_signal(n, rng) if signal is None else signal
        seed = int(rng.integers(2**32))
        matrix, y = self.sample_measurements(start, rng, law)
        shape = tuple(self._get_grid_shape(start.size))
        return Problem(matrix, y, None, shape, {}, seed, self.describe_ensemble(matrix))

    def list_checks(self) -> list[str]:
        return ["output", "onsager"]

    def validate_external_program(self) -> None:
        raise InputError(f"command cannot be judged under model={self.name}")

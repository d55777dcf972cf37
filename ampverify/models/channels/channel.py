"""The interface of a value of the `channel` setting."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

lazy import numpy as np

DEFAULT_NOISE_VAR = 1e-3
DEFAULT_RATIO = 0.5


@dataclass(frozen=True)
class Channel:
    """y = transform(A x + noise). The variances are those of a whole real or complex entry.

    `output_var` is the mean squared modulus of A x, and `bits` is the setting of that name.
    """

    noise_var: float
    dtype: type = float
    output_var: float = 1.0
    bits: int = 1

    default_noise_var: ClassVar[float] = DEFAULT_NOISE_VAR
    default_ratio: ClassVar[float] = DEFAULT_RATIO
    is_additive: ClassVar[bool] = False  # whether y = A x + noise
    determines_scale: ClassVar[bool] = True  # whether y shows the signal's norm, sign and phase
    needs_start: ClassVar[bool] = False  # whether x = 0 is a fixed point of GAMP
    estimator_name: ClassVar[str | None] = None  # of the estimates-only estimator of real GAMP

    @property
    def component_count(self) -> int:
        return 2 if self.dtype is complex else 1

    @property
    def component_noise_var(self) -> float:
        """The variance of the noise in one real coordinate."""
        return self.noise_var / self.component_count

    @property
    def noise_scale(self) -> float:
        return math.sqrt(self.noise_var)

    @property
    def damping(self) -> float:
        """The weight of each new message with which the Bayes-optimal solvers are stable."""
        return 1.0

    def sample_noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal(self.component_count * count)
        return (noise * math.sqrt(self.component_noise_var)).view(self.dtype)

    def transform(self, noisy: np.ndarray) -> np.ndarray:
        """Return y for `noisy` = A x + noise."""
        raise NotImplementedError

    def compute_score(
        self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of log p(y) in `mean`, and minus its second derivative.

        A x is Gaussian with `mean`, of shape (m, k), and with `variance` in each real coordinate.
        The second array has m rows, and the mean of a row is the value for one real coordinate.
        """
        raise NotImplementedError

    def get_injected_values(self) -> dict[str, Any]:
        """Return what a solver may request by name."""
        return {"noise_var": self.noise_var, "noise_scale": self.noise_scale}

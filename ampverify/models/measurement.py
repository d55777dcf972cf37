"""The base of the models that measure a signal through an m x n matrix and a channel."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import attrs
lazy import numpy as np

from ampverify.errors import InputError
from ampverify.models.base import MAX_COLUMN_COUNT, Model, StressLevel, validate_array_size
from ampverify.models.channels import Channel, GaussianChannel
from ampverify.models.channels.channel import DEFAULT_NOISE_VAR, DEFAULT_RATIO
from ampverify.models.matrices import MATRIX_FAMILIES, MatrixFamily
from ampverify.models.setting import declare_setting
lazy from ampverify.models.bayes.gamp import run_bayes_gamp
lazy from ampverify.models.bayes.vamp import run_bayes_vamp
lazy from ampverify.models.design_matrices import DesignMatrix, multiply_columns
lazy from ampverify.models.error_measures import compute_aligned_errors
lazy from ampverify.models.problem import MatrixEnsemble, Problem, Trajectory
lazy from ampverify.signals.prior import MixturePrior

NOISE_VAR_LIMITS = (1e-12, 1e6)
RATIO_LIMITS = (0.05, 4)
_MIN_DEFAULT_SIZE = 400
_START_OVERLAP = 0.5  # the fraction of the signal's energy that `start` explains


def declare_ratio(default: Any = DEFAULT_RATIO, default_text: str | None = None) -> Any:
    return declare_setting(
        default,
        "The number of rows per column, m/n.",
        value_type=float,
        limits=RATIO_LIMITS,
        default_text=default_text,
    )


def declare_matrix(default: str, is_offered: Callable[[type[MatrixFamily]], bool]) -> Any:
    choices = tuple(name for name, family in MATRIX_FAMILIES.items() if is_offered(family))
    return declare_setting(default, "The law of A.", choices=choices)


def declare_complex(default: bool) -> Any:
    description = "Make A, the signal and the noise complex."
    return declare_setting(default, description, value_type=bool, negation="real")


@attrs.frozen(kw_only=True, slots=False)
class MeasurementModel(Model):
    """y = A x + Gaussian noise, where a subclass may replace the matrix or the channel."""

    ratio: float = declare_ratio()
    noise_var: float = declare_setting(
        DEFAULT_NOISE_VAR, "The variance of the noise.", value_type=float, limits=NOISE_VAR_LIMITS
    )
    matrix: str = declare_matrix("iid", lambda family: family.suits_amp)
    complex: bool = declare_complex(False)
    columns: int = declare_setting(
        1,
        "The number of measurement vectors. With more than one, y and the signal have columns.",
        value_type=int,
        limits=(1, MAX_COLUMN_COUNT),
    )

    @property
    def dtype(self) -> type:
        return complex if self.complex else float

    @property
    def column_count(self) -> int:
        return self.columns

    @property
    def matrix_family(self) -> MatrixFamily:
        return MATRIX_FAMILIES[self.matrix](self.dtype)

    @property
    def channel_type(self) -> type[Channel]:
        return GaussianChannel

    @property
    def is_plain(self) -> bool:
        """Whether there is one measurement vector, and A has identically distributed entries."""
        return self.columns == 1 and self.matrix_family.is_iid

    # Sampling

    def get_row_count(self, n: int) -> int:
        multiple = self.matrix_family.row_multiple
        return int(n * self.ratio) // multiple * multiple

    def sample_matrix(self, n: int, rng: np.random.Generator, law: Any) -> DesignMatrix:
        return self.matrix_family.sample(self.get_row_count(n), n, rng, law)

    def describe_ensemble(self, matrix: DesignMatrix) -> MatrixEnsemble:
        ensemble = self.matrix_family.describe_ensemble(*matrix.shape)
        return replace(ensemble, is_rotationally_invariant=self.is_rotationally_invariant)

    def create_channel(self, signal: np.ndarray) -> Channel:
        measurement_count = self.get_row_count(signal.size // self.columns) * self.columns
        output_var = float(np.vdot(signal, signal).real) / measurement_count
        return self.channel_type(self.noise_var, self.dtype, output_var)

    def sample_measurements(
        self, signal: np.ndarray, rng: np.random.Generator, law: Any
    ) -> tuple[DesignMatrix, np.ndarray]:
        channel, n = self.create_channel(signal), signal.size // self.columns
        noise = channel.sample_noise(self.get_row_count(n) * self.columns, rng)
        matrix = self.sample_matrix(n, rng, law)
        noiseless = multiply_columns(matrix, self.arrange_columns(signal))
        return matrix, channel.transform(noiseless + self.arrange_columns(noise))

    def compute_injected_values(self, signal: np.ndarray) -> dict[str, Any]:
        channel = self.create_channel(signal)
        values = super().compute_injected_values(signal) | channel.get_injected_values()
        return values | {"snr": channel.output_var / self.noise_var}

    def sample_problem(
        self, n: int, rng: np.random.Generator, law: Any = None, signal: np.ndarray | None = None
    ) -> Problem:
        problem = super().sample_problem(n, rng, law, signal)
        if not self.channel_type.needs_start:
            return problem
        # A Gaussian signal then has the posterior mean `start` and variance `start_var`.
        signal = problem.get_signal()
        start_var = (1 - _START_OVERLAP) * float(np.mean(np.abs(signal) ** 2))
        start_rng = np.random.default_rng([problem.seed, 2])  # the same start for every `law`
        noise_channel = GaussianChannel(_START_OVERLAP * start_var, self.dtype)
        start = _START_OVERLAP * signal + noise_channel.sample_noise(signal.size, start_rng)
        values = {"start": self.arrange_columns(start), "start_var": start_var}
        return replace(problem, values=problem.values | values)

    # What the gate checks

    def compute_errors(self, trajectory: Trajectory) -> np.ndarray:
        if self.channel_type.determines_scale:
            return super().compute_errors(trajectory)
        return compute_aligned_errors(trajectory, trajectory.problem.matrix.shape[1])

    def describe_prior(self, problem: Problem) -> MixturePrior:
        return self.signal_source.describe_prior(problem.get_signal().reshape(-1, self.columns))

    def compute_bayes_estimate(self, problem: Problem, step_count: int) -> np.ndarray:
        solve = run_bayes_vamp if self.is_rotationally_invariant else run_bayes_gamp
        channel = self.create_channel(problem.get_signal())
        return solve(problem, self.describe_prior(problem), channel, step_count)

    def list_checks(self) -> list[str]:
        has_law = self.matrix_family.has_entry_law
        return [check for check in super().list_checks() if has_law or check != "laws"]

    def list_denoiser_checks(self) -> list[str]:
        """The `divergence` check calls a denoiser of real vectors."""
        return ["divergence"] if self.columns == 1 and not self.complex else []

    def list_stress_levels(self) -> list[StressLevel]:
        return [StressLevel("noise_var", value) for value in (1e-8, 1e-6, 100.0)]

    def validate_external_program(self) -> None:
        if self.columns > 1:
            raise InputError(f"command cannot be combined with columns={self.columns}")

    # Sizes

    @property
    def size_multiple(self) -> int:
        return super().size_multiple * self.matrix_family.column_multiple

    def get_default_size(self) -> int:
        """Complex data and a channel with more rows keep about the default number of entries."""
        scale = math.sqrt(DEFAULT_RATIO / self.channel_type.default_ratio) / self.component_count
        return max(_MIN_DEFAULT_SIZE, round(self.default_size * scale))

    def choose_size(self, n: int | None) -> int:
        return validate_array_size(super().choose_size(n), self.ratio)

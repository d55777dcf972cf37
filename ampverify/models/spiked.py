"""Low-rank estimation: Y = (snr/n) U V' + W, with signs in U and V. If Y is symmetric, U = V."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
lazy import numpy as np
lazy from scipy.sparse import linalg

from ampverify.errors import InputError
from ampverify.models import base
from ampverify.models.base import MAX_COLUMN_COUNT, EstimatorChoice, Model, StressLevel
from ampverify.models.channels.channel import DEFAULT_NOISE_VAR
from ampverify.models.measurement import RATIO_LIMITS
from ampverify.models.setting import declare_setting
lazy from ampverify.models.bayes.low_rank import run_bayes_low_rank_amp
lazy from ampverify.models.bayes.posterior import Posterior
lazy from ampverify.models.design_matrices import (
    DenseMatrix,
    DesignMatrix,
    sample_iid_matrix,
    sample_wigner_matrix,
)
lazy from ampverify.models.error_measures import compute_aligned_errors
lazy from ampverify.models.problem import MatrixEnsemble, Problem, Trajectory
lazy from ampverify.models.solver_output import normalize_history
lazy from ampverify.signals.prior import MixturePrior, fit_prior

_START_OVERLAP = 0.1  # a, in start = a v + sqrt(a) N(0, 1)
_DEFAULT_SNR = 1.6  # as a multiple of the threshold of detection, ratio^(-1/4)
_BLOCK_ROW_COUNT = 64  # the whole spike as one array would double the memory


def _get_default_snr(model: SpikedModel) -> float:
    return _DEFAULT_SNR / (model.ratio or 1) ** 0.25


def _sample_signs(shape: int | tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    return rng.choice([-1.0, 1.0], shape)


def _sample_start(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The overlaps with `signal` equal their means, which reduces the variance of early steps."""
    orthogonal_noise = noise - signal @ np.linalg.lstsq(signal, noise)[0]
    return _START_OVERLAP * signal + math.sqrt(_START_OVERLAP) * orthogonal_noise


@attrs.frozen(kw_only=True, slots=False)
class SpikedModel(Model):
    name = "spiked"
    default_size = 1000
    suggested_options: ClassVar = {}

    ratio: float | None = declare_setting(
        None,
        "The number of rows per column of a rectangular Y.",
        value_type=float,
        limits=RATIO_LIMITS,
        default_text="symmetric",
    )
    snr: float = declare_setting(
        attrs.Factory(_get_default_snr, takes_self=True),
        "The strength of the spike.",
        value_type=float,
        limits=(0.01, 100),
        default_text="1.6 / ratio^(1/4)",
    )
    start: str = declare_setting(
        "given",
        "Whether the start is a noisy copy of the signal or the top eigenvector.",
        choices=("given", "spectral"),
    )
    rank: int = declare_setting(
        1,
        "The rank of the spike. Above 1, the start and the signal have that many columns.",
        value_type=int,
        limits=(1, MAX_COLUMN_COUNT),
    )

    @property
    def column_count(self) -> int:
        return self.rank

    def sample_signal(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Signs replace the default signal."""
        if self.signal_source.name == "sparse":
            return _sample_signs(n * self.rank, rng)
        return super().sample_signal(n, rng)

    def sample_measurements(
        self, signal: np.ndarray, rng: np.random.Generator, law: Any
    ) -> tuple[DenseMatrix, np.ndarray]:
        right = signal.reshape(-1, self.rank)
        n = len(right)
        m = n if self.ratio is None else int(n * self.ratio)
        start = _sample_start(right, rng.standard_normal(right.shape))
        left = _sample_signs((m, self.rank), rng)
        if self.ratio is None:
            entries, left = sample_wigner_matrix(law, n, rng).toarray(), right
        else:
            entries = sample_iid_matrix(law, m, n, rng).toarray()
            entries *= math.sqrt(m / n)
        for first_row in range(0, m, _BLOCK_ROW_COUNT):
            rows = slice(first_row, first_row + _BLOCK_ROW_COUNT)
            entries[rows] += np.dot(left[rows], right.T) * (self.snr / n)
        if self.start == "spectral":
            start = math.sqrt(n) * self._compute_top_vectors(entries, rng)
        return DenseMatrix(entries), self.arrange_columns(start.ravel())

    def _compute_top_vectors(self, entries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return them as columns, from the largest value down."""
        initial_vector = rng.normal(size=min(entries.shape))
        if self.ratio is None:
            values, vectors = linalg.eigsh(entries, self.rank, which="LA", v0=initial_vector)
        else:
            _, values, right_vectors = linalg.svds(entries, self.rank, v0=initial_vector)
            vectors = right_vectors.T
        return vectors[:, np.argsort(-values)]

    def describe_ensemble(self, matrix: DesignMatrix) -> MatrixEnsemble:
        return MatrixEnsemble(np.array([[1 / matrix.shape[1]]]), is_symmetric=self.ratio is None)

    def compute_injected_values(self, signal: np.ndarray) -> dict[str, Any]:
        # The solver contract offers a noise level under every model, although W does not use it.
        return super().compute_injected_values(signal) | {
            "snr": self.snr,
            "noise_var": DEFAULT_NOISE_VAR,
            "noise_scale": math.sqrt(DEFAULT_NOISE_VAR),
        }

    def build_trajectory(
        self, problem: Problem, histories: Sequence[np.ndarray], step_count: int
    ) -> Trajectory:
        """A solver for a rectangular Y returns the histories of u and of v."""
        if self.ratio is None or len(histories) == 1:
            return super().build_trajectory(problem, histories, step_count)
        left, right = histories
        row_count = problem.matrix.shape[0]
        left_shape = (row_count, self.rank) if self.rank > 1 else (row_count,)
        return Trajectory(
            problem,
            normalize_history(right, step_count, problem.signal_shape),
            left_estimates=normalize_history(left, step_count, left_shape),
        )

    def compute_errors(self, trajectory: Trajectory) -> np.ndarray:
        return compute_aligned_errors(trajectory, trajectory.problem.matrix.shape[1])

    def describe_prior(self, problem: Problem) -> MixturePrior:
        return fit_prior(problem.get_signal())

    def compute_bayes_estimate(self, problem: Problem, step_count: int) -> np.ndarray:
        """It begins at a noisy copy of the signal, and does not use that as side information."""
        signal, prior = problem.get_signal().reshape(-1, self.rank), self.describe_prior(problem)
        noise = np.random.default_rng([problem.seed, 2]).standard_normal(signal.shape)
        v = _sample_start(signal, noise) / _START_OVERLAP
        start = Posterior(*prior.denoise(v, 1 / _START_OVERLAP))
        if self.ratio is None:
            priors, product_count = (prior, prior), step_count
        else:
            signs = MixturePrior(np.array([0.5, 0.5]), np.array([[-1.0], [1.0]]), np.zeros(2))
            priors, product_count = (signs, prior), 2 * step_count
        return run_bayes_low_rank_amp(problem.matrix, start, priors, self.snr, product_count)

    def list_stress_levels(self) -> list[StressLevel]:
        strong = StressLevel("snr", 40.0)
        if self.start == "spectral":  # a weak spike leaves no eigenvector to start from
            return [strong]
        return [StressLevel("snr", 0.2), strong]

    def select_estimator(self) -> EstimatorChoice | None:
        options = {
            "is_rectangular": self.ratio is not None,
            "has_spectral_start": self.start == "spectral",
        }
        return EstimatorChoice("rank-one", options) if self.rank == 1 else None

    def validate_external_program(self) -> None:
        if self.ratio is not None:
            raise InputError(
                f"command cannot return the two histories of a spike with ratio={self.ratio:g}"
            )
        if self.rank > 1:
            raise InputError(f"command cannot be combined with rank={self.rank}")

    def choose_size(self, n: int | None) -> int:
        return base.validate_array_size(super().choose_size(n), self.ratio or 1)

"""The interface of a model, with the defaults that most models keep."""

# ruff: noqa: RUF009  # a declaration returns an attrs field, not a shared default

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import attrs
lazy import numpy as np

from ampverify.errors import InputError
from ampverify.models.setting import declare_setting
lazy from ampverify.isolation.worker_pool import WorkerPool
lazy from ampverify.models.design_matrices import DesignMatrix
lazy from ampverify.models.error_measures import compute_squared_errors
lazy from ampverify.models.problem import MatrixEnsemble, Problem, Trajectory
lazy from ampverify.models.solver_output import normalize_history
lazy from ampverify.signals import Signal, resolve_signal
lazy from ampverify.signals.prior import MixturePrior

MAX_ARRAY_SIDE = 10_000  # at twice this size, which confirms a failure, an array takes gigabytes
MAX_COLUMN_COUNT = 16  # the gate reads the square of this many coefficients at each step
_SMALL_DIMENSION = 800  # real coordinates, enough for the checks that have wide margins
_SIDE_MULTIPLE = 8  # block and wavelet denoisers need sides that they can divide


class StressLevel(NamedTuple):
    """An extreme value of one setting, at which every estimate must still be finite.

    Attributes
    ----------
    setting : str
        The name of one of the model's numeric settings.
    value : float
        The extreme value.

    Examples
    --------
    >>> from ampverify.models import StressLevel
    >>> StressLevel("noise_var", 1e-8).value
    1e-08
    """

    setting: str
    value: float


class EstimatorChoice(NamedTuple):
    """The estimator that infers a solver's coefficients from its estimates.

    Attributes
    ----------
    name : str
        A key of `ampverify.gate.estimators.ESTIMATORS`.
    options : mapping
        The keyword arguments of that estimator.

    Examples
    --------
    >>> from ampverify.models import EstimatorChoice
    >>> EstimatorChoice("linear").name
    'linear'
    """

    name: str
    options: Mapping[str, Any] = MappingProxyType({})


@attrs.frozen(kw_only=True, slots=False)
class Model:
    """A family of problems: its settings, sampler, error measure, stress levels and checks.

    A subclass implements `sample_measurements`. If it declares settings with
    `declare_setting`, decorate it with `attrs.frozen(kw_only=True)`.

    Parameters
    ----------
    signal : str, path, array or callable
        The name of a built-in signal, a file, an array, or a `sampler(n, rng)`.
    sparsity : float
        The fraction of non-zero entries, or of non-zero singular values.

    Attributes
    ----------
    name : str
        The value of the `model` setting that selects a registered model.
    default_size : int
        The signal length when `n` is not set.
    default_iterations : int
        The number of steps when `iterations` is not set.
    has_full_memory : bool
        Whether the solver returns its corrected products, whose functions may have any memory.
    is_rotationally_invariant : bool
        Whether the solver is judged as VAMP, and not by the rule for independent entries.
    suggested_options : mapping or None
        The settings with which the gate tries this model on a solver that fits no other. With
        None, the gate never suggests it.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.models import Model
    >>> from ampverify.models.design_matrices import sample_iid_matrix
    >>> class NoiselessModel(Model):
    ...     name = "noiseless"
    ...     def sample_measurements(self, signal, rng, law):
    ...         matrix = sample_iid_matrix(law, signal.size // 2, signal.size, rng)
    ...         return matrix, matrix.multiply(signal)
    >>> NoiselessModel().sample_problem(200, np.random.default_rng(0)).y.shape
    (100,)
    """

    name: ClassVar[str] = "custom"
    default_size: ClassVar[int] = 2000
    default_iterations: ClassVar[int] = 25
    has_full_memory: ClassVar[bool] = False
    is_rotationally_invariant: ClassVar[bool] = False
    suggested_options: ClassVar[Mapping[str, Any] | None] = None

    signal: Any = declare_setting(
        "sparse",
        "The signal: sparse, sparc, image, low-rank, a file, an array, or your sampler(n, rng).",
        metavar="NAME",
        is_external=True,
        convert=lambda _, value: value,  # `signal_source` validates it, which needs NumPy
    )
    sparsity: float = declare_setting(
        0.1,
        "The fraction of non-zero entries, or of non-zero singular values.",
        value_type=float,
        limits=(0.01, 1),
    )

    @property
    def dtype(self) -> type:
        """The type of the data, `float` or `complex`."""
        return float

    @property
    def column_count(self) -> int:
        """The number of columns of the signal and of each estimate."""
        return 1

    # Sampling

    def bind_workers(self, pool: WorkerPool, n: int | None) -> Model:
        """Return the model to sample from, once `pool` has the user's functions."""
        return self

    @cached_property
    def signal_source(self) -> Signal:
        return resolve_signal(self.signal, self.sparsity)

    def sample_signal(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return a flattened signal: `column_count` columns, each of `get_signal_shape(n)`."""
        shape, source = self.get_signal_shape(n), self.signal_source
        if self.column_count == 1:
            return source.sample(shape, rng, self.dtype).ravel()
        return source.sample_columns(shape[0], self.column_count, rng, self.dtype).ravel()

    def arrange_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the flat array `values` as a solver receives it: a vector, or several columns."""
        return values.reshape(-1, self.column_count) if self.column_count > 1 else values

    def sample_measurements(
        self, signal: np.ndarray, rng: np.random.Generator, law: Any
    ) -> tuple[DesignMatrix, np.ndarray]:
        """Return the solver's first two arguments, with the model's own matrix if `law` is None.

        Sample the noise before the matrix, so that every law gets the same noise.
        """
        raise InputError(f"model={type(self).__name__} must implement sample_measurements")

    def describe_ensemble(self, matrix: DesignMatrix) -> MatrixEnsemble:
        """Return the law of `matrix`. By default its entries are independent, of variance 1/m."""
        return MatrixEnsemble(
            np.array([[1 / matrix.shape[0]]]),
            is_rotationally_invariant=self.is_rotationally_invariant,
            has_full_memory=self.has_full_memory,
        )

    def compute_injected_values(self, signal: np.ndarray) -> dict[str, Any]:
        """Return what a solver may request by name, beside `signal`, `shape` and `rng`."""
        values: dict[str, Any] = {"sparsity": float(np.mean(signal != 0))}
        if self.signal_source.section_size > 1:
            values["section_size"] = self.signal_source.section_size
        return values

    def sample_problem(
        self, n: int, rng: np.random.Generator, law: Any = None, signal: np.ndarray | None = None
    ) -> Problem:
        """Return a problem of about `n` unknowns, with entries of `law` and `signal` if given."""
        if signal is None:
            signal = self.sample_signal(n, rng)
        seed = int(rng.integers(2**32))
        matrix, y = self.sample_measurements(signal, rng, law)
        values, ensemble = self.compute_injected_values(signal), self.describe_ensemble(matrix)
        if ensemble.variances.size > 1:
            values["block_variances"] = ensemble.variances
        shape = self.get_signal_shape(n)
        if self.column_count > 1:
            values["signal"] = self.arrange_columns(signal)
            shape = values["signal"].shape
        return Problem(matrix, y, signal, shape, values, seed, ensemble)

    # The solver's output

    def build_trajectory(
        self, problem: Problem, histories: Sequence[np.ndarray], step_count: int
    ) -> Trajectory:
        """Interpret the solver's result: its estimates, and optionally its pseudo-data."""
        shape = problem.signal_shape
        return Trajectory(problem, *(normalize_history(h, step_count, shape) for h in histories))

    def compute_errors(self, trajectory: Trajectory) -> np.ndarray:
        """Return the error after each step, scaled so that an estimate of zero has error 1."""
        return compute_squared_errors(trajectory)

    # What the gate checks

    def list_checks(self) -> list[str]:
        """Return the ids of the checks that apply, which are keys of `ampverify.gate.CHECKS`."""
        return ["output", "onsager", "progress", "extreme-snr", "laws", "reference"]

    def describe_prior(self, problem: Problem) -> MixturePrior | None:
        """Return the law of the signal of `problem`, if `compute_bayes_estimate` uses one."""
        return None

    def compute_bayes_estimate(self, problem: Problem, step_count: int) -> np.ndarray | None:
        """Return the estimate of Bayes-optimal AMP after `step_count` steps, if it is known."""
        return None

    def list_stress_levels(self) -> list[StressLevel]:
        """Return the levels of the `extreme-snr` check, which is omitted if there are none."""
        return []

    def select_estimator(self) -> EstimatorChoice | None:
        """Return the estimates-only estimator of this model's recursion, if there is one."""
        return None

    def validate_external_program(self) -> None:
        """Raise `InputError` if these problems cannot be sent to a program as files."""

    # Sizes

    @property
    def component_count(self) -> int:
        """The number of real numbers in one coordinate."""
        return 2 if self.dtype is complex else 1

    @property
    def size_multiple(self) -> int:
        """The number that must divide the length of a vector."""
        return self.signal_source.section_size

    def get_default_size(self) -> int:
        """Return the signal length when `n` is not set."""
        return self.default_size

    def get_signal_shape(self, n: int) -> tuple[int, ...]:
        """Return the shape of a signal with about `n` entries."""
        if self.signal_source.ndim != 2:
            return (self.size_multiple * max(1, round(n / self.size_multiple)),)
        if self.column_count > 1:
            raise InputError(
                f"signal={self.signal_source.name!r} is a matrix, and cannot be one of "
                f"{self.column_count} columns"
            )

        def round_side(length: float) -> int:
            return _SIDE_MULTIPLE * max(1, round(length / _SIDE_MULTIPLE))

        row_count = round_side(math.sqrt(n * self.signal_source.aspect_ratio))
        return row_count, round_side(n / row_count)

    def round_size(self, n: float) -> int:
        """Return the number of entries in a signal with about `n` entries."""
        return math.prod(self.get_signal_shape(round(n)))

    def choose_size(self, n: int | None) -> int:
        """Return the signal length for the setting `n`, or raise `InputError` if too large."""
        return validate_array_size(self.round_size(n or self.get_default_size()), 1)

    def choose_small_size(self, n: int | None) -> int:
        """Return the length for checks with wide margins. A solver may depend on a given `n`."""
        return n or min(self.choose_size(None), _SMALL_DIMENSION // self.component_count)


def validate_array_size(n: int, ratio: float) -> int:
    """Return `n`, if a matrix with `n` columns and `ratio * n` rows fits the limit on arrays."""
    if n * max(1, ratio) > MAX_ARRAY_SIDE:
        raise InputError(
            f"n={n} needs `operators`; an array has at most {MAX_ARRAY_SIDE} rows and columns"
        )
    return n

"""The definition of a study, its validation, and its TOML form."""

import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ampverify.errors import InputError, require_known, require_within
lazy from ampverify.amp.risk import BAYES
lazy from ampverify.ensembles import as_law
lazy from ampverify.signals import is_sampler, is_signal_file

STATISTICS = ("bias", "variance", "fourth-moment")
DEFAULT_ROUND_COUNT = 20
CODE_FIELDS = ("function", "solver", "prediction", "denoiser", "problem")
PROBLEM_FIELDS = (
    *("model", "problem", "signal", "sparsity", "ratio", "noise_var", "channel", "matrix"),
    *("condition", "snr", "start", "rank", "columns", "complex", "operators", "bits"),
)
_OPTIONAL_NUMBERS = ("rounds", "minutes")
_MIN_SIZE_COUNT, _MIN_SIZE_RATIO = 3, 4  # the fewest that give a slope with a useful interval


class _Range(NamedTuple):
    number_type: type
    minimum: float
    maximum: float


_SIZE_RANGE = _Range(Integral, 8, 2**20)
_RANGES = {
    "steps": _Range(Integral, 1, 50),
    "moment": _Range(Integral, 2, 4),
    "rounds": _Range(Integral, 1, 10**5),
    "minutes": _Range(Real, 1e-3, 1e5),
    "distance": _Range(Real, 1e-9, 1e3),
    "seed": _Range(Integral, 0, 2**128),
    "timeout": _Range(Real, 1e-3, 1e6),
}


def _convert_to_python(value: Any) -> Any:
    """Replace NumPy scalars and arrays, which JSON rejects and which print differently."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list):
        return list(map(_convert_to_python, value))
    if isinstance(value, tuple):
        return tuple(map(_convert_to_python, value))
    return value


def _is_nonempty_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | Mapping) and len(value) > 0


def _is_coefficient(value: Any) -> bool:
    try:
        return not isinstance(value, bool) and math.isfinite(value)
    except OverflowError, TypeError:
        return False


@dataclass(frozen=True)
class Study:
    """An experiment that measures how fast AMP approaches state evolution as n grows.

    Give exactly one of `function`, `polynomials`, `solver` and `denoiser`, or a solver with its
    denoiser. Code of your own runs in a separate process, so that a crash or a hang is reported
    and loses no finished round.

    Parameters
    ----------
    title : str
        The heading of the study's section in the report.
    function : callable or str, optional
        The nonlinearity f(x) of symmetric AMP, started from all ones. A string is a recipe such
        as ``"Tanh()"``, or ``"file.py:name"``.
    polynomials : list of lists of float, optional
        The coefficients of each step of the entrywise iteration, lowest degree first.
    solver : callable or str, optional
        ``solve(A, y, iterations)`` as the gate takes it. The gate judges it first, and then its
        last mean squared error is measured.
    prediction : callable or str, optional
        ``predict(iterations)``, which returns the solver's mean squared error at each step. By
        default the reference is the state evolution of `denoiser`, or without one the same solver
        on Gaussian matrices.
    laws : list
        The distributions of the matrix entries, as names or `scipy.stats` distributions.
    sizes : list of int
        Three or more values of n. The largest must be at least four times the smallest.
    statistics : list of str
        Any of ``"bias"``, ``"variance"`` and ``"fourth-moment"``.
    steps : int
        The iterate that is measured.
    moment : int
        The empirical moment of that iterate that is measured: 2, 3 or 4.
    rounds : int, optional
        The number of rounds, each of about 32 replicates for every size. The default is 20.
    minutes : float, optional
        A time budget in place of `rounds`.
    distance : float
        The report states the n at which each statistic is within this distance of its limit.
    seed : int
        The seed that fixes the result.
    timeout : float
        The seconds allowed for one call of `solver` or `prediction`, for one replicate of
        `function` or `denoiser`, or for one state evolution.
    denoiser : callable or str, optional
        ``denoise(v, sigma)``, or ``"bayes"``. Without `solver`, linear AMP runs with it.
    transition_sizes : list of int, optional
        The values of n at which the phase transition of `denoiser` is simulated. By default it
        is not.
    model, problem, signal, sparsity, ratio, noise_var : optional
        The problems of a solver or denoiser, as the gate's settings of the same names define them.
    channel, bits, matrix, condition, snr, start, rank, columns, complex, operators : optional
        The further settings of the gate's models.

    Raises
    ------
    InputError
        If a value has the wrong type or is out of range.

    Examples
    --------
    >>> from ampverify.studies import Study
    >>> Study(function="Tanh()", sizes=[256, 64, 128]).sizes
    (64, 128, 256)
    """

    title: str = "Convergence to state evolution"
    function: Any = None
    polynomials: Any = None
    solver: Any = None
    prediction: Any = None
    laws: Any = ("gaussian", "rademacher", "skewed")
    sizes: Any = (64, 144, 256, 576, 1024)
    statistics: Any = STATISTICS
    steps: int = 2
    moment: int = 3
    rounds: int | None = None
    minutes: float | None = None
    distance: float = 0.01
    seed: int = 0
    timeout: float = 60
    denoiser: Any = None
    transition_sizes: Any = None
    model: Any = None
    problem: Any = None
    signal: Any = None
    sparsity: Any = None
    ratio: Any = None
    noise_var: Any = None
    channel: Any = None
    bits: Any = None
    matrix: Any = None
    condition: Any = None
    snr: Any = None
    start: Any = None
    rank: Any = None
    columns: Any = None
    complex: Any = None
    operators: Any = None

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _convert_to_python(getattr(self, field.name)))
        self._validate_types()
        self._validate_combination()
        sizes = sorted(set(self.sizes))
        if len(sizes) < _MIN_SIZE_COUNT or sizes[-1] < _MIN_SIZE_RATIO * sizes[0]:
            raise InputError(
                f"sizes={sizes} must hold at least {_MIN_SIZE_COUNT} sizes, with the largest at "
                f"least {_MIN_SIZE_RATIO} times the smallest"
            )
        object.__setattr__(self, "sizes", tuple(sizes))
        if self.transition_sizes is not None:
            object.__setattr__(self, "transition_sizes", tuple(sorted(set(self.transition_sizes))))
        # A law's repr labels its random stream, and that of a SciPy distribution has an address.
        laws = []
        for law in self.laws:
            validated_law = as_law(law)
            laws.append(law if isinstance(law, str) else validated_law)
        object.__setattr__(self, "laws", tuple(dict.fromkeys(laws)))

    def _validate_types(self) -> None:
        if not isinstance(self.title, str):
            raise InputError(f"title={self.title!r} must be a string")
        size_fields = ["sizes"] if self.transition_sizes is None else ["sizes", "transition_sizes"]
        for name in ("laws", "statistics", *size_fields):
            if not _is_nonempty_list(value := getattr(self, name)):
                raise InputError(f"{name}={value!r} must be a list that is not empty")
        for name in size_fields:
            for size in getattr(self, name):
                require_within(name, size, *_SIZE_RANGE)
        for name, limits in _RANGES.items():
            if (value := getattr(self, name)) is not None or name not in _OPTIONAL_NUMBERS:
                require_within(name, value, *limits)
        require_known(map(str, self.statistics), STATISTICS, "a statistic")
        for name, value in self.get_code().items():
            if not (isinstance(value, str) or callable(value)):
                raise InputError(f"{name}={value!r} must be a function, or 'file.py:name'")
        if self.polynomials is not None and not (
            _is_nonempty_list(self.polynomials)
            and all(map(_is_nonempty_list, self.polynomials))
            and all(_is_coefficient(value) for row in self.polynomials for value in row)
        ):
            raise InputError(f"polynomials={self.polynomials!r} must be lists of coefficients")

    def _validate_combination(self) -> None:
        has_problems = self.solver is not None or self.denoiser is not None
        if [self.function is not None, self.polynomials is not None, has_problems].count(True) != 1:
            raise InputError(
                "a study needs exactly one of function, polynomials, solver and denoiser, or a "
                "solver with its denoiser"
            )
        for name, value in self.get_problem_settings().items():
            if not has_problems:
                raise InputError(f"{name}={value!r:.60} needs `solver` or `denoiser`")
        if self.transition_sizes is not None and self.denoiser is None:
            raise InputError(f"transition_sizes={self.transition_sizes} needs `denoiser`")
        if self.rounds and self.minutes:
            raise InputError(f"give rounds={self.rounds} or minutes={self.minutes}, not both")
        if self.prediction is not None and self.solver is None:
            raise InputError(f"prediction={self.prediction!r} needs `solver`")

    def get_code(self) -> dict[str, Any]:
        """Return the settings that hold a function or the name of one, by name."""
        values = {name: getattr(self, name) for name in CODE_FIELDS}
        if isinstance(self.denoiser, str) and self.denoiser == BAYES:
            del values["denoiser"]
        if self.signal is not None and is_sampler(self.signal):
            values["signal"] = self.signal
        return {name: value for name, value in values.items() if value is not None}

    def get_problem_settings(self) -> dict[str, Any]:
        """Return the settings of the gate's problems that are set, by name."""
        values = {name: getattr(self, name) for name in PROBLEM_FIELDS}
        return {name: value for name, value in values.items() if value is not None}


def read_study(path: Path | str) -> Study:
    """Read a study from a TOML file whose keys are the parameters of `Study`.

    Parameters
    ----------
    path : pathlib.Path or str
        The file. A ``"file.py:name"`` or a signal file in it is relative to the file's directory.

    Returns
    -------
    Study
        The validated study.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from ampverify.studies import read_study
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "study.toml")
    ...     _ = path.write_text('function = "Tanh()"')
    ...     read_study(path).function
    'Tanh()'
    """
    path = Path(path)
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} cannot be read as UTF-8 TOML: {error}") from None
    require_known(table, [field.name for field in fields(Study)], f"a key of a study, in {path}")
    study = Study(**table)
    absolute_targets: dict[str, Any] = {
        name: str(path.resolve().parent / target.replace("\\", "/"))
        for name, target in (study.get_code() | study.get_problem_settings()).items()
        if isinstance(target, str) and (".py:" in target or is_signal_file(target))
    }
    return replace(study, **absolute_targets)

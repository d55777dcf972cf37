"""The interface of a check, and what a check receives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ampverify.gate.diagnosis import Diagnosis
from ampverify.gate.sample import MainSample
from ampverify.models import Model
from ampverify.models.experiment import SolverExperiment
from ampverify.models.problem import Trajectory
from ampverify.stats.confirmation import TwoStageTest
from ampverify.stats.results import CheckResult, select_worst_result
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

_REFERENCE_DIMENSION = 2000  # the number of real coordinates at which the margins were measured
_MARGIN_EXPONENT = 0.6  # between those of sampling noise, n^-1/2, and of bias, 1/n


class Sizes(NamedTuple):
    """The signal lengths of the two stages of a test."""

    screening: int
    confirmation: int


def choose_sizes(model: Model, n: int) -> Sizes:
    """Return valid sizes near `n` and near 2 n."""
    screening = model.round_size(n)
    # The sides of a matrix are rounded, often upwards.
    factor = 2 if len(model.get_signal_shape(n)) == 1 else 1.8
    return Sizes(screening, max(model.round_size(screening), model.round_size(screening * factor)))


@dataclass(frozen=True)
class CheckContext:
    """`small_sizes` serve checks with wide margins. Each getter computes its value once."""

    experiment: SolverExperiment
    runner: Runner
    stream: Stream
    test: TwoStageTest
    sizes: Sizes
    small_sizes: Sizes
    get_example: Callable[[], Trajectory]
    get_main_sample: Callable[[], MainSample]
    reference: Any = None  # this and the next field are the settings of those names
    reference_margin: float = 0.0

    @property
    def margin_scale(self) -> float:
        """The factor that adapts a margin to the size of the main sample."""
        dimension = self.sizes.screening * self.experiment.model.component_count
        return (_REFERENCE_DIMENSION / dimension) ** _MARGIN_EXPONENT


class DiagnosedResult(NamedTuple):
    """A result, and the likely cause of a failure if one is known."""

    result: CheckResult
    diagnosis: Diagnosis | None


class Check(NamedTuple):
    """One property of a correct solver."""

    id: str
    # It returns None if it does not apply to this solver.
    run: Callable[[CheckContext], CheckResult | DiagnosedResult | None]
    is_statistical: bool = True  # whether it takes a share of the false-alarm budget
    is_prerequisite: bool = False  # whether the later checks need it to pass
    required_role: str | None = None  # the user's function that it tests, beside the solver
    applies_to: Callable[[Model], bool] = lambda _: True


def combine_results(check_id: str, results: Sequence[CheckResult]) -> CheckResult:
    """Return the worst of `results` under `check_id`, with all of them as its parts."""
    return replace(select_worst_result(results), id=check_id, parts=tuple(results))

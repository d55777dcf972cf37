"""The result of a check, and how several results combine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["pass", "fail", "inconclusive"]
Role = Literal["drawn", "example", "control"]


@dataclass(frozen=True)
class Decay:
    """The magnitude of a quantity at several sizes, for a plot on logarithmic axes.

    Attributes
    ----------
    quantity : str
        The label of the vertical axis. A claim's cases share one plot for each label.
    sizes : sequence of float
        The horizontal coordinates.
    values : sequence of float
        The magnitude at each size. The plot omits zeros.
    exponent : float or None
        The claimed power of the size, which the plot shows as a dashed line.
    variable : str
        The label of the horizontal axis.

    Examples
    --------
    >>> Decay("gap between laws", [64, 256], [0.2, 0.1], exponent=-0.5).variable
    'n'
    """

    quantity: str
    sizes: Sequence[float]
    values: Sequence[float]
    exponent: float | None = None
    variable: str = "n"


@dataclass(frozen=True)
class CheckResult:
    """The result of one check.

    Attributes
    ----------
    id : str
        The name of the check.
    verdict : {"pass", "fail", "inconclusive"}
        The outcome.
    summary : str
        One line that describes the outcome.
    estimate : float or None
        The measured value.
    interval : tuple of two floats, or None
        A confidence interval for the quantity that `estimate` measures.
    detectable : float or None
        After a pass, every value at or beyond this is ruled out. After a failure, it is the
        allowed limit.
    replicates : int or None
        The number of replicates behind the estimate.
    case : str or None
        The case that was checked.
    seed : int or None
        The seed of the run.
    replay : str or None
        A command that repeats the check.
    values : dict or None
        Further numbers, for a plot.
    parts : tuple of CheckResult
        The results that this one summarises.
    label : str or None
        The name of the series that this result belongs to in a plot.
    role : {"drawn", "example", "control"} or None
        The kind of case, in a part of a claim's result.
    method : {"exact", "sampled"} or None
        Whether the check of a claim's case has sampling error.
    ruled_out : str or None
        What a pass of a claim's case excludes, as a phrase that follows "rules out".
    weakness : float or None
        Ranks the passes of one claim. The largest value marks the case that rules out the least.
        If it is None, `detectable` is used.
    scope : dict or None
        The sizes and depth at which a claim's case was checked, such as ``{"n": [64, 256]}``.
    decay : Decay or None
        The measurements behind a rate.

    Examples
    --------
    >>> CheckResult("onsager", "pass", "the coefficients are correct").verdict
    'pass'
    """

    id: str
    verdict: Verdict
    summary: str
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    detectable: float | None = None
    replicates: int | None = None
    case: str | None = None
    seed: int | None = None
    replay: str | None = None
    values: dict[str, float] | None = None
    parts: tuple[CheckResult, ...] = ()
    label: str | None = None
    role: Role | None = None
    method: Literal["exact", "sampled"] | None = None
    ruled_out: str | None = None
    weakness: float | None = None
    scope: dict[str, int | list[int]] | None = None
    decay: Decay | None = None


def combine_verdicts(results: Iterable[CheckResult]) -> Verdict:
    """Fail if any fails; pass if all pass and there is at least one."""
    verdicts = {result.verdict for result in results}
    return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"


def _rank_severity(result: CheckResult) -> tuple[int, float]:
    limit_fraction = (
        abs(result.estimate / result.detectable) if result.estimate and result.detectable else 0
    )
    return ("pass", "inconclusive", "fail").index(result.verdict), limit_fraction


def select_worst_result(results: Iterable[CheckResult]) -> CheckResult:
    """The result with the worst verdict and, among those, the largest effect for its limit."""
    return max(results, key=_rank_severity)

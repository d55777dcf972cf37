"""Decide where medians lie, adding replicates in stages until each is settled.

Each stage and side has its own share of the budget, so stopping early is valid.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult, Verdict, combine_verdicts
from ampverify.stats.sign_test import compute_median_interval, compute_nanmedian

__all__ = ["Band"]

# Cumulative replicate counts. With 12, a sign test first reaches the default miss level.
STAGES = (12, 36, 108, 324)
# For `Band.from_mean`: one deviation of bias, and 1.5 more for the sign test to resolve.
_DETECTABLE_DEVIATIONS = 2.5


@dataclass(frozen=True)
class Band:
    """The limits within which the median of a statistic must lie.

    Parameters
    ----------
    name : str
        The name of the statistic in results.
    allowed : float
        The margin for bias at finite n. The verdict is fail if the median is shown to be
        farther than this from `centre`.
    detectable : float
        The verdict is pass if the median is shown to be closer than this to `centre`.
    centre : float, optional
        The expected value of the statistic.
    upper_only : bool, optional
        Whether every value below `centre` is correct too.

    Examples
    --------
    >>> band = Band("mean square", allowed=0.02, detectable=0.1, centre=1)
    >>> band.get_limits(band.detectable)
    (0.9, 1.1)
    """

    name: str
    allowed: float
    detectable: float
    centre: float = 0.0
    upper_only: bool = False

    @classmethod
    def from_mean(cls, name: str, mean: float, deviation: float) -> Band:
        """For a statistic whose mean is known: a median is within one deviation of its mean."""
        return cls(name, deviation, _DETECTABLE_DEVIATIONS * deviation, mean)

    def get_limits(self, width: float) -> tuple[float, float]:
        return -math.inf if self.upper_only else self.centre - width, self.centre + width

    def describe_detectable(self) -> str:
        """Return the values of the statistic that a pass rules out."""
        if self.upper_only:
            return f"{self.centre + self.detectable:.3g} or more"
        prefix = f"{self.centre:g} " if self.centre else ""
        return f"{prefix}+-{self.detectable:.3g}"

    def classify_median(self, values: np.ndarray, false_alarm: float, miss: float) -> CheckResult:
        """Classify the median of `values`, at the one-sided levels `false_alarm` and `miss`."""
        verdict: Verdict
        lower, upper = compute_median_interval(values, false_alarm)
        minimum, maximum = self.get_limits(self.allowed)
        if lower > maximum or upper < minimum:
            limit = maximum if lower > maximum else minimum
            verdict, remark = "fail", f"beyond the limit of {limit:.3g}"
        else:
            lower, upper = compute_median_interval(values, miss)
            minimum, maximum = self.get_limits(self.detectable)
            inside = upper < maximum and (self.upper_only or lower > minimum)
            verdict = "pass" if inside else "inconclusive"
            remark = f"{'rules' if inside else 'cannot rule'} out {self.describe_detectable()}"
        estimate = compute_nanmedian(values)
        summary = f"{self.name} {estimate:.3g} [{lower:.3g}, {upper:.3g}]; {remark}"
        return CheckResult(
            self.name, verdict, summary, estimate, (lower, upper), maximum, len(values)
        )


def run_sequential_test(
    sample: Callable[[range], Sequence[np.ndarray]],
    bands: Sequence[Band],
    budget: ErrorBudget,
    stages: Sequence[int] = STAGES,
) -> list[CheckResult]:
    """Test each band in stages. `sample(indices)` returns one value per index and band."""
    false_alarm = budget.split(2 * len(bands) * len(stages)).false_alarm
    miss = budget.miss / len(stages)
    rows: list[np.ndarray] = []
    results: dict[int, CheckResult] = {}
    for replicate_count in stages:
        rows += sample(range(len(rows), replicate_count))
        table = np.array(rows, dtype=float).reshape(replicate_count, len(bands))
        for k, band in enumerate(bands):
            if k not in results or results[k].verdict == "inconclusive":
                results[k] = band.classify_median(table[:, k], false_alarm, miss)
        if combine_verdicts(results.values()) != "inconclusive":
            break
    return list(results.values())

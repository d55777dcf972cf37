"""The checks `concentration` and `laws`: whether non-Gaussian effects decay as n grows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ampverify.audit.denoiser import SIZES, IsolatedDenoiser
from ampverify.audit.experiment import (
    GAUSSIAN,
    SKEWED,
    SPARSE,
    STEP_COUNT,
    AuditStatistics,
    sample_statistics,
)
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult, select_worst_result
from ampverify.stats.runner import Runner
from ampverify.stats.staged import Band, run_sequential_test
from ampverify.stats.streams import Stream

STAGES = (14, 32, 64, 128, 256, 512)  # replicate counts; a sign test needs about 14 to pass
_MAX_BATCH_SIZE = 32  # the inputs of a batch then take a few megabytes
# When n grows fourfold, 1/n leaves a quarter, and n^(-1/2), which is still universal, a half.
_SLOWEST_DECAY = 0.6
_STEP_NAMES = [f"step {step}" for step in range(1, STEP_COUNT + 1)]
# A pass rules out a ratio halfway between the slowest decay and none.
_CONCENTRATION_BANDS = [
    Band(step, _SLOWEST_DECAY, (1 + _SLOWEST_DECAY) / 2, upper_only=True) for step in _STEP_NAMES
]
# In the order of `_compute_law_differences`. `zoo/black_boxes.py` has denoisers on either side of
# these margins.
_LAW_BANDS = [
    replace(band, name=f"{step}: {band.name}")
    for band in (
        Band("the residual's kurtosis under sparse entries", 0.1, 0.5, upper_only=True),
        Band("the residual's squared skewness under skewed entries", 0.03, 0.15, upper_only=True),
        Band("the log of the error under sparse entries", 0.1, 0.25),
        Band("the log of the error under skewed entries", 0.1, 0.25),
    )
    for step in _STEP_NAMES
]


@dataclass
class _Replicates:
    """The replicates that both checks share. One replicate covers all sizes and laws."""

    denoiser: IsolatedDenoiser
    runner: Runner
    stream: Stream
    rows: list[AuditStatistics] = field(default_factory=list)

    def get_rows(self, indices: range) -> list[AuditStatistics]:
        """Run the replicates that are missing, in batches that keep every job busy."""
        if missing := range(len(self.rows), indices.stop):
            batch_size = min(math.ceil(len(missing) / self.runner.jobs), _MAX_BATCH_SIZE)
            sample = partial(sample_statistics, self.denoiser)
            table = self.runner.map_batches(sample, self.stream, missing, batch_size=batch_size)
            self.rows += [AuditStatistics(*row) for row in table]
        return self.rows[indices.start : indices.stop]


def _compute_concentration_ratio(statistics: AuditStatistics) -> np.ndarray:
    return statistics.concentration[-1, GAUSSIAN] / statistics.concentration[-2, GAUSSIAN]


def _compute_law_differences(statistics: AuditStatistics) -> np.ndarray:
    """Return the differences from Gaussian entries, with one row a size and one column a band."""
    pairs = (
        (statistics.kurtosis, SPARSE),
        (statistics.skewness**2, SKEWED),
        (statistics.log_error, SPARSE),
        (statistics.log_error, SKEWED),
    )
    return np.hstack([values[:, law] - values[:, GAUSSIAN] for values, law in pairs])


def _estimate_limiting_differences(statistics: AuditStatistics) -> np.ndarray:
    """Extrapolate the moments' differences in n, which makes a decaying one negative.

    The error's differences have either sign, so they are taken at the largest size.
    """
    differences, moment_count = _compute_law_differences(statistics), 2 * STEP_COUNT
    limits = (differences[-1] - _SLOWEST_DECAY * differences[-2]) / (1 - _SLOWEST_DECAY)
    return np.append(limits[:moment_count], differences[-1, moment_count:])


def _format_by_size(values: Sequence[np.ndarray], format_spec: str) -> str:
    medians = ", ".join(format(value, format_spec) for value in np.median(values, axis=0))
    return f"{medians} at n={', '.join(map(str, SIZES))}"


def _test_bands(
    replicates: _Replicates,
    statistic: Callable[[AuditStatistics], np.ndarray],
    bands: Sequence[Band],
    budget: ErrorBudget,
) -> tuple[CheckResult, int]:
    """Return the worst band's result, with all results as its parts, and that band's index."""

    def sample(indices: range) -> list[np.ndarray]:
        return list(map(statistic, replicates.get_rows(indices)))

    parts = run_sequential_test(sample, bands, budget, STAGES)
    worst = select_worst_result(parts)
    return replace(worst, parts=tuple(parts)), parts.index(worst)


def _check_concentration(replicates: _Replicates, budget: ErrorBudget) -> CheckResult:
    result, step = _test_bands(
        replicates, _compute_concentration_ratio, _CONCENTRATION_BANDS, budget
    )
    counts = [1 / row.concentration[:, GAUSSIAN, step] for row in replicates.rows]
    remark = {
        "pass": "it spreads out as n grows",
        "fail": "it stays on a few coordinates, as in Example 1.1",
        "inconclusive": "it is unclear whether it spreads out",
    }[result.verdict]
    summary = (
        f"{result.id}: the error's effective number of coordinates is "
        f"{_format_by_size(counts, '.0f')}; {remark}"
    )
    return replace(result, id="concentration", summary=summary)


def _check_laws(replicates: _Replicates, budget: ErrorBudget) -> CheckResult:
    result, index = _test_bands(replicates, _estimate_limiting_differences, _LAW_BANDS, budget)
    differences = [_compute_law_differences(row)[:, index] for row in replicates.rows]
    remark = {
        "pass": f"a limiting difference of {result.detectable:g} is ruled out",
        "fail": "the difference does not decay, so state evolution depends on the law",
        "inconclusive": f"a limiting difference of {result.detectable:g} cannot be ruled out",
    }[result.verdict]
    summary = f"{result.id} differs from Gaussian by {_format_by_size(differences, '.2f')}"
    return replace(result, id="laws", summary=f"{summary}; {remark}")


def check_universality(
    denoiser: IsolatedDenoiser, runner: Runner, stream: Stream, budget: ErrorBudget
) -> list[CheckResult]:
    """Run both checks on shared replicates. Each may spend `budget`."""
    replicates = _Replicates(denoiser, runner, stream)
    return [_check_concentration(replicates, budget), _check_laws(replicates, budget)]

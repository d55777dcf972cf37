"""Screen statistics at size n, and confirm each unresolved one on new problems at about 2 n.

Finite-size bias decreases with n; an implementation error does not. Only the confirmation stage
can return `fail`, so it has the whole false-alarm budget.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult, Verdict
from ampverify.stats.runner import Runner
from ampverify.stats.sign_test import compute_binomial_tail
from ampverify.stats.staged import Band, run_sequential_test
from ampverify.stats.streams import Stream

# Cumulative replicate counts. 14 is the fewest with which a sign test can pass at the default rate.
SCREENING_COUNTS = (14, 40, 80, 160, 360)
_CONFIRMATION_COUNTS = (14, 32, 64, 112, 200, 360, 720)
_LIMITED_STAGE_COUNT = 2
_SCREENING_ALPHA = 0.1  # a false alarm in screening costs only time


class ReplicateCache:
    """Replicates of `experiment(n, rng)`, each run once however many checks read it."""

    def __init__(
        self, experiment: Callable[[int, np.random.Generator], Any], runner: Runner, stream: Stream
    ) -> None:
        self._experiment, self._runner, self._stream = experiment, runner, stream
        self.results: dict[int, list[Any]] = {}

    def continue_with(
        self, experiment: Callable[[int, np.random.Generator], Any]
    ) -> ReplicateCache:
        """Return a copy in which `experiment` makes the replicates that are still missing."""
        cache = ReplicateCache(experiment, self._runner, self._stream)
        cache.results = {n: list(cached) for n, cached in self.results.items()}
        return cache

    def get_replicates(self, count: int, n: int) -> list[Any]:
        """Return the first `count` replicates at size `n`, and run those that are missing."""
        cached = self.results.setdefault(n, [])
        experiment = partial(self._experiment, n)
        if missing := range(len(cached), count):
            cached += self._runner.map(experiment, self._stream.child(n), missing)
        return cached[:count]


class ProportionLimits(NamedTuple):
    """A fraction of replicates above `allowed` fails. A pass rules out `detectable`."""

    name: str
    allowed: float
    detectable: float


def _classify_count(
    event_count: int, replicate_count: int, limits: ProportionLimits, budget: ErrorBudget
) -> CheckResult:
    """Apply exact binomial tests at the levels of `budget`."""

    def rules_out(fraction: float) -> bool:
        other_count = replicate_count - event_count
        return compute_binomial_tail(other_count, replicate_count, 1 - fraction) <= budget.miss

    verdict: Verdict = "inconclusive"
    detectable = limits.detectable
    if compute_binomial_tail(event_count, replicate_count, limits.allowed) <= budget.false_alarm:
        verdict, detectable = "fail", limits.allowed
    elif rules_out(detectable):
        verdict = "pass"
    elif not event_count:  # nothing suggests more runs, so state what these ones rule out
        verdict, detectable = "pass", 1 - budget.miss ** (1 / replicate_count)
    summary = f"{limits.name} in {event_count} of {replicate_count} runs"
    fraction = event_count / replicate_count
    return CheckResult(limits.name, verdict, summary, fraction, None, detectable, replicate_count)


@dataclass(frozen=True)
class TwoStageTest:
    """`limit_stages` is for checks after a failure, which cannot change the verdict."""

    budget: ErrorBudget
    limit_stages: bool = False

    def run(
        self,
        replicates: ReplicateCache,
        sizes: tuple[int, int],
        get_statistics: Callable[[Any], Any],
        bands: Sequence[Band],
        confirmation_margin_factor: float = 1.0,
    ) -> list[CheckResult]:
        """Return one result per band. `get_statistics` maps a replicate to one value per band.

        `confirmation_margin_factor` multiplies the bias tolerance at the second of `sizes`.
        """

        def sample_statistics(n: int, band_indices: Any, indices: range) -> list[np.ndarray]:
            new = replicates.get_replicates(indices.stop, n)[indices.start :]
            return [np.asarray(get_statistics(each), float)[band_indices] for each in new]

        screening_size, confirmation_size = sizes
        budget = replace(self.budget, miss=self.budget.miss / 2)  # either stage can return `pass`
        stage_count = _LIMITED_STAGE_COUNT if self.limit_stages else None
        results = run_sequential_test(
            partial(sample_statistics, screening_size, slice(None)),
            bands,
            replace(budget, false_alarm=_SCREENING_ALPHA),
            SCREENING_COUNTS[:stage_count],
        )
        unresolved = [index for index, result in enumerate(results) if result.verdict != "pass"]
        if not unresolved:
            return results
        narrowed_bands = [
            replace(bands[index], allowed=confirmation_margin_factor * bands[index].allowed)
            for index in unresolved
        ]
        confirmations = run_sequential_test(
            partial(sample_statistics, confirmation_size, unresolved),
            narrowed_bands,
            budget,
            _CONFIRMATION_COUNTS[:stage_count],
        )
        for index, result in zip(unresolved, confirmations, strict=True):
            results[index] = result
        return results

    def run_proportion_test(
        self,
        replicates: ReplicateCache,
        sizes: tuple[int, int],
        has_event: Callable[[Any], bool],
        limits: ProportionLimits,
    ) -> tuple[CheckResult, list[Any]]:
        """Test the fraction of replicates with an event. Also return the deciding replicates."""
        stage_count = _LIMITED_STAGE_COUNT if self.limit_stages else None
        schedules = SCREENING_COUNTS[:stage_count], _CONFIRMATION_COUNTS[:stage_count]
        alphas = _SCREENING_ALPHA, self.budget.false_alarm
        for n, counts, alpha in zip(sizes, schedules, alphas, strict=True):
            budget = ErrorBudget(alpha / len(counts), self.budget.miss / 2 / len(counts))
            for count in counts:
                runs = replicates.get_replicates(count, n)
                result = _classify_count(sum(map(has_event, runs)), count, limits, budget)
                if result.verdict != "inconclusive":
                    break
            if result.verdict == "pass":
                break
        return result, runs

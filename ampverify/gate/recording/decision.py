"""Decide whether the measured coefficients are right, adding runs in stages.

Screening runs can give a pass, and choose what to suspect. Only fresh runs can give a failure, with
margins that the screening runs fixed, so the choice of suspects costs no false-alarm probability.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ampverify.gate.recording.runs import CoefficientId, MeasuredRun
from ampverify.gate.recording.statistics import ALL_STEPS, ErrorTable, find_gross_error
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult
from ampverify.stats.sign_test import compute_binomial_tail, compute_median_interval
from ampverify.stats.staged import Band
from ampverify.worker.recording.readings import FIXED_POINT

# Cumulative run counts. The first is the fewest with which a sign test can pass.
SCREENING_COUNTS = (14, 24, 40, 72, 130)
_RANDOM_SOLVER_COUNT = 40  # these miss a fault in a tenth of the runs with probability 0.015
_EXTRA_CONFIRMATION_COUNTS = (0, 16, 42, 82, 152, 272)  # beyond the fewest that can fail
_SUSPICION_ALPHA = 1e-3  # a false suspicion costs only time
_MAX_CONFIRMATION_COUNT = 3  # rounds of confirmation, which share the false-alarm budget
_MAX_SUSPECT_COUNT = 3  # statistics in one round
# With an error this far beyond its margin, nearly every run lies beyond the margin too.
_CLEAR_SCATTERS, _CLEAR_SEVERITY = 2.0, 2.5
# A step whose median is right, but whose readings have outliers, passes with a limit up to this.
_MAX_RELAXED_LIMIT = 0.05
_USUAL_MEDIAN_SCATTERS = 2.0  # six standard errors of the median of the first runs
_MAX_UNREAD_FRACTION = 0.3  # of runs; with more, a median can hardly be bounded
# The fraction of a correct solver's runs that may show a gross error, as an unstable run does.
_GROSS_RATE = 0.03
_USUAL_GROSS_PROBABILITY, _UNUSUAL_GROSS_PROBABILITY = 0.4, 0.01
_MAX_SHORT_STEP = 10  # an error up to this step is confirmed on shorter runs
_SHORT_RUN_EXTRA_STEP_COUNT = 3  # damping is measured from the steps that follow

GROSS_ERRORS = CoefficientId(ALL_STEPS, "gross errors", "")


class ConfirmationRequest(NamedTuple):
    """The fresh runs of one round. `step_count` is None for runs of the usual length."""

    round_index: int
    is_larger: bool
    step_count: int | None
    needs_fixed_point: bool


class RunSource(NamedTuple):
    """`get_screening(count)` returns the first runs of the main sample.

    `create_confirmation` returns such a function for fresh runs. `dimensions` holds the number of
    real unknowns at the two sizes.
    """

    get_screening: Callable[[int], Sequence[MeasuredRun]]
    create_confirmation: Callable[[ConfirmationRequest], Callable[[int], Sequence[MeasuredRun]]]
    dimensions: tuple[int, int]


@dataclass
class Decision:
    """`table` holds the screening runs. `gross_limits` defines a gross error for `GROSS_ERRORS`."""

    table: ErrorTable
    results: dict[CoefficientId, CheckResult]
    gross_limits: dict[CoefficientId, float]
    suspects: list[CoefficientId] = field(default_factory=list)
    gross_runs: Sequence[MeasuredRun] = ()


def _bound_rate(count: int, run_count: int, miss: float) -> float:
    """Return the least rate, in percent, under which so few events have probability `miss`."""
    rates = (percent / 100 for percent in range(1, 101))
    return next(
        (rate for rate in rates if 1 - compute_binomial_tail(count + 1, run_count, rate) < miss),
        1.0,
    )


def _classify_gross_errors(
    runs: Sequence[MeasuredRun], limits: dict[CoefficientId, float], alpha: float, miss: float
) -> CheckResult:
    count = sum(find_gross_error(run, limits) is not None for run in runs)
    probability = compute_binomial_tail(count, len(runs), _GROSS_RATE)
    rate = _bound_rate(count, len(runs), miss)
    summary = f"{count} of {len(runs)} runs have a gross error"
    result = CheckResult(
        "minority", "inconclusive", summary, count / len(runs), None, rate, len(runs)
    )
    if probability < alpha:
        return replace(result, verdict="fail")
    return replace(result, verdict="pass") if probability > _USUAL_GROSS_PROBABILITY else result


def _classify(
    table: ErrorTable,
    key: CoefficientId,
    values: np.ndarray,
    dimension: int,
    alpha: float,
    miss: float,
) -> CheckResult:
    band = Band(f"step {key.step}", *table.get_margins(key, dimension))
    # A median that is shown to be small passes, even if it is also shown not to be zero.
    result = band.classify_median(values, 0.0, miss)
    assert result.interval
    assert result.estimate is not None
    bound = max(map(abs, result.interval))
    # The wide limit of a noisy step must not hide a median that is clearly off.
    usual_limit = band.allowed + _USUAL_MEDIAN_SCATTERS * table.scatters[key]
    if key.step > FIXED_POINT and not table.is_exact(key) and abs(result.estimate) > usual_limit:
        usual_limit = max(usual_limit, 2 * band.allowed)
        return replace(band, detectable=usual_limit).classify_median(values, alpha, miss)
    is_centred = key.step > FIXED_POINT and abs(result.estimate) <= band.allowed
    if result.verdict != "pass" and is_centred and bound < _MAX_RELAXED_LIMIT:
        return replace(result, verdict="pass", detectable=bound)
    return result if result.verdict == "pass" else band.classify_median(values, alpha, miss)


def _get_excess(table: ErrorTable, key: CoefficientId) -> float:
    """Return the median's distance beyond its margin."""
    lower, upper = compute_median_interval(table.values[key], 0.25)
    return max(lower, -upper) - table.get_margins(key, table.dimension).allowed


def _get_severity(table: ErrorTable, key: CoefficientId) -> float:
    allowed = table.get_margins(key, table.dimension).allowed
    return _get_excess(table, key) / (table.scatters[key] + allowed)


def _is_mostly_unread(table: ErrorTable, key: CoefficientId) -> bool:
    return bool(np.isnan(table.values[key]).mean() > _MAX_UNREAD_FRACTION)


def _screen(source: RunSource, count: int, miss: float) -> Decision:
    table = ErrorTable(source.get_screening(count), source.dimensions[0])
    results = {
        key: _classify(table, key, table.values[key], table.dimension, _SUSPICION_ALPHA, miss)
        for key in table.ids
    }
    limits = table.get_gross_limits()
    results[GROSS_ERRORS] = _classify_gross_errors(
        table.runs, limits, _UNUSUAL_GROSS_PROBABILITY, miss
    )
    suspects = [key for key, result in results.items() if result.verdict == "fail"]
    for key in suspects:
        results[key] = replace(results[key], verdict="inconclusive")
    return Decision(table, results, limits, suspects, table.runs)


def _choose_suspects(
    table: ErrorTable, candidates: list[CoefficientId], round_index: int
) -> list[CoefficientId]:
    """The first round takes the earliest clear error alone, since it is the quickest to confirm."""
    medians = [key for key in candidates if key != GROSS_ERRORS]
    clear = [
        key
        for key in medians
        if key.step > FIXED_POINT
        and _get_excess(table, key) > _CLEAR_SCATTERS * table.scatters[key]
    ]
    if clear and round_index == 0:
        return [min(clear)]
    medians.sort(key=lambda key: _get_severity(table, key), reverse=True)
    if medians and _get_severity(table, medians[0]) > _CLEAR_SEVERITY:
        return medians[:1]
    chosen = medians[:_MAX_SUSPECT_COUNT]
    return [*chosen, GROSS_ERRORS] if GROSS_ERRORS in candidates else chosen


def _confirm(
    source: RunSource,
    decision: Decision,
    suspects: list[CoefficientId],
    index: int,
    budget: ErrorBudget,
) -> dict[CoefficientId, CheckResult]:
    table, last_step = decision.table, max(key.step for key in suspects)
    is_larger = not all(key == GROSS_ERRORS or table.is_beyond_bias(key) for key in suspects)
    is_short = index == 0 and all(FIXED_POINT < key.step <= _MAX_SHORT_STEP for key in suspects)
    step_count = last_step + _SHORT_RUN_EXTRA_STEP_COUNT if is_short else None
    needs_fixed_point = any(key.step == FIXED_POINT for key in suspects)
    get_runs = source.create_confirmation(
        ConfirmationRequest(index, is_larger, step_count, needs_fixed_point)
    )
    dimension = source.dimensions[is_larger]
    test_count = 2 * len(suspects) * len(_EXTRA_CONFIRMATION_COUNTS) * _MAX_CONFIRMATION_COUNT
    alpha, results = budget.split(test_count).false_alarm, {}
    fewest = math.ceil(-math.log2(alpha))  # with which a sign test can fail
    for extra_count in _EXTRA_CONFIRMATION_COUNTS:
        fresh = ErrorTable(get_runs(max(fewest + extra_count, SCREENING_COUNTS[0])), dimension)
        for key in suspects:
            if key == GROSS_ERRORS:
                decision.gross_runs = fresh.runs
                results[key] = _classify_gross_errors(
                    fresh.runs, decision.gross_limits, alpha, budget.miss
                )
            else:
                results[key] = _classify(
                    table, key, fresh.get_values(key), dimension, alpha, budget.miss
                )
        verdicts = {result.verdict for result in results.values()}
        if "fail" in verdicts or verdicts == {"pass"}:
            break
    # An error may depend on the number of steps, so shorter runs cannot clear it.
    return results if "fail" in verdicts or not is_short else {}


def _get_min_run_count(table: ErrorTable) -> int:
    """A random draw can select a faulty branch. Runs of a damped solver cost too much for more."""
    has_random_branches = all(run.is_random and not run.damping for run in table.runs)
    return _RANDOM_SOLVER_COUNT if has_random_branches else SCREENING_COUNTS[0]


def decide(source: RunSource, budget: ErrorBudget, first_stage_only: bool = False) -> Decision:
    """Return a result for each statistic. Sampling stops at the first confirmed failure.

    With `first_stage_only`, screening ends after its first stage, whose suspects are confirmed.
    """
    stage_count = len(SCREENING_COUNTS) + len(_EXTRA_CONFIRMATION_COUNTS)
    budget = replace(budget, miss=budget.miss / stage_count)
    confirmed: dict[CoefficientId, CheckResult] = {}
    round_index = 0
    for count in SCREENING_COUNTS:
        decision = _screen(source, count, budget.miss)
        table, results = decision.table, decision.results
        while True:
            results |= confirmed
            unresolved = [key for key, result in results.items() if result.verdict != "pass"]
            readable = [
                k for k in unresolved if k == GROSS_ERRORS or not _is_mostly_unread(table, k)
            ]
            is_last = count == SCREENING_COUNTS[-1]
            candidates = [
                key
                for key in readable
                if key not in confirmed and (is_last or key in decision.suspects)
            ]
            if not candidates or round_index == _MAX_CONFIRMATION_COUNT:
                break
            suspects = _choose_suspects(table, candidates, round_index)
            confirmed |= _confirm(source, decision, suspects, round_index, budget)
            round_index += 1
            if any(result.verdict == "fail" for result in confirmed.values()):
                results |= confirmed
                return decision
        is_settled = all(key in confirmed for key in readable)
        if first_stage_only or (is_settled and count >= _get_min_run_count(table)):
            break
    return decision

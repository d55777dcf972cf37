"""The result of the `onsager` check, in words and parts, from a decision on measured runs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ampverify.gate.diagnosis import Diagnosis, DiagnosisCode
from ampverify.gate.recording.decision import GROSS_ERRORS, Decision
from ampverify.gate.recording.diagnosis import CoefficientSeries, diagnose_series
from ampverify.gate.recording.runs import CoefficientId, MeasuredRun
from ampverify.gate.recording.statistics import ALL_STEPS, find_gross_error
from ampverify.gate.step_format import format_steps
from ampverify.stats.results import CheckResult, combine_verdicts
from ampverify.stats.sign_test import compute_median_interval, compute_nanmedian
from ampverify.worker.recording import readings
from ampverify.worker.recording.readings import FIXED_POINT

_NAMES = {
    readings.ONSAGER: "Onsager coefficient",
    readings.ADJOINT_ONSAGER: "Onsager coefficient of the product with A'",
    readings.LINEAR_STEP: "relative weight of the linear step",
    readings.DIVERGENCE: "divergence left in the extrinsic estimate",
    readings.DAMPING_WEIGHT: "implied weight of the new value",
    readings.MEMORY: "memory coefficient",
}
_INTERVAL_ALPHA = 0.025  # on each side of the reported interval
_MIN_DIGIT_COUNT = 3  # decimals, and also significant digits of a small coefficient
_MAX_REPORTED_WEIGHT = 0.995  # a weight that prints as 1.00 is not reported as damping


def _get_name(key: CoefficientId) -> str:
    name = _NAMES[key.quantity]
    if key.quantity == readings.MEMORY:
        return f"{name} {key.part}".strip()
    return f"{name} ({key.part})" if key.part else name


def _get_location(key: CoefficientId) -> str:
    return {FIXED_POINT: "fixed point", ALL_STEPS: "all steps"}.get(key.step, f"step {key.step}")


def _collect_readings(runs: Sequence[MeasuredRun], key: CoefficientId) -> list[readings.Reading]:
    present = (run.readings[key] for run in runs if key in run.readings)
    return [reading for reading in present if np.isfinite(reading.error)]


def _describe_coefficient(
    runs: Sequence[MeasuredRun], key: CoefficientId, result: CheckResult
) -> CheckResult:
    location, name, read = _get_location(key), _get_name(key), _collect_readings(runs, key)
    part_id = location if name == _NAMES[readings.ONSAGER] else f"{location}: {name}"
    if not read:
        summary = f"{location}: the {name} could not be read"
        if key.step == ALL_STEPS:
            summary = f"on average over the steps, the {name} is off by {result.estimate:+.1%}"
        return replace(result, id=part_id, summary=summary)
    actual = compute_nanmedian(np.array([reading.actual for reading in read]))

    def get_differences(field: str) -> np.ndarray:  # paired, since both vary with the problem
        return np.array([reading.actual - getattr(reading, field) for reading in read])

    expected, lower, upper = (
        actual - compute_nanmedian(get_differences(field))
        for field in ("expected", "lower", "upper")
    )
    scale = compute_nanmedian(np.array([reading.scale for reading in read]))
    digits = max(_MIN_DIGIT_COUNT, _MIN_DIGIT_COUNT - 1 - math.floor(math.log10(min(scale, 1))))
    target = f"{expected:z.{digits}f}"
    half_width = np.ptp(compute_median_interval(get_differences("expected"), _INTERVAL_ALPHA)) / 2
    if lower < upper:
        bound = (
            f"at least {lower:z.{digits}f}"
            if actual < (lower + upper) / 2
            else f"at most {upper:z.{digits}f}"
        )
        is_damped = any(run.damping for run in runs)
        target = f"{bound} under any convention of damping" if is_damped else bound
    elif np.isfinite(half_width):
        target += f" +- {max(half_width, 10**-digits):.{digits}f}"
    summary = f"{location}: {name} {actual:z.{digits}f}, should be {target}"
    result = replace(result, id=part_id, summary=summary)
    if key.step == FIXED_POINT or key.quantity == readings.MEMORY:
        return result
    values = {"step": key.step, "used": actual, "right": expected}  # keys of JSON schema 1
    return replace(result, values=values, label=name)


def _compute_damping_weights(runs: Sequence[MeasuredRun]) -> dict[str, float]:
    """Return the median weight of each value that some run damps."""
    return {
        name: compute_nanmedian(np.array([run.damping.get(name, 1.0) for run in runs]))
        for name in dict.fromkeys(name for run in runs for name in run.damping)
    }


def _format_damping(runs: Sequence[MeasuredRun]) -> list[str]:
    weights = [
        f"{name} by {weight:.2f}"
        for name, weight in _compute_damping_weights(runs).items()
        if weight < _MAX_REPORTED_WEIGHT
    ]
    return [f"it damps {' and '.join(weights)}"] if weights else []


def _get_tolerance(runs: Sequence[MeasuredRun], key: CoefficientId) -> float:
    """Return the usual tolerance about the expected value, within which no error is seen."""
    widths = [
        min(reading.upper - reading.expected, reading.expected - reading.lower) / reading.scale
        for run in runs
        for other, reading in run.readings.items()
        if other == key or (key.step == ALL_STEPS and other[1:] == key[1:])
    ]
    return max(float(np.nan_to_num(compute_nanmedian(np.array(widths)))), 0.0)


def _add_tolerance(
    runs: Sequence[MeasuredRun], key: CoefficientId, result: CheckResult
) -> CheckResult:
    """The tests measure an error from the end of its tolerance, and the report from its centre."""
    tolerance = _get_tolerance(runs, key)
    result = replace(result, detectable=(result.detectable or 0) + tolerance)
    if key.step != ALL_STEPS or result.verdict != "fail" or not result.interval:
        return result
    assert result.estimate is not None
    offset, (lower, upper) = math.copysign(tolerance, result.estimate), result.interval
    return replace(
        result, estimate=result.estimate + offset, interval=(lower + offset, upper + offset)
    )


def _list_steps(keys: Iterable[CoefficientId]) -> list[int]:
    return sorted({key.step for key in keys if key.step > FIXED_POINT})


def _describe_pass(decision: Decision) -> tuple[CoefficientId, list[str]]:
    table, results = decision.table, decision.results
    keys = [key for key in table.ids if table.is_usually_present(key)]

    def find_weakest(candidates: Iterable[CoefficientId]) -> CoefficientId:
        return max(candidates, key=lambda key: results[key].detectable or 0)

    steps = format_steps(_list_steps(keys))
    primary = find_weakest(key for key in keys if key.step > FIXED_POINT)
    at_fixed_point = [
        key for key in keys if key.step == FIXED_POINT and key.quantity != readings.DAMPING_WEIGHT
    ]
    if at_fixed_point:
        primary = find_weakest(at_fixed_point)
        notes = [
            *_format_damping(table.runs),
            f"the verdict rests on the fixed point, where it rules out an error of "
            f"{results[primary].detectable:.1%}",
            f"the coefficients at {steps} are within the conventions of such damping",
        ]
    elif damping := _format_damping(table.runs):
        notes = [
            *damping,
            "its fixed point cannot be identified, so the verdict rests on the transient",
            f"the coefficients at {steps} are within the conventions of such damping",
        ]
    else:
        pooled = results[find_weakest(key for key in keys if key.step == ALL_STEPS)].detectable
        limits = f"{results[primary].detectable:.1%} at one step"
        if f"{pooled:.1%}" != f"{results[primary].detectable:.1%}":
            limits += f" or of {pooled:.1%} at all"
        notes = [f"the coefficients are right at {steps}", f"this rules out an error of {limits}"]
    notes.append(
        f"a gross error in {results[GROSS_ERRORS].detectable:.0%} of runs would have shown"
    )
    partial = [step for run in table.runs for step in run.unidentifiable_steps]
    if usual := sorted({step for step in partial if 2 * partial.count(step) >= len(table.runs)}):
        notes.append(f"one coefficient at {format_steps(usual)} cannot be identified")
    return primary, notes


def _build_series(
    decision: Decision, key: CoefficientId, runs: Sequence[MeasuredRun]
) -> CoefficientSeries:
    """Collect the medians of the coefficient of `key` at each step."""
    table = decision.table
    part = "" if key.step == FIXED_POINT else key.part
    keys = [k for k in table.ids if k.step > FIXED_POINT and k[1:] == (key.quantity, part)]
    keys = [k for k in keys if 2 * len(_collect_readings(runs, k)) > len(runs)]
    rows = []
    for k in keys:
        read = _collect_readings(runs, k)
        actual = np.array([reading.actual for reading in read])
        differences = np.array([reading.actual - reading.expected for reading in read])
        errors = np.array([reading.error for reading in read])
        limit = (
            table.get_margins(k, table.dimension).allowed + table.scatters[k] / len(read) ** 0.5 * 4
        )
        rows.append(
            (
                compute_nanmedian(actual),
                compute_nanmedian(actual) - compute_nanmedian(differences),
                compute_nanmedian(np.abs(actual - compute_nanmedian(actual))),
                compute_nanmedian(np.array([reading.scale for reading in read])) * limit,
                abs(compute_nanmedian(errors)) > limit,
                compute_nanmedian(np.array([run.estimate_norms[k.step - 1] for run in runs])),
            )
        )
    actuals, expecteds, spreads, tolerances, is_wrong, norms = np.array(rows).reshape(-1, 6).T
    damping = _compute_damping_weights(runs)
    return CoefficientSeries(
        key.quantity,
        np.array([k.step for k in keys]),
        actuals,
        expecteds,
        spreads,
        tolerances,
        is_wrong,
        norms,
        damping,
    )


def _describe_minority(decision: Decision) -> tuple[CheckResult, list[str], Diagnosis]:
    result = decision.results[GROSS_ERRORS]
    first_errors = [find_gross_error(run, decision.gross_limits) for run in decision.gross_runs]
    key = max(filter(None, first_errors), key=first_errors.count)
    runs = [
        run for run, first in zip(decision.gross_runs, first_errors, strict=True) if first == key
    ]
    notes = [result.summary, f"in those, {_describe_coefficient(runs, key, result).summary}"]
    return result, notes, Diagnosis(DiagnosisCode.SOME_RUNS)


def _describe_failure(
    decision: Decision, parts: dict[CoefficientId, CheckResult]
) -> tuple[CheckResult, list[str], Diagnosis | None]:
    failed = [key for key, result in parts.items() if result.verdict == "fail"]
    if not failed:
        return _describe_minority(decision)
    runs, key = decision.table.runs, max(failed, key=lambda key: key.step <= FIXED_POINT)
    series = _build_series(decision, key, runs)
    wrong_steps = [int(step) for step in series.steps[series.is_wrong > 0]]
    if key.step > FIXED_POINT and key.quantity != readings.MEMORY and wrong_steps:
        key = key._replace(step=min(wrong_steps[0], key.step))
    notes = [parts[key].summary]
    if key.step > FIXED_POINT and key.quantity != readings.MEMORY:
        if later := [step for step in wrong_steps if step > key.step]:
            notes.append(f"{format_steps(later)} too")
        elif series.steps.size and key.step < series.steps[-1]:
            notes.append("later steps agree")
    if key.step == ALL_STEPS and key.quantity == readings.MEMORY:
        return parts[key], notes, None
    printed_values = parts[key].values or {}
    if key.step == ALL_STEPS:
        printed_values = {"used": 1 + (parts[key].estimate or 0), "right": 1}
    if any(run.damping for run in runs):  # only the fixed point is free of conventions
        fixed_point = CoefficientId(FIXED_POINT, key.quantity, "")
        read, printed_values = _collect_readings(runs, fixed_point), {}
        if read and key.quantity != readings.DIVERGENCE and parts[fixed_point].verdict != "pass":
            printed_values = {
                "used": float(np.median([r.actual / r.expected for r in read])),
                "right": 1,
            }
            notes += [parts[fixed_point].summary] if key != fixed_point else []
    diagnosis = diagnose_series(series, printed_values, key.step <= FIXED_POINT)
    if diagnosis is None or diagnosis.code is not DiagnosisCode.BACKPROJECTION_SCALED:
        notes += _format_damping(runs)
    return parts[key], notes, diagnosis


def _describe_inconclusive(
    decision: Decision, parts: dict[CoefficientId, CheckResult]
) -> tuple[CheckResult, list[str]]:
    table = decision.table
    unresolved = [key for key, result in parts.items() if result.verdict != "pass"]
    if not unresolved:
        result = decision.results[GROSS_ERRORS]
        return result, [result.summary, "that is too few to fail, and too many to pass"]
    if unread := [key for key in unresolved if np.isnan(table.values[key]).mean() > 0.1]:
        steps = _list_steps(unread)
        location = format_steps(steps) if steps else "the fixed point"
        reason = "its responses there do not have the form of AMP, damped or not"
        return parts[unread[0]], [f"{location} could not be read", reason]
    primary = parts[unresolved[0]]
    return primary, [primary.summary, f"too noisy to rule out an error of {primary.detectable:.1%}"]


def summarize_decision(check_id: str, decision: Decision) -> tuple[CheckResult, Diagnosis | None]:
    """Return the check's result, whose parts are the statistics, and the cause of a failure."""
    runs, diagnosis = decision.table.runs, None
    results = {key: _add_tolerance(runs, key, each) for key, each in decision.results.items()}
    decision = replace(decision, results=results)
    parts = {
        key: _describe_coefficient(runs, key, decision.results[key]) for key in decision.table.ids
    }
    verdict = combine_verdicts(decision.results.values())
    if verdict == "fail":
        primary, notes, diagnosis = _describe_failure(decision, parts)
    elif verdict == "inconclusive":
        primary, notes = _describe_inconclusive(decision, parts)
    else:
        key, notes = _describe_pass(decision)
        primary = parts[key]
    summary = "; ".join([*notes, str(diagnosis)] if diagnosis else notes)
    ordered = sorted(parts, key=lambda key: key.step <= FIXED_POINT)  # the steps come first
    all_parts = (*(parts[key] for key in ordered), decision.results[GROSS_ERRORS])
    return replace(
        primary, id=check_id, verdict=verdict, summary=summary, parts=all_parts
    ), diagnosis

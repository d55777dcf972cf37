"""The test of coefficients that were inferred from the estimates alone."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ampverify.gate.calibration import MAX_ROBUST_STD, Calibration
from ampverify.gate.checks.check import CheckContext, DiagnosedResult
from ampverify.gate.coefficients import ONSAGER, Coefficient, RunEstimates, stack_field
from ampverify.gate.diagnosis import Diagnosis, DiagnosisCode
from ampverify.gate.estimators.failure_diagnosis import diagnose_failure
from ampverify.gate.estimators.outlier_runs import find_outlier_runs
from ampverify.gate.step_format import format_steps
from ampverify.stats.results import CheckResult, combine_verdicts
from ampverify.stats.sign_test import compute_median_interval, compute_nanmedian
from ampverify.stats.staged import Band
lazy from ampverify.gate.estimators.inferred_sample import InferredSample, RunStatistics

# Relative errors at n = 2000. docs/power.md has the false-alarm rates measured with them.
_MAX_BIAS = 0.03  # of an estimator for a non-separable denoiser
_SEPARABLE_BIAS_DIVISOR = 6
_BIAS_PER_STD = 0.4  # of a scheduled or probed coefficient
_MIN_MARGIN = 0.002
_EARLY_STD_DIVISOR, _LATE_STD_DIVISOR = 6, 3  # smaller errors would need too many runs
_EARLY_COUNT = 2
_DETECTABLE_FACTOR = 2.5  # a pass rules out this multiple of the margin
_CONFIRMATION_MARGIN_FACTOR = 0.75  # at twice the size
_ALLOWED_SCATTER, _DETECTABLE_SCATTER = 0.3, 0.5
_INTERVAL_ALPHA = 0.025  # on each side of the reported interval


def compute_margin(calibration: Calibration, margin_scale: float, index: int) -> float:
    """Return the bias tolerance of coefficient `index`.

    Any coefficient with the same limit is valid (Corollary 2.10), so a scheduled or probed one may
    be biased by a fraction of its standard deviation. Near a fixed point the estimates vary so
    much that only a larger error is detectable.
    """
    maximum = _MAX_BIAS * margin_scale
    minimum = maximum / _SEPARABLE_BIAS_DIVISOR if calibration.is_separable else maximum
    std = min(calibration.robust_stds[index], MAX_ROBUST_STD)
    is_early = index in calibration.tested_indices[:_EARLY_COUNT]
    resolution = std / (_EARLY_STD_DIVISOR if is_early else _LATE_STD_DIVISOR)
    return max(_MIN_MARGIN, min(maximum, minimum + _BIAS_PER_STD * std), resolution)


def _format_steps(calibration: Calibration, indices: Iterable[int]) -> str:
    return format_steps(calibration.coefficients[index].step for index in indices)


def _format_damping(calibration: Calibration) -> list[str]:
    weights = [f"{name} by {weight:.2f}" for name, weight in calibration.damping_weights.items()]
    return [f"it damps {' and '.join(weights)}"] if weights else []


def _describe_coefficient(
    coefficient: Coefficient, index: int, runs: list[RunEstimates], result: CheckResult
) -> CheckResult:
    actuals = stack_field(runs, "actual")[:, index]
    differences = actuals - stack_field(runs, "expected")[:, index]  # both vary with the problem
    lower, upper = compute_median_interval(differences[np.isfinite(differences)], _INTERVAL_ALPHA)
    actual = compute_nanmedian(actuals)
    expected = actual - compute_nanmedian(differences)
    step, name = coefficient.step, coefficient.name
    summary = f"step {step}: {name} {actual:z.3f}, should be {expected:z.3f}"
    if np.isfinite(half_width := (upper - lower) / 2):
        summary += f" +- {max(half_width, 0.001):.3f}"  # at least the last printed digit
    return replace(
        result,
        id=f"step {step}" if name == ONSAGER else f"step {step}: {name}",
        summary=summary,
        values={"step": step, "used": actual, "right": expected},  # keys of JSON schema 1
        label=name,
    )


def _find_wrong_indices(
    calibration: Calibration, margin_scale: float, parts: dict[int, CheckResult]
) -> list[int]:
    """Sampling stops at the first failure, so an undecided coefficient may be just as wrong."""
    wrong_indices = []
    for index, part in parts.items():
        detectable = _DETECTABLE_FACTOR * compute_margin(calibration, margin_scale, index)
        is_suspect = part.verdict == "inconclusive" and abs(part.estimate or 0) > detectable
        if part.verdict == "fail" or is_suspect:
            wrong_indices.append(index)
    return wrong_indices


def _describe_failure(
    calibration: Calibration, parts: dict[int, CheckResult], wrong_indices: list[int]
) -> list[str]:
    first_step = calibration.coefficients[wrong_indices[0]].step
    notes = [parts[wrong_indices[0]].summary]
    is_decided = all(part.verdict != "inconclusive" for part in parts.values())
    if later := [i for i in wrong_indices if calibration.coefficients[i].step > first_step]:
        notes.append(f"{_format_steps(calibration, later)} too")
    elif wrong_indices[-1] < calibration.tested_indices[-1] and is_decided:
        notes.append("later steps agree")
    return notes


def _describe_pass(calibration: Calibration, parts: dict[int, CheckResult]) -> list[str]:
    detectable_by_step: dict[int, float] = {}
    for index, part in parts.items():
        step = calibration.coefficients[index].step
        detectable_by_step[step] = max(detectable_by_step.get(step, 0), part.detectable or 0)
    first, largest = next(iter(detectable_by_step.values())), max(detectable_by_step.values())
    sizes = f"{first:.1%} at the first of these, and {largest:.1%} at each"
    notes = [
        f"the coefficient is right at {_format_steps(calibration, parts)}",
        f"the smallest errors ruled out are {sizes}",
        *_format_damping(calibration),
    ]
    for index, (step, name) in enumerate(calibration.coefficients[: max(parts)]):
        if index not in parts:
            notes.append(f"step {step}: {name} not judged, since the estimates do not determine it")
    later_steps = {c.step for c in calibration.coefficients if c.step > max(detectable_by_step)}
    if later_steps and not calibration.unread:
        notes.append(f"{format_steps(later_steps)} not judged, since the estimate has converged")
    return notes


def _describe_unread(calibration: Calibration) -> str:
    if calibration.unread is None:
        return "the estimates hardly change after step 1, so no Onsager term can be read"
    if not calibration.coefficients:
        return calibration.unread.reason
    (step, reason), caveat = calibration.unread, calibration.caveat
    if caveat and caveat.step < step and caveat.reason != reason:
        reason = f"{reason}; also, {caveat.reason}"
    return f"step {step} cannot be read: {reason}"


def _test_coefficients(
    context: CheckContext, sample: InferredSample
) -> tuple[dict[int, CheckResult], CheckResult]:
    """Return the result of each tested coefficient, by index, and that of their scatter."""
    calibration, scale = sample.calibration, context.margin_scale
    indices = calibration.tested_indices

    def get_statistics(run: RunStatistics) -> list[float]:
        errors = [run.estimates[index].error for index in indices]
        return [*errors, min(np.abs(errors[:_EARLY_COUNT]))]

    margins = {index: compute_margin(calibration, scale, index) for index in indices}
    bands = [Band(str(i), margin, _DETECTABLE_FACTOR * margin) for i, margin in margins.items()]
    # A coefficient can be far off in every run, and yet correct in the median.
    bands.append(
        Band("scatter", _ALLOWED_SCATTER * scale, _DETECTABLE_SCATTER * scale, upper_only=True)
    )
    *results, scatter = context.test.run(
        sample.replicates, context.sizes, get_statistics, bands, _CONFIRMATION_MARGIN_FACTOR
    )
    runs = sample.get_deciding_runs()
    parts = {
        index: _describe_coefficient(calibration.coefficients[index], index, runs, result)
        for index, result in zip(indices, results, strict=True)
    }
    return parts, scatter


def judge_coefficients(context: CheckContext, sample: InferredSample) -> DiagnosedResult:
    """Return a result whose parts are the tested coefficients, followed by their scatter."""
    calibration = sample.calibration
    if not calibration.is_decidable:
        result = CheckResult("onsager", "inconclusive", _describe_unread(calibration))
        return DiagnosedResult(result, None)
    # The tests of the medians and of the outliers share the check's false-alarm budget.
    context = replace(context, test=replace(context.test, budget=context.test.budget.split(2)))
    if outliers := find_outlier_runs(context, sample):
        diagnosis = Diagnosis(DiagnosisCode.SOME_RUNS) if outliers.verdict == "fail" else None
        summary = f"{outliers.summary}; {diagnosis}" if diagnosis else outliers.summary
        return DiagnosedResult(replace(outliers, id="onsager", summary=summary), diagnosis)
    parts, scatter = _test_coefficients(context, sample)
    all_parts, first_index = (*parts.values(), scatter), calibration.tested_indices[0]
    verdict, diagnosis = combine_verdicts(all_parts), None
    if verdict == "fail":
        wrong_indices = _find_wrong_indices(calibration, context.margin_scale, parts)
        index = wrong_indices[0] if wrong_indices else first_index
        if wrong_indices:
            primary, notes = parts[index], _describe_failure(calibration, parts, wrong_indices)
        else:
            primary = scatter
            notes = [f"the coefficient is off by {scatter.estimate:.0%} either way from run to run"]
        step, error = calibration.coefficients[index].step, parts[index].estimate or 0
        if excuse := calibration.find_excuse(step, error):
            verdict, notes = "inconclusive", [f"in plain AMP, {notes[0]}", f"but {excuse}"]
            all_parts = tuple(
                replace(part, verdict="inconclusive") if part.verdict == "fail" else part
                for part in all_parts
            )
        elif wrong_indices:
            runs = sample.get_deciding_runs()
            diagnosis = diagnose_failure(calibration, runs, wrong_indices, primary.values or {})
            notes += [str(diagnosis)] if diagnosis else []
    elif verdict == "inconclusive":
        primary = next(part for part in all_parts if part.verdict != "pass")
        notes = [primary.summary, f"too noisy to rule out an error of {primary.detectable:.1%}"]
    else:
        primary, notes = parts[first_index], _describe_pass(calibration, parts)
        if calibration.unread:
            verdict, notes = "inconclusive", [notes[0], f"but {_describe_unread(calibration)}"]
    summary = "; ".join(notes)
    result = replace(primary, id="onsager", verdict=verdict, summary=summary, parts=all_parts)
    return DiagnosedResult(result, diagnosis)

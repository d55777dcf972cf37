"""The last estimate is better than zeros, and the error does not blow up at any step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampverify.gate.checks.check import Check, CheckContext
from ampverify.gate.checks.reference import describe_bayes_ratio
from ampverify.stats.confirmation import ProportionLimits
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band

# An estimate of zero has error 1.
BAND = Band("progress", allowed=0.95, detectable=0.98, upper_only=True)

# A rise is relative to the least earlier error. Correct AMP need not be monotone: damped VAMP can
# overshoot tenfold for a few early steps. Each floor also exempts errors at the level of rounding.
_PEAK_FACTOR, _PEAK_FLOOR = 100, 0.25  # at any step
_DRIFT_FACTOR, _DRIFT_FLOOR, _MAX_SETTLED_ERROR = 10, 0.02, 0.1  # at the end, after settling
_LOSS_FACTOR, _LOSS_STEP_COUNT = 2, 5  # no better than zeros throughout this many last steps
# Correct AMP is unstable on a few problems of finite size. These fractions hold from n = 2000 up.
_ALLOWED_FRACTION, _MAX_ALLOWED_FRACTION = 0.03, 0.25
_DETECTABLE_FRACTION_GAP = 0.2


def find_blow_up_step(errors: np.ndarray) -> int | None:
    """Return the first step whose error is far above an earlier one, if there is such a step."""
    later, least_earlier = errors[1:], np.fmin.accumulate(errors)[:-1]
    is_blown_up = later > np.maximum(_PEAK_FACTOR * least_earlier, _PEAK_FLOOR)
    has_settled = least_earlier < _MAX_SETTLED_ERROR
    has_drifted = has_settled & (later > np.maximum(_DRIFT_FACTOR * least_earlier, _DRIFT_FLOOR))
    if has_drifted[-1:].any():
        is_blown_up |= has_drifted
    is_lost = later > np.maximum(_LOSS_FACTOR * least_earlier, BAND.allowed)
    if is_lost[-_LOSS_STEP_COUNT:].sum() == _LOSS_STEP_COUNT:
        is_blown_up |= is_lost
    return int(is_blown_up.argmax()) + 2 if is_blown_up.any() else None


def _describe_blow_ups(runs: Sequence[np.ndarray]) -> str:
    """Describe the run whose blow-up comes at the median step."""
    blow_ups = [(step, errors) for errors in runs if (step := find_blow_up_step(errors))]
    step, errors = sorted(blow_ups, key=lambda pair: pair[0])[len(blow_ups) // 2]
    peak_step = step + int(np.nanargmax(errors[step - 1 :]))
    return (
        f"the error blows up in {len(blow_ups)} of {len(runs)} runs; in a typical one it falls to "
        f"{np.nanmin(errors[: step - 1]):.3g}, has blown up by step {step}, and reaches "
        f"{errors[peak_step - 1]:.3g} at step {peak_step}, where zeros would give 1"
    )


def _test_last_error(context: CheckContext) -> CheckResult:
    replicates = context.get_main_sample().error_replicates
    [result] = context.test.run(replicates, context.sizes, lambda run: [run.errors[-1]], [BAND])
    summary = (
        f"the last estimate's squared error is {result.estimate:.3g} times the signal's energy"
    )
    if result.verdict != "pass":
        summary += (
            ", no better than returning zeros; if it needs another kind of signal, set `signal`"
        )
    elif note := describe_bayes_ratio(context):
        summary += f"; {note}"
    return replace(result, summary=summary)


def check_progress(context: CheckContext) -> CheckResult | None:
    """Return None for a problem without a signal, whose errors are unknown."""
    replicates = context.get_main_sample().error_replicates
    [first_run] = replicates.get_replicates(1, context.sizes.screening)
    if np.isnan(first_run.errors).all() and context.get_example().problem.signal is None:
        return None
    # The two tests share the check's false-alarm budget.
    context = replace(context, test=replace(context.test, budget=context.test.budget.split(2)))
    allowed = min(_ALLOWED_FRACTION * max(1, context.margin_scale), _MAX_ALLOWED_FRACTION)
    stability, runs = context.test.run_proportion_test(
        replicates,
        context.sizes,
        lambda run: find_blow_up_step(run.errors) is not None,
        ProportionLimits(CHECK.id, allowed, allowed + _DETECTABLE_FRACTION_GAP),
    )
    if stability.verdict != "fail":
        result = _test_last_error(context)
        if result.verdict != "pass" or stability.verdict == "pass":
            return result
    return replace(stability, summary=_describe_blow_ups([run.errors for run in runs]))


CHECK = Check(BAND.name, check_progress)

"""Test for a coefficient that is exact in most runs and far off in the others."""

from dataclasses import replace

import numpy as np

from ampverify.gate.checks.check import CheckContext
from ampverify.gate.coefficients import RunEstimates, compute_column_medians, stack_field
from ampverify.gate.estimators.step_selection import MAX_UNDAMPED_WEIGHT
from ampverify.stats.confirmation import SCREENING_COUNTS, ProportionLimits
from ampverify.stats.results import CheckResult
lazy from ampverify.gate.estimators.inferred_sample import InferredSample

_EARLY_COUNT = 3  # later coefficients are fitted less accurately
_MIN_OUTLIER_ERROR = 0.05  # at n = 2000, ten times the margin of an exact coefficient
_OUTLIER_DEVIATIONS = 20  # median absolute deviations; beyond the tails of a Monte Carlo probe
_LIMITS = ProportionLimits("outliers", allowed=0.03, detectable=0.23)


def _is_undamped(estimates: RunEstimates) -> bool:
    """Adaptive damping changes the coefficient in some runs only, and is no fault."""
    weights = [
        (
            1 - each.damping,
            1 - each.residual_damping,
            each.term_lag_weight,
            each.unmodeled_lag_weight,
        )
        for each in estimates
    ]
    is_fitted = all(np.isfinite(each.error) or each.is_unconstrained for each in estimates)
    return is_fitted and not np.any(np.abs(weights) > MAX_UNDAMPED_WEIGHT)


def find_outlier_runs(context: CheckContext, sample: InferredSample) -> CheckResult | None:
    """Return a result unless such runs are ruled out, or the estimator cannot show them."""
    calibration = sample.calibration
    coefficients, tested = calibration.coefficients, calibration.tested_indices
    # Damping shows one step after it begins, so that step must have been fitted too.
    indices = [
        index
        for index in tested[:_EARLY_COUNT]
        if coefficients[index].step < coefficients[tested[-1]].step
        and not calibration.find_excuse(coefficients[index].step)
    ]
    if not indices or not calibration.is_separable:
        return None
    # The thresholds come from screening runs, so they are independent of the confirmation runs.
    runs = sample.replicates.get_replicates(SCREENING_COUNTS[0], context.sizes.screening)
    errors = stack_field([run.estimates for run in runs], "error")[:, indices]
    medians = compute_column_medians(errors)
    thresholds = np.maximum(
        _OUTLIER_DEVIATIONS * compute_column_medians(np.abs(errors - medians)),
        _MIN_OUTLIER_ERROR * max(1, context.margin_scale),
    )

    def find_outlier(estimates: RunEstimates) -> int | None:
        for index, median, threshold in zip(indices, medians, thresholds, strict=True):
            if abs(estimates[index].error - median) > threshold:
                count = sum(each.step <= coefficients[index].step + 1 for each in coefficients)
                return index if _is_undamped(estimates[:count]) else None
        return None

    result, runs = context.test.run_proportion_test(
        sample.replicates,
        context.sizes,
        lambda run: find_outlier(run.estimates) is not None,
        _LIMITS,
    )
    if result.verdict == "pass":
        return None
    outliers = [(find_outlier(run.estimates), run.estimates) for run in runs]
    examples = [(index, estimates[index]) for index, estimates in outliers if index is not None]
    (index, example), count = examples[0], len(examples)
    summary = (
        f"{count} of {len(runs)} runs differ grossly from the others; in one, step "
        f"{coefficients[index].step}: {coefficients[index].name} {example.actual:z.3f}, should be "
        f"{example.expected:z.3f}"
    )
    return replace(result, summary=summary)

"""From pilot runs, choose the steps to test, and find where an estimator's assumptions end."""

from dataclasses import dataclass, replace

import numpy as np

from ampverify.gate.calibration import (
    CONVERGED_CHANGE,
    MAX_ROBUST_STD,
    Calibration,
    Obstacle,
    estimate_robust_stds,
)
from ampverify.gate.coefficients import (
    Coefficient,
    RunEstimates,
    compute_field_medians,
    stack_field,
)
from ampverify.gate.estimators.protocol import Estimator

_MIN_KNOWN_FRACTION = 0.7  # of pilot runs; with more failed fits, a sign test needs too many runs
_MIN_PARTIAL_FRACTION = 0.25  # a fit that holds this often may fail for lack of points
# After convergence, a step is tested only while that needs no further runs.
_MIN_CONVERGED_KNOWN_FRACTION, _MAX_CONVERGED_STD, _MIN_TESTED_CHANGE = 0.9, 0.1, 0.01
_EARLY_COUNT = 2  # coefficients that are tested whenever they can be read, even after convergence
MAX_UNDAMPED_WEIGHT = 0.005  # above the error of a fitted weight that is really 0
_MAX_LAG_WEIGHT = 0.02  # with a larger one, the fitted coefficients have no meaning


def _describe_lag(weight: float) -> str:
    return (
        f"its pseudo-data depends on an earlier iterate with weight {weight:.2g}, a kind of "
        "damping that cannot be judged from estimates"
    )


def _find_damping(coefficients: list[Coefficient], runs: list[RunEstimates]) -> Obstacle | None:
    """Return the first step at which a fitted weight shows any kind of damping."""
    old_weights = {
        "estimates": 1 - compute_field_medians(runs, "damping"),
        "residuals": 1 - compute_field_medians(runs, "residual_damping"),
        "Onsager term": compute_field_medians(runs, "term_lag_weight"),
    }
    lag_weights = compute_field_medians(runs, "unmodeled_lag_weight")
    for index, coefficient in enumerate(coefficients):
        if abs(lag_weights[index]) > MAX_UNDAMPED_WEIGHT:
            return Obstacle(coefficient.step, _describe_lag(lag_weights[index]))
        for name, weights in old_weights.items():
            if abs(weights[index]) > MAX_UNDAMPED_WEIGHT:
                return Obstacle(coefficient.step, describe_damping(name, 1 - abs(weights[index])))
    return None


def describe_damping(name: str, weight: float) -> str:
    return (
        f"it damps its {name} by {weight:.2f}, and under damping the coefficient before "
        "convergence is a matter of convention"
    )


@dataclass(frozen=True)
class StepSelection:
    """The outcome of `select_steps`. See `Calibration` for `unread` and `caveat`."""

    tested_indices: list[int]
    unread: Obstacle | None = None
    caveat: Obstacle | None = None


def select_steps(
    coefficients: list[Coefficient], runs: list[RunEstimates], misfit_reason: str
) -> StepSelection:
    """Test the coefficients before the first unreadable one, since each fit builds on the last.

    `misfit_reason` explains a step that the estimator's recursion does not fit.
    """
    errors = stack_field(runs, "error")
    is_known, stds = np.isfinite(errors), estimate_robust_stds(errors)
    has_converged = stack_field(runs, "remaining_change") < CONVERGED_CHANGE
    changes = compute_field_medians(runs, "remaining_change")
    lag_weights = compute_field_medians(runs, "unmodeled_lag_weight")
    is_unconstrained = stack_field(runs, "is_unconstrained").mean(axis=0) > 0.5
    tested: list[int] = []
    for index, coefficient in enumerate(coefficients):
        if is_unconstrained[index]:
            continue
        known_fraction, is_converged = is_known[:, index].mean(), changes[index] < CONVERGED_CHANGE
        if is_converged and len(tested) >= _EARLY_COUNT:
            is_testable = (
                known_fraction > _MIN_CONVERGED_KNOWN_FRACTION
                and stds[index] < _MAX_CONVERGED_STD
                and changes[index] > _MIN_TESTED_CHANGE
            )
        else:  # a first coefficient that varies widely is itself a fault
            is_steady = not tested or stds[index] < MAX_ROBUST_STD
            is_testable = known_fraction > _MIN_KNOWN_FRACTION and is_steady
        has_lag = abs(lag_weights[index]) > _MAX_LAG_WEIGHT
        if is_testable and not has_lag:
            tested.append(index)
            continue
        if is_converged:
            break
        if has_lag:
            lag = Obstacle(coefficient.step, _describe_lag(lag_weights[index]))
            return StepSelection(tested, lag, lag)
        if known_fraction > _MIN_KNOWN_FRACTION:
            reason = "the measured coefficient varies too much between runs; raise n"
            return StepSelection(tested, Obstacle(coefficient.step, reason))
        if (is_known | has_converged)[:, index].mean() > _MIN_KNOWN_FRACTION:
            break  # the runs that cannot be read are those that have converged
        if known_fraction > _MIN_PARTIAL_FRACTION:
            misfit_reason = f"in {1 - known_fraction:.0%} of runs {misfit_reason}; try a larger n"
        misfit = Obstacle(coefficient.step, misfit_reason)
        return StepSelection(tested, misfit, misfit)
    return StepSelection(tested)


def build_calibration(
    estimator: Estimator,
    step_count: int,
    runs: list[RunEstimates],
    misfit_reason: str,
    *,
    has_fitted_damping: bool = True,
) -> Calibration:
    """With `has_fitted_damping`, damping weights in `runs` limit the steps that can fail."""
    coefficients = estimator.list_coefficients(step_count)
    selection = select_steps(coefficients, runs, misfit_reason)
    stds = estimate_robust_stds(stack_field(runs, "error"))
    calibration = Calibration(estimator, coefficients, selection.tested_indices, stds)
    calibration = replace(calibration, unread=selection.unread, caveat=selection.caveat)
    if has_fitted_damping:
        return calibration.add_caveat(_find_damping(coefficients, runs))
    return calibration

"""The likely cause of wrong coefficients that were inferred from the estimates."""

from collections.abc import Mapping, Sequence

import numpy as np

from ampverify.gate.calibration import Calibration
from ampverify.gate.coefficients import (
    RunEstimates,
    compute_column_medians,
    compute_field_medians,
    stack_field,
)
from ampverify.gate.diagnosis import Diagnosis, DiagnosisCode
from ampverify.gate.estimators.sign_gamp import OUTPUT_WEIGHT
from ampverify.gate.estimators.vamp import DIVERGENCE, LINEAR_WEIGHT
from ampverify.gate.recording.diagnosis import CoefficientSeries, diagnose_series
from ampverify.worker.recording import readings

_SEPARABLE_TOLERANCE, _NON_SEPARABLE_TOLERANCE = 0.005, 0.05  # above the estimators' biases
_STALE_STEP_COUNT = 3  # later steps of a diverging solver are fitted less accurately
_MAX_STALE_ERROR = 0.02  # relative; above the error of a fitted coefficient
# Stein regression is too inaccurate to tell the other faults apart.
_COARSE_CODES = (
    DiagnosisCode.FIRST_RESIDUAL_ZERO,
    DiagnosisCode.TERM_DROPPED,
    DiagnosisCode.WRONG_SIGN,
    DiagnosisCode.DIVIDED_BY_N,
    DiagnosisCode.CONSTANT_FACTOR,
)


def _diagnose_stale_value(runs: Sequence[RunEstimates], indices: list[int]) -> Diagnosis | None:
    """Compare each run's coefficients with those that a value from the step before would give."""
    actual, expected, variances = (
        stack_field(runs, field)[:, indices[: _STALE_STEP_COUNT + 1]]
        for field in ("actual", "expected", "previous_residual_variance")
    )
    predictions = {
        DiagnosisCode.STALE_COEFFICIENT: expected[:, :-1],
        DiagnosisCode.STALE_VARIANCE: expected[:, 1:] * variances[:, :-1] / variances[:, 1:],
    }
    for code, predicted in predictions.items():
        errors = compute_column_medians(np.abs(actual[:, 1:] / predicted - 1))
        if errors.size > 1 and np.all(errors < _MAX_STALE_ERROR):
            return Diagnosis(code)
    return None


def diagnose_failure(
    calibration: Calibration,
    runs: Sequence[RunEstimates],
    wrong_indices: Sequence[int],
    printed_values: Mapping[str, float],
) -> Diagnosis | None:
    """Return None if no known fault explains the coefficients named like the first wrong one.

    `wrong_indices` index `calibration.coefficients`, and `printed_values` are the summary's.
    """
    if calibration.backprojection_weight is not None:
        fields = {"weight": calibration.backprojection_weight}
        return Diagnosis(DiagnosisCode.BACKPROJECTION_SCALED, fields)
    name = calibration.coefficients[wrong_indices[0]].name
    if name == OUTPUT_WEIGHT:
        return None
    if name == LINEAR_WEIGHT:
        return Diagnosis(DiagnosisCode.LINEAR_STEP_WRONG)
    if name == DIVERGENCE:
        direction = (
            "small or missing" if printed_values["used"] < printed_values["right"] else "large"
        )
        return Diagnosis(DiagnosisCode.DIVERGENCE_WRONG, {"direction": direction})
    indices = [i for i in calibration.tested_indices if calibration.coefficients[i].name == name]
    actuals = stack_field(runs, "actual")[:, indices]
    actual = compute_column_medians(actuals)
    spreads = compute_column_medians(np.abs(actuals - actual))
    # Medians obey a nonlinear relation between coefficients only to within their spread.
    tolerances = _SEPARABLE_TOLERANCE + spreads / 2
    if not calibration.is_separable:  # the spread is then the estimator's, and says nothing
        tolerances, spreads = np.full(len(indices), _NON_SEPARABLE_TOLERANCE), 0 * spreads
    series = CoefficientSeries(
        quantity=readings.ONSAGER,
        steps=np.array([calibration.coefficients[index].step for index in indices]),
        actual=actual,
        expected=compute_field_medians(runs, "expected")[indices],
        spreads=spreads,
        tolerances=tolerances,
        is_wrong=np.isin(indices, wrong_indices),
        estimate_norms=compute_field_medians(runs, "estimate_l1_norm")[indices],
        damping={},  # a damped solver does not fail
    )
    with np.errstate(all="ignore"):  # a hypothesis may divide by a coefficient of 0
        # A stale value needs an earlier step, so it first shows in the second coefficient.
        if indices.index(wrong_indices[0]) == 1 and (stale := _diagnose_stale_value(runs, indices)):
            return stale
        diagnosis = diagnose_series(series, printed_values, bool(series.is_wrong[-1]))
    code = diagnosis.code if diagnosis else None
    if not calibration.is_separable:
        if code is DiagnosisCode.TERM_MISSING:
            return Diagnosis(DiagnosisCode.ZERO_MEAN_COEFFICIENT)
        return diagnosis if code in _COARSE_CODES else None
    if code is DiagnosisCode.DIVERGENCE_FORMULA and not series.is_wrong[0]:
        return None  # a wrong formula would show in the first coefficient too
    return diagnosis

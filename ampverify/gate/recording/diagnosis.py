"""From the measured coefficients at each step to the fault that produces them.

Each hypothesis predicts the solver's coefficients from the expected ones. A fault that no
prediction matches gets no diagnosis.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ampverify.gate.diagnosis import Diagnosis, DiagnosisCode
from ampverify.worker.recording import readings

_EARLY_COUNT = 4  # later steps of a diverging solver are read less accurately
_LATE_COUNT = 10  # steps, over which the noise of a scheduled or probed coefficient averages out
_RELATIVE_TOLERANCE = 0.02  # medians over runs do not obey a nonlinear relation exactly
_MIN_AVERAGE_SPREAD = 1e-3  # of the mean of a centred estimate; a missing term is exactly 0
_HALF = 0.5  # the default m/n


class CoefficientSeries(NamedTuple):
    """Medians over runs of one coefficient, by step. `tolerances` are absolute."""

    quantity: str
    steps: np.ndarray
    actual: np.ndarray
    expected: np.ndarray
    spreads: np.ndarray  # the median absolute deviation of `actual`
    tolerances: np.ndarray
    is_wrong: np.ndarray
    estimate_norms: np.ndarray  # the l1 norm of the estimate before the step, over m
    damping: Mapping[str, float]

    def matches(self, prediction: np.ndarray | float, start: int = 0) -> bool:
        """Whether `prediction` holds for the first few steps from `start`, or for the last."""
        window = slice(start, start + _EARLY_COUNT if start >= 0 else None)
        tolerances = self.tolerances + _RELATIVE_TOLERANCE * np.abs(self.actual)
        is_close = np.abs(self.actual - prediction) <= tolerances
        return bool(is_close[window].size and is_close[window].all())


def _diagnose_zero(series: CoefficientSeries, first: int) -> Diagnosis:
    if first > 0:
        return Diagnosis(DiagnosisCode.TERM_DROPPED, {"step": series.steps[first]})
    if series.spreads[0] > _MIN_AVERAGE_SPREAD:
        return Diagnosis(DiagnosisCode.RANDOM_COEFFICIENT)
    return Diagnosis(DiagnosisCode.TERM_MISSING, {"term": "the Onsager term"})


def _is_stale_variance(series: CoefficientSeries) -> bool:
    """The coefficient is new V / (1 + old V), in units of the noise. Is old V on top instead?"""
    weight = min([1.0, *series.damping.values()])
    old = series.actual / (1 - series.actual)
    new = weight * series.expected / (1 - series.actual) + (1 - weight) * old
    return series.matches(np.roll(new / (1 + new), 1), start=1)


def _diagnose_extrinsic(series: CoefficientSeries, first: int) -> Diagnosis:
    if series.quantity == readings.LINEAR_STEP:
        return Diagnosis(DiagnosisCode.LINEAR_STEP_WRONG)
    direction = "small or missing" if series.actual[first] > 0 else "large"
    return Diagnosis(DiagnosisCode.DIVERGENCE_WRONG, {"direction": direction})


def _diagnose_damped(series: CoefficientSeries) -> Diagnosis | None:
    """Only the last steps of a damped solver are free of conventions."""
    weight = series.damping.get("residuals", 1.0)
    is_only_weight = all(
        name == "residuals" or value == 1 for name, value in series.damping.items()
    )
    if weight != 1 and is_only_weight and series.matches(series.expected / weight):
        return Diagnosis(DiagnosisCode.BACKPROJECTION_SCALED, {"weight": weight})
    return None


def _get_printed_factor(printed_values: Mapping[str, float], default: float) -> float:
    expected = printed_values.get("right")
    return printed_values["used"] / expected if expected else default


def diagnose_series(
    series: CoefficientSeries, printed_values: Mapping[str, float], is_wrong_throughout: bool
) -> Diagnosis | None:
    """`printed_values` holds the values that the summary prints, with which a factor must agree."""
    if not series.steps.size:
        return None
    wrong = np.flatnonzero(series.is_wrong)
    first = int(wrong[0]) if wrong.size else 0
    if series.quantity in (readings.LINEAR_STEP, readings.DIVERGENCE):
        return _diagnose_extrinsic(series, first if wrong.size else -1)
    if diagnosis := _diagnose_damped(series):
        return diagnosis
    is_isolated = wrong.size == 1 and series.steps.size > 1 and not is_wrong_throughout
    if is_isolated and first == 0 and abs(series.actual[0]) <= series.tolerances[0]:
        return Diagnosis(DiagnosisCode.FIRST_RESIDUAL_ZERO)
    if series.matches(0.0, first) and not is_isolated:
        return _diagnose_zero(series, first)
    if series.matches(series.estimate_norms, first):
        return Diagnosis(DiagnosisCode.ESTIMATE_AVERAGED)
    # A stale value is right again once the solver converges, and a constant factor is not.
    factor = float(np.median(series.actual / series.expected))
    late_factor = float(np.median((series.actual / series.expected)[-_LATE_COUNT:]))
    is_lasting = abs(late_factor - 1) > abs(factor - 1) / 2 and not is_isolated
    if is_lasting and all(series.matches(factor * series.expected, start) for start in (0, -2)):
        return _classify_factor(_get_printed_factor(printed_values, factor))
    if wrong.size and first <= 1 and series.matches(np.roll(series.expected, 1), start=1):
        is_scaled = series.matches(series.expected * series.actual[-1] / series.expected[-1])
        if not is_scaled and series.is_wrong[1:_EARLY_COUNT].any():
            return Diagnosis(DiagnosisCode.STALE_COEFFICIENT)
    if series.quantity == readings.ONSAGER and wrong.size > 1 and _is_stale_variance(series):
        return Diagnosis(DiagnosisCode.STALE_VARIANCE)
    if is_isolated:
        return Diagnosis(DiagnosisCode.SPECIAL_STEP)
    return _diagnose_factor(series, first, printed_values)


def _diagnose_factor(
    series: CoefficientSeries, first: int, printed_values: Mapping[str, float]
) -> Diagnosis | None:
    factors = series.actual[first:] / series.expected[first:]
    is_damped = any(weight < 1 for weight in series.damping.values())
    factor = float(factors[-1] if is_damped else np.median(factors))
    factor = _get_printed_factor(printed_values, factor)
    is_right_at_last = not series.is_wrong[-1] and abs(factors[-1] - 1) < abs(factors[0] - 1) / 4
    if is_right_at_last and series.is_wrong.any():
        return Diagnosis(DiagnosisCode.STALE_TRANSIENT)
    if not is_damped and not series.matches(factor * series.expected, first):
        if first == 1:  # the first coefficient has no older value to be stale with
            return Diagnosis(DiagnosisCode.STALE_VALUE)
        return Diagnosis(DiagnosisCode.DIVERGENCE_FORMULA) if series.is_wrong.all() else None
    return _classify_factor(factor)


def _classify_factor(factor: float) -> Diagnosis:
    if abs(factor + 1) < _RELATIVE_TOLERANCE:
        return Diagnosis(DiagnosisCode.WRONG_SIGN)
    if abs(factor - _HALF) < _RELATIVE_TOLERANCE:
        return Diagnosis(DiagnosisCode.DIVIDED_BY_N)
    return Diagnosis(DiagnosisCode.CONSTANT_FACTOR, {"factor": factor})

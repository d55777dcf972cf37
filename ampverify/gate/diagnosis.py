"""The faults that usually cause a pattern of wrong coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class DiagnosisCode(Enum):
    """Each value is the template of a question for the solver's author."""

    TERM_MISSING = "is {term} missing?"
    WRONG_SIGN = "is its sign wrong?"
    FIRST_RESIDUAL_ZERO = "is the previous residual initialised to zero?"
    SPECIAL_STEP = "is that step special in the code?"
    STALE_COEFFICIENT = "is the coefficient stale, from the step before?"
    STALE_VARIANCE = "is it stale, with last step's variance in the numerator?"
    ESTIMATE_AVERAGED = "is the estimate averaged instead of its support?"
    RANDOM_COEFFICIENT = (
        "it varies about zero from run to run; is the estimate averaged instead of its support, "
        "or a random probe redrawn between its two uses?"
    )
    ZERO_MEAN_COEFFICIENT = (
        "is the Onsager term missing, or a random probe redrawn between its two uses?"
    )
    DIVIDED_BY_N = "is the divergence divided by n instead of m?"
    BACKPROJECTION_SCALED = (
        "A'r enters with weight {weight:.3g}, not 1; is A scaled at the wrong stage?"
    )
    TERM_DROPPED = "is the Onsager term dropped from step {step} on?"
    SOME_RUNS = "does a branch or a random draw change it in some runs?"
    CONSTANT_FACTOR = (
        "it is {factor:.3f} times the right one; is it scaled, as by a lost chain-rule factor?"
    )
    DIVERGENCE_FORMULA = (
        "its ratio to the right one varies from step to step; is the formula of the divergence "
        "wrong, as by a lost chain-rule factor?"
    )
    STALE_VALUE = "the first coefficient is right; is a value stale, from the step before?"
    STALE_TRANSIENT = "it is wrong only before convergence; is a variance or a divergence stale?"
    DIVERGENCE_WRONG = "is the divergence in the extrinsic step after the denoiser too {direction}?"
    LINEAR_STEP_WRONG = "is the extrinsic step after the linear estimator scaled or missing?"


@dataclass(frozen=True)
class Diagnosis:
    """A likely fault. `fields` holds the measured values that its message shows."""

    code: DiagnosisCode
    fields: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.code.value.format_map(self.fields)

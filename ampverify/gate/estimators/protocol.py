"""The interface of a coefficient estimator."""

from typing import Protocol

from ampverify.gate.calibration import Calibration, Pilot
from ampverify.gate.coefficients import Coefficient, CoefficientEstimate
from ampverify.models.problem import Trajectory


class Estimator(Protocol):
    """A method that measures the coefficients a solver used, and those it should have used."""

    def list_coefficients(self, step_count: int) -> list[Coefficient]:
        """Return the coefficients of a run of `step_count` steps, in order."""

    def estimate_coefficients(self, trajectory: Trajectory) -> list[CoefficientEstimate]:
        """Return one estimate per coefficient. The list ends early where the method fails."""

    def calibrate(self, pilot: Pilot) -> Calibration:
        """Choose the coefficients to test. The result may name a fallback estimator."""

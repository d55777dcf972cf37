"""The estimator of a model whose recursion cannot be inferred from estimates."""

import numpy as np

from ampverify.gate.calibration import Calibration, Obstacle, Pilot
from ampverify.gate.coefficients import Coefficient, CoefficientEstimate
from ampverify.models.problem import Trajectory


class UnavailableEstimator:
    """It has no coefficients, so `onsager` is inconclusive and the other checks run as usual."""

    def list_coefficients(self, step_count: int) -> list[Coefficient]:
        return []

    def estimate_coefficients(self, trajectory: Trajectory) -> list[CoefficientEstimate]:
        return []

    def calibrate(self, pilot: Pilot) -> Calibration:
        pilot.run_initial(self.estimate_coefficients)  # the `output` check relies on these runs
        reason = "the model has no estimator that infers coefficients from the solver's estimates"
        return Calibration(self, [], [], np.empty(0), unread=Obstacle(1, reason))

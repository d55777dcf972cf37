"""The calibration of estimators that fit a coordinatewise denoiser at each step."""

from functools import partial

from ampverify.gate.calibration import Calibration, Pilot, estimate_all_coefficients
from ampverify.gate.estimators.assumptions import RANDOM_START, start_first_step_experiment
from ampverify.gate.estimators.protocol import Estimator
from ampverify.gate.estimators.step_selection import build_calibration

_PSEUDO_DATA_ADVICE = "if its denoiser is not coordinatewise, return (estimates, pseudo_data)"


def calibrate_stepwise(
    estimator: Estimator, pilot: Pilot, recursion: str, advice: str = _PSEUDO_DATA_ADVICE
) -> Calibration:
    """`recursion` names what `estimator` fits. `advice` is for a solver with a single history."""
    measure = partial(estimate_all_coefficients, estimator, step_count=pilot.step_count)
    runs = pilot.extend(estimator, pilot.run_initial(measure))
    reason = f"its estimates do not follow {recursion}"
    calibration = build_calibration(estimator, pilot.step_count, runs, reason)
    if calibration.tested_indices or not calibration.unread:
        return calibration
    experiment = start_first_step_experiment(pilot)
    trajectory = experiment.trajectory
    if experiment.depends_on_seed():
        reason = RANDOM_START
    elif calibration.unread.reason != reason:
        return calibration
    elif trajectory.pseudo_data is None and trajectory.left_estimates is None:
        reason = f"{reason}; {advice}"
    return build_calibration(estimator, pilot.step_count, runs, reason)

"""Detect that a solver which does not pass was written for another model."""

import numpy as np

from ampverify.errors import TargetError
from ampverify.gate.checks import progress
from ampverify.gate.estimators import create_estimator
from ampverify.isolation.worker_pool import MalformedResultError, UndecidableError, WorkerPool
from ampverify.models import MODELS, Model
from ampverify.models.experiment import SolverExperiment
from ampverify.models.measurement import MeasurementModel
from ampverify.models.problem import Trajectory
from ampverify.stats.sign_test import compute_nanmedian
from ampverify.stats.streams import Stream

_SIZE, _STEP_COUNT, _RUN_COUNT = 600, 5, 3  # enough for a suggestion, which is no verdict
_MAX_REQUESTED_SIZE = 4 * _SIZE  # a solver that was given a larger n may need it
_MIN_COEFFICIENT_COUNT = 2
_MAX_COEFFICIENT_ERROR = 0.03
_STREAM = Stream(0, "other models")


def _measure_coefficient_error(model: Model, trajectory: Trajectory) -> float:
    """Return the median error of the coefficients of `model`, or infinity if few can be read."""
    with np.errstate(all="ignore"):
        estimates = create_estimator(model.select_estimator()).estimate_coefficients(trajectory)
        errors = np.abs([estimate.error for estimate in estimates])
    is_readable = np.isfinite(errors).sum() >= _MIN_COEFFICIENT_COUNT
    return compute_nanmedian(errors) if is_readable else np.inf


def _fits_better(pool: WorkerPool, model: Model, current_model: Model) -> bool:
    """Return whether the solver makes progress under `model`, with nearly correct coefficients.

    If it follows the recursion of `current_model` there too, that is no evidence for `model`.
    """
    experiment, errors = SolverExperiment(pool, model, _STEP_COUNT), []
    for rng in map(_STREAM.create_generator, range(_RUN_COUNT)):
        try:
            trajectory = experiment.sample_trajectory(_SIZE, rng)
        except MalformedResultError, TargetError, UndecidableError:
            return False
        with np.errstate(all="ignore"):  # this comes first, since a fit that fails is slow
            if not model.compute_errors(trajectory)[-1] < progress.BAND.allowed:
                return False
        errors.append(_measure_coefficient_error(model, trajectory))
        if np.isinf(errors[-1]):
            return False
    if np.median(errors) >= _MAX_COEFFICIENT_ERROR:
        return False
    is_comparable = model.dtype is current_model.dtype and all(
        isinstance(each, MeasurementModel) for each in (model, current_model)
    )
    if not is_comparable:
        return True
    try:  # with signs in both A and y, ties in A'y would defeat the fit
        trajectory = experiment.sample_trajectory(_SIZE, rng, "gaussian")
    except MalformedResultError, TargetError, UndecidableError:
        return False
    return _measure_coefficient_error(current_model, trajectory) >= _MAX_COEFFICIENT_ERROR


def _identify_recursion(model: Model) -> tuple[str | None, type]:
    choice = model.select_estimator()
    return choice.name if choice else None, model.dtype


def suggest_model(pool: WorkerPool, current_model: Model, n: int) -> str | None:
    """Return a sentence that names a registered model under which the solver seems correct."""
    # A user's own model or problem says which problem the solver is for.
    if n > _MAX_REQUESTED_SIZE or type(current_model) not in MODELS.values():
        return None
    for name, model_class in MODELS.items():
        if (options := model_class.suggested_options) is None:
            continue
        model = model_class(**options)
        is_different = _identify_recursion(model) != _identify_recursion(current_model)
        if is_different and _fits_better(pool, model, current_model):
            items = {"model": name, **options}.items()
            arguments = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in items)
            return f"it behaves as a correct solver of another problem; try {arguments}"
    return None

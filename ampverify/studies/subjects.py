"""Set up what a study measures: a function, polynomials, a solver or a denoiser."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ampverify.errors import InputError
from ampverify.studies.moments import create_iterate_moment
from ampverify.studies.observable import Observable
from ampverify.studies.study import Study
from ampverify.studies.user_code import UserCode
lazy from ampverify.studies.denoiser_amp import DenoiserAmp, DenoiserMse, create_denoiser_amp
lazy from ampverify.studies.problem_settings import (
    find_nonlinear_setting,
    has_entry_law,
    load_problem_settings,
)
lazy from ampverify.studies.solver_mse import OWN_LAW, SolverMse


@dataclass(frozen=True)
class Subject:
    """The observable of `study`, and the `laws` that apply to it.

    `sizes` are the study's, as its model rounds them. `reference_errors` holds the standard error
    of a prediction that all replicates of a size share. `amp` is set if there is a denoiser.
    """

    study: Study
    observable: Observable
    description: str
    laws: list[Any]
    sizes: list[int]
    reference_errors: Mapping[int, float] = field(default_factory=dict)
    amp: DenoiserAmp | None = None


def _drop_unreferenced_bias(study: Study) -> Study:
    """Without an entry law there is no Gaussian twin, so the bias needs a prediction."""
    statistics = [name for name in study.statistics if name != "bias" or study.prediction]
    if not statistics:
        raise InputError("statistics=['bias'] needs `prediction` for a matrix without entry laws")
    return replace(study, statistics=statistics)


def _create_error_subject(study: Study, user_code: UserCode) -> Subject:
    model = load_problem_settings(study).model
    amp, limits, reference_errors = None, {}, {}
    laws, reference = list(study.laws), "the same with Gaussian entries"
    if study.denoiser is not None:
        amp = create_denoiser_amp(study.denoiser, model, study.seed, user_code)
    if amp and study.prediction is None:
        reference = "state evolution"
        for n in study.sizes:
            prediction = amp.call(DenoiserAmp.predict_errors, n, study.steps)
            limits[n], reference_errors[n] = prediction.mse[-1], prediction.mse_error[-1]

    observable: Observable
    if amp and study.solver is None:
        observable = DenoiserMse(
            amp=replace(amp, isolation=None),
            step_count=study.steps,
            limits=limits,
            isolation=user_code,
        )
    else:
        observable = SolverMse(
            user_code=user_code,
            model=model,
            is_linear=find_nonlinear_setting(study) is None,
            step_count=study.steps,
            limits=limits,
        )
        model = user_code.bind_model(model)
        if not has_entry_law(model):
            study, laws, reference = _drop_unreferenced_bias(study), [OWN_LAW], "its own mean"
        if study.prediction is not None:
            reference = "the prediction"
            observable = observable.precompute_predictions(laws[0], study.sizes, study.seed)
    description = f"The MSE after step {study.steps}, against {reference}"
    sizes = list(map(model.round_size, study.sizes))
    if len(set(sizes)) < len(sizes):
        raise InputError(f"sizes={list(study.sizes)} round to {sizes}, which must all differ")
    return Subject(study, observable, description, laws, sizes, reference_errors, amp)


def create_subject(study: Study, user_code: UserCode | None) -> Subject:
    """Compute what all replicates share. `user_code` is None if `study` has none."""
    if user_code and (study.solver is not None or study.denoiser is not None):
        return _create_error_subject(study, user_code)
    observable = create_iterate_moment(study, user_code)
    description = f"Moment {study.moment} of iterate {observable.step_count}"
    description += ", against state evolution"
    return Subject(study, observable, description, list(study.laws), list(study.sizes))

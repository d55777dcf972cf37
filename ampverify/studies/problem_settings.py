"""The problems of a solver or denoiser study, which are the gate's."""

from typing import Any

from ampverify.errors import InputError
from ampverify.gate.settings import Settings, load_settings
from ampverify.models import MODELS, LinearModel, Model
from ampverify.studies.study import Study

# What may differ from the default model while `compute_state_evolution` still describes it.
_LINEAR_SETTINGS = ("signal", "sparsity", "ratio", "noise_var")


def get_gate_options(study: Study) -> dict[str, Any]:
    """Return the study's problem settings as keywords of `check_solver`.

    The model is an instance, so that `[tool.ampverify]` cannot change a study's problems.
    """
    options = {"model": LinearModel.name} | study.get_problem_settings()
    if isinstance(options["model"], str) and options["model"] in MODELS:
        options["model"] = MODELS[options["model"]]()
    return options


def find_nonlinear_setting(study: Study) -> str | None:
    """Return a setting that leaves the model y = A x + noise with independent entries, if any."""
    default = LinearModel()
    for name, value in study.get_problem_settings().items():
        default_value = LinearModel.name if name == "model" else getattr(default, name, None)
        if name not in _LINEAR_SETTINGS and value != default_value:
            return f"{name}={value!r}"
    return None


def load_problem_settings(study: Study) -> Settings:
    """Validate the study's problem settings as the gate does."""
    if study.denoiser is not None and (setting := find_nonlinear_setting(study)):
        raise InputError(
            f"denoiser predicts only the linear model, not {setting}; give `solver` alone, or "
            "with `prediction`"
        )
    return load_settings(get_gate_options(study))


def has_entry_law(model: Model) -> bool:
    """Test whether the model's matrix has independent entries, whose law a study can vary."""
    return "laws" in model.list_checks()

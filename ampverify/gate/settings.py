"""The gate's settings, from the caller, a replay file and `[tool.ampverify]` in pyproject.toml.

A model declares its own settings. This module imports no NumPy, so that help is fast.
"""

# ruff: noqa: RUF009  # a declaration returns an attrs field, not a shared default

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any
lazy import tomllib

import attrs

from ampverify.errors import InputError, require_known
from ampverify.models import MODELS, Model
from ampverify.models.sampled.model import SampledModel
from ampverify.models.setting import Setting, declare_setting, list_settings
lazy from ampverify.isolation.external_program import split_command
lazy from ampverify.signals import is_sampler, is_signal_file
lazy from ampverify.worker import loading

BAYES_REFERENCE = "bayes"
_FUNCTION_ROLES = ("problem", "reference", "denoiser", "divergence", "state_evolution")
_DEFAULT_MODEL = next(iter(MODELS))


def _resolve_model(model: Any) -> Model | type[Model]:
    """Return the instance or class for a registered name, a TARGET, a class or an instance."""
    resolved = model
    if isinstance(model, str) and model in MODELS:
        resolved = MODELS[model]
    elif isinstance(model, str) and ":" in model:
        try:
            resolved = loading.load_target(model)
        except Exception as error:  # the user's module may raise anything
            reason = f"{type(error).__name__}: {error}"
            raise InputError(f"model={model!r} cannot be loaded: {reason}") from None
    if isinstance(resolved, Model) or (isinstance(resolved, type) and issubclass(resolved, Model)):
        return resolved
    raise InputError(
        f"model={model!r} must be one of {', '.join(MODELS)}, or a subclass of "
        "ampverify.models.Model, an instance of one, or the TARGET of one"
    )


def _convert_model(_name: str, value: Any) -> Model:
    model = _resolve_model(value)
    return model if isinstance(model, Model) else model()


def _convert_function(name: str, value: Any) -> Any:
    if not (callable(value) or isinstance(value, str)):
        raise InputError(f"{name}={value!r} must be a function or a TARGET string")
    return value


def _convert_reference(name: str, value: Any) -> Any:
    is_valid_string = isinstance(value, str) and (value == BAYES_REFERENCE or ":" in value)
    if not (is_valid_string or callable(value)):
        raise InputError(f"{name}={value!r} must be {BAYES_REFERENCE}, a TARGET or a function")
    return value


def _convert_command(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        raise InputError(f"{name}={value!r} must be a string or a list of strings")
    split_command(value)  # raises InputError; results show the command as it was given
    return value


def _declare_function(description: str) -> Any:
    return declare_setting(
        None, description, metavar="TARGET", is_external=True, convert=_convert_function
    )


def _describe_default_iterations() -> str:
    counts = {name: model.default_iterations for name, model in MODELS.items()}
    usual = Model.default_iterations
    others = [f"{count} if {name}" for name, count in counts.items() if count != usual]
    return ", or ".join([str(usual), *others])


@attrs.frozen(kw_only=True)
class Settings:
    """The settings that apply to every model, and the model with its own."""

    model: Model = declare_setting(
        _DEFAULT_MODEL,
        f"The problem: {', '.join(MODELS)}, or the TARGET of your own model class.",
        metavar="NAME",
        convert=_convert_model,
    )
    problem: Any = _declare_function(
        "Your sample_problem(n, rng), which returns a dict with A and y. It replaces the model's."
    )
    n: int | None = declare_setting(
        None,
        "The signal length. An error that finite size could explain is confirmed at about 2 n.",
        value_type=int,
        limits=(200, 500_000),
        default_text="by model",
    )
    iterations: int = declare_setting(
        attrs.Factory(lambda settings: settings.model.default_iterations, takes_self=True),
        "The number of steps to request and judge.",
        value_type=int,
        limits=(3, 50),
        default_text=_describe_default_iterations(),
    )
    reference: Any = declare_setting(
        None,
        "Compare the last error with that of Bayes-optimal AMP (bayes), or of another solver.",
        metavar="bayes|TARGET",
        is_external=True,
        convert=_convert_reference,
    )
    reference_margin: float = declare_setting(
        0.25,
        "The fraction by which the error may exceed the reference's.",
        value_type=float,
        limits=(0.001, 1000),
    )
    damping: float | None = declare_setting(
        None,
        "The weight of the new estimate, for a solver whose products cannot be recorded.",
        value_type=float,
        limits=(0.05, 1),
        default_text="estimated",
    )
    denoiser: Any = _declare_function("Your denoise(v, sigma), for the next two settings.")
    divergence: Any = _declare_function("Your divergence(v, sigma), which is then checked.")
    state_evolution: Any = _declare_function("Your predict(iterations), which is then checked.")
    python: str | None = declare_setting(
        None,
        "The interpreter that runs your code. It needs only Python 3.8 and NumPy 1.17.",
        default_text="this one",
        metavar="EXE",
        is_external=True,
    )
    command: Any = declare_setting(
        None,
        "A program in any language, to judge instead of a TARGET.",
        metavar="COMMAND",
        is_external=True,
        convert=_convert_command,
    )
    exchange: str | None = declare_setting(
        None,
        "The format of the program's files.",
        choices=("npy", "mat"),
        default_text="mat for Octave and MATLAB, else npy",
        is_external=True,
    )
    timeout: float = declare_setting(
        60,
        "The time limit for each call, in seconds.",
        value_type=float,
        limits=(1e-3, 1e6),
        is_external=True,
    )
    budget: float = declare_setting(
        1e-6, "The probability of a false alarm.", value_type=float, limits=(1e-15, 0.5)
    )
    seed: int = declare_setting(
        0, "The random seed, which determines the result.", value_type=int, limits=(0, 2**128)
    )
    jobs: int | None = declare_setting(
        None,
        "The number of processes. It does not affect the result.",
        value_type=int,
        limits=(1, 1024),
        default_text="one per core",
        is_external=True,
    )

    def __attrs_post_init__(self) -> None:
        self.model.choose_size(self.n)  # validates the signal and the size
        if self.command is not None:
            if self.python:
                raise InputError(f"command cannot be combined with python={self.python!r}")
            self.model.validate_external_program()
        for name in ("divergence", "state_evolution"):
            if getattr(self, name) is not None and self.denoiser is None:
                raise InputError(f"{name} needs `denoiser` as well, to be compared with")

    @property
    def functions(self) -> dict[str, Any]:
        """The user's functions beside the solver, by role."""
        functions = {role: getattr(self, role) for role in _FUNCTION_ROLES}
        if self.reference == BAYES_REFERENCE:
            del functions["reference"]
        if is_sampler(self.model.signal):
            functions["signal"] = self.model.signal
        return {role: function for role, function in functions.items() if function is not None}

    @property
    def roles(self) -> set[str]:
        """The roles that are filled, by a user's function or by a built-in one."""
        return {*self.functions, "reference"} if self.reference else set(self.functions)


def group_declarations() -> dict[str, dict[Setting, list[str]]]:
    """Return each setting's declarations, with the names of the models that have each.

    The list is empty for a declaration that applies to every model.
    """
    groups: dict[str, dict[Setting, list[str]]] = {"model": {}}
    for model_name, model_class in MODELS.items():
        for name, setting in list_settings(model_class).items():
            groups.setdefault(name, {}).setdefault(setting, []).append(model_name)
    for name, setting in (list_settings(Model) | list_settings(Settings)).items():
        groups[name] = {setting: []}
    return groups


def _read_project_table(file: Path) -> dict[str, Any]:
    try:
        tools = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {})
    except ValueError as error:
        raise InputError(f"{file} cannot be read: {error}") from None
    table = tools.get("ampverify", {}) if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise InputError(f"tool.ampverify in {file} must be one table, headed [tool.ampverify]")
    return {key.replace("-", "_"): value for key, value in table.items()}


def _read_project_options() -> tuple[dict[str, Any], Path | None]:
    """Return the options of the nearest pyproject.toml, whose paths are relative to it."""
    files = (directory / "pyproject.toml" for directory in (Path.cwd(), *Path.cwd().parents))
    if (file := next(filter(Path.is_file, files), None)) is None:
        return {}, None
    options = _read_project_table(file)
    for key, value in options.items():
        if not isinstance(value, str) or key == "command":
            continue
        if ".py:" in value or is_signal_file(value) or (key == "python" and "/" in value):
            options[key] = str(file.parent / value)
    return options, file


def _reject_foreign_setting(name: str, value: Any, model_name: str) -> None:
    """Raise `InputError` for a setting of other models, unless `value` is their default."""
    declarations = group_declarations()[name]
    if not any(value == setting.default for setting in declarations):
        owners = [owner for names in declarations.values() for owner in names]
        raise InputError(f"{name} is for model={' or '.join(owners)}, not {model_name}")


def _is_foreign_default(name: str, value: Any, setting: Setting) -> bool:
    """Replay files of format 2 may store the default that a setting has under another model."""
    is_invalid = setting.choices is not None and value not in setting.choices
    return is_invalid and any(value == other.default for other in group_declarations()[name])


def _create_sampled_model(
    recursion: type[Model], overrides: Mapping[str, Any], general_names: Container[str]
) -> SampledModel:
    """A user's sampler decides what the models' settings would, so the project's are ignored."""
    for name, value in overrides.items():
        if name not in general_names:
            raise InputError(f"{name}={value!r} cannot be combined with problem, which decides it")
    return SampledModel(recursion=recursion)


def load_settings(
    options: Mapping[str, Any], replayed: Mapping[str, Any] | None = None
) -> Settings:
    """Return the settings. `options` that are not None override `replayed`, then the project.

    `replayed` holds a replay file's settings. It replaces every project setting that such a file
    can store, and is never trusted with an external one.
    """
    overrides = {name: value for name, value in options.items() if value is not None}
    project, file = _read_project_options()
    layers = project | dict(replayed or {}) | overrides
    model = _resolve_model(layers.get("model", _DEFAULT_MODEL))
    model_class = type(model) if isinstance(model, Model) else model
    model_settings, general_settings = list_settings(model_class), list_settings(Settings)
    declared = model_settings | general_settings
    known_names = [*declared, *group_declarations()]
    require_known(project, known_names, f"a setting in {file}")
    require_known(options, known_names, "a setting")
    if replayed is not None:
        external = {name for name, setting in declared.items() if setting.is_external}
        project = {name: value for name, value in project.items() if name in external}
        for name, value in replayed.items():
            is_stored = name in declared and name not in external and value is not None
            if is_stored and not _is_foreign_default(name, value, declared[name]):
                project[name] = value
    if "problem" in project | overrides:
        model = _create_sampled_model(model_class, overrides, general_settings)
    if isinstance(model, Model):  # an instance already has its settings
        project = {name: value for name, value in project.items() if name in general_settings}
    values = project | overrides
    for name, value in values.items():
        if name not in declared:
            _reject_foreign_setting(name, value, model.name)
    model_values = {name: value for name, value in values.items() if name in model_settings}
    values["model"] = (
        attrs.evolve(model, **model_values) if isinstance(model, Model) else model(**model_values)
    )
    return Settings(**{name: value for name, value in values.items() if name in general_settings})

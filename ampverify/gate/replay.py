"""Replay files: a problem that shows a failure, and the settings that repeat the verdict."""

import hashlib
import json
import re
import shlex
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.gate.pipeline import GateResult
from ampverify.gate.settings import Settings
from ampverify.isolation.external_program import split_command
from ampverify.models import MODELS
from ampverify.models.problem import Trajectory
from ampverify.models.setting import list_settings
from ampverify.stats.results import CheckResult

FORMAT = 2  # format 1 has fewer settings; a missing setting has its default
_DIRECTORY = Path(".ampverify")
_DIGEST_LENGTH = 8  # hexadecimal digits
_MAX_STEM_LENGTH = 100  # most file systems allow 255 bytes in a name
_UNREPEATED_SETTINGS = ("jobs", "timeout")  # they do not affect the result


def _collect_values(settings: Settings, *, is_external: bool) -> dict[str, Any]:
    """Return the values of the external settings, or of the others, except for `model`."""
    return {
        name: getattr(owner, name)
        for owner in (settings, settings.model)
        for name, setting in list_settings(type(owner)).items()
        if setting.is_external == is_external and name != "model"
    }


def _is_registered(settings: Settings) -> bool:
    return type(settings.model) in MODELS.values()


def _serialize_settings(settings: Settings) -> str:
    """A replay file may come from someone else, so it names no code to load and no program."""
    stored = _collect_values(settings, is_external=False)
    if _is_registered(settings):
        stored["model"] = settings.model.name
    return json.dumps(stored)


def write_replay(path: Path, trajectory: Trajectory, settings: Settings) -> None:
    """Write an .npz file of plain arrays. An operator is stored as the products that define it."""
    problem = trajectory.problem
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "settings": _serialize_settings(settings),
        "y": problem.y,
        "signal": problem.signal,
        "noise_var": problem.values.get("noise_var"),
        "solver_seed": problem.seed,
        "estimates": trajectory.estimates[1:],
        **problem.matrix.get_replay_arrays(),
    }
    arrays = {name: array for name, array in arrays.items() if array is not None}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **arrays)


def _list_external_arguments(
    settings: Settings, target: str | None, model_target: str | None
) -> list[str]:
    """Return the command-line arguments for what a replay file does not store."""
    values = _collect_values(settings, is_external=True)
    values["command"] = None if target else shlex.join(split_command(settings.command))
    values["model"] = None if _is_registered(settings) else model_target
    defaults = list_settings(type(settings.model))
    arguments = [target] if target else []
    for name, value in values.items():
        if not isinstance(value, str | Path) or name in _UNREPEATED_SETTINGS:
            continue
        if name not in defaults or value != defaults[name].default:
            arguments += [f"--{name.replace('_', '-')}", str(value)]
    return arguments


def _choose_path(settings: Settings, target: str | None, arguments: list[str]) -> Path:
    """Return a path that differs between targets, and between any settings of one target."""
    identity = json.dumps([_serialize_settings(settings), arguments])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:_DIGEST_LENGTH]
    stem = re.sub(r"\W+", "-", f"{Path(target or 'command').name}-{settings.seed}")
    return _DIRECTORY / f"{stem[:_MAX_STEM_LENGTH]}-{digest}.npz"


def is_repeatable_by_command(settings: Settings, model_target: str | None) -> bool:
    """Return whether a command line can express every setting that a replay file does not store."""
    values = _collect_values(settings, is_external=True).values()
    has_objects = not all(isinstance(value, str | Path | int | float | None) for value in values)
    return not has_objects and (_is_registered(settings) or model_target is not None)


def save_problem(outcome: GateResult, solver_name: str, identity: str) -> str | None:
    """Store the failure of a solver that has no TARGET, and return a sentence that says where."""
    if outcome.trajectory is None:
        return None
    path = _choose_path(outcome.settings, solver_name, [identity])
    try:
        write_replay(path, outcome.trajectory, outcome.settings)
    except OSError as error:  # a read-only directory must not lose the verdict
        return f"{path} cannot be written: {error.strerror}"
    return f"the problem and the settings are in {path}"


def save_replay(
    outcome: GateResult, target: str | None, model_target: str | None = None
) -> list[CheckResult]:
    """Store a failure under .ampverify/, and return the results with their replay command."""
    if outcome.trajectory is None:
        return list(outcome.results)
    arguments = _list_external_arguments(outcome.settings, target, model_target)
    path = _choose_path(outcome.settings, target, arguments)
    command = shlex.join(["ampverify", "gate", *arguments, "--replay", str(path)])
    try:
        write_replay(path, outcome.trajectory, outcome.settings)
    except OSError as error:  # a read-only directory must not lose the verdict
        command = f"none, since {path} cannot be written: {error.strerror}"
    return [
        replace(result, replay=command) if result.verdict == "fail" else result
        for result in outcome.results
    ]


def read_replay_settings(path: Path) -> dict[str, Any]:
    """Return the stored settings, for the argument `replayed` of `load_settings`."""
    description = f"replay={str(path)!r}"
    try:
        with zipfile.ZipFile(path) as container:
            if damaged_member := container.testzip():
                raise ValueError(f"{damaged_member} is damaged")
        with np.load(path) as archive:
            version, settings = int(archive["format"]), json.loads(str(archive["settings"]))
    except Exception as error:  # zipfile, zlib and NumPy each raise their own types
        reason = " ".join(str(error).split())
        raise InputError(f"{description} is not a replay file: {reason}") from None
    if version > FORMAT:
        raise InputError(f"{description} has format {version}; upgrade ampverify to read it")
    if not isinstance(settings, dict):
        raise InputError(f"{description} is not a replay file: its settings are not a table")
    if "model" in settings and settings["model"] not in list(MODELS):  # never load a TARGET
        raise InputError(f"{description} has the unknown model={settings['model']!r}")
    return settings

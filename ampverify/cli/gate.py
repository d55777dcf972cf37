"""The `ampverify gate` command. Its settings' options come from their declarations."""

from functools import cached_property
from pathlib import Path
from typing import Any

import click

from ampverify.cli.options import EXISTING_FILE
from ampverify.cli.output import (
    emit_results,
    html_option,
    json_option,
    junit_option,
    pop_output_paths,
)
from ampverify.errors import InputError
lazy from ampverify.gate.pipeline import run_gate
lazy from ampverify.gate.replay import read_replay_settings, save_replay
lazy from ampverify.gate.settings import group_declarations, load_settings
lazy from ampverify.models.setting import Setting
lazy from ampverify.report import terminal


def _build_option(name: str, declarations: dict[Setting, list[str]]) -> click.Option:
    """Return an option without a default, so that pyproject.toml applies when it is absent."""
    help_texts = []
    choices: list[str] = []
    for setting, model_names in declarations.items():
        scope = f"For {', '.join(model_names)}: " if model_names else ""
        help_texts.append(f"{scope}{setting.description}  [default: {setting.default_text}]")
        choices += setting.choices or ()
    setting, flag = next(iter(declarations)), name.replace("_", "-")
    help_text = " ".join(help_texts)
    if setting.value_type is bool:
        flags = f"--{flag}/--{setting.negation or f'no-{flag}'}"
        return click.Option([flags], default=None, show_default=False, help=help_text)
    metavar = f"[{'|'.join(dict.fromkeys(choices))}]" if choices else setting.metavar
    return click.Option([f"--{flag}"], type=setting.value_type, metavar=metavar, help=help_text)


class _GateCommand(click.Command):
    """It imports the models only when it is used, so that other commands start without them."""

    @cached_property
    def _setting_options(self) -> list[click.Option]:
        return [_build_option(*item) for item in group_declarations().items()]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*self._setting_options, *super().get_params(ctx)]


@click.command(cls=_GateCommand)
@click.argument("target", required=False)
@json_option
@html_option
@junit_option
@click.option(
    "--replay",
    type=EXISTING_FILE,
    help="Take the seed and settings from a failure's replay file.",
)
def gate(target: str | None, replay: Path | None, **options: Any) -> int:
    """Judge the solver at TARGET: path/file.py:name or package.module:name.

    Options override [tool.ampverify] in pyproject.toml.
    """
    output_paths = pop_output_paths(options)
    if target and options["command"] is not None:
        raise InputError(f"give TARGET={target!r} or --command, not both")
    settings = load_settings(options, read_replay_settings(replay) if replay else None)
    subject = target or settings.command
    with terminal.show_progress(f"judging {subject}") as progress_callback:
        outcome = run_gate(target, settings, progress_callback)
    results = save_replay(outcome, target, options["model"])
    return emit_results(results, settings.seed, output_paths, target=subject)

"""The `ampverify audit` command."""

from typing import Any

import click

from ampverify.cli.options import jobs_option, python_option, seed_option, timeout_option
from ampverify.cli.output import (
    emit_results,
    html_option,
    json_option,
    junit_option,
    pop_output_paths,
)
lazy from ampverify.audit.pipeline import run_audit
lazy from ampverify.gate.settings import Settings
lazy from ampverify.report import terminal


@click.command()
@click.argument("target")
@click.option(
    "--signal",
    metavar="NAME",
    help="sparse, image, low-rank, a file, or the TARGET of your sampler(n, rng).  "
    "[default: a signal with a non-zero mean, and sparse]",
)
@python_option
@timeout_option
@seed_option
@jobs_option
@json_option
@html_option
@junit_option
def audit(target: str, signal: str | None, **options: Any) -> int:
    """Test state evolution for denoise(v, sigma) at TARGET under non-Gaussian matrices."""
    output_paths = pop_output_paths(options)
    settings = Settings(**{name: value for name, value in options.items() if value is not None})
    with terminal.show_progress(f"auditing {target}") as progress_callback:
        result = run_audit(target, signal, settings, progress_callback)
    return emit_results(result.results, settings.seed, output_paths, target=target)

"""The `ampverify report` command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ampverify.cli.options import (
    EXISTING_FILE,
    jobs_option,
    timeout_option,
)
from ampverify.cli.output import (
    emit_results,
    json_option,
    pop_output_paths,
    write_result_files,
)
from ampverify.errors import InputError
lazy from ampverify import studies
lazy from ampverify.report import output_directory, terminal
lazy from ampverify.report.benchmarks import build_benchmark_report
lazy from ampverify.report.document import read_document
lazy from ampverify.stats.runner import Runner


@click.command()
@click.argument("study", type=EXISTING_FILE, required=False)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The output directory.",
)
@click.option(
    "--denoiser",
    metavar="TARGET",
    help="Report on your denoise(v, sigma), or on `bayes`: audit, state evolution, rates and "
    "phase transition.",
)
@click.option("--signal", metavar="NAME", help="For --denoiser: the signal.  [default: sparse]")
@click.option("--sparsity", type=float, help="For --denoiser: as in the gate.  [default: 0.1]")
@click.option("--ratio", type=float, help="For --denoiser: m/n.  [default: 0.5]")
@click.option("--noise-var", type=float, help="For --denoiser: the noise.  [default: 0.001]")
@click.option("--rounds", type=int, help="For --denoiser: the number of rounds.  [default: 20]")
@timeout_option
@click.option("--scheduler", metavar="ADDRESS", help="Run the replicates on this dask scheduler.")
@click.option("--rebuild", type=EXISTING_FILE, help="Run nothing, and draw from this results.json.")
@click.option(
    "--benchmarks", type=EXISTING_FILE, help="Run nothing, and report pytest-benchmark's JSON."
)
@click.option(
    "--seed", type=click.IntRange(0), help="Fixes the result.  [default: the study's, or 0]"
)
@jobs_option
@json_option
def report(
    study: Path | None,
    out: Path,
    denoiser: str | None,
    scheduler: str | None,
    rebuild: Path | None,
    benchmarks: Path | None,
    seed: int | None,
    jobs: int | None,
    **options: Any,
) -> int:
    """Measure convergence rates: those of STUDY.toml, of a denoiser, or the standard ones.

    An interrupted run resumes when the same command is run again.
    """
    output_paths = pop_output_paths(options)
    settings = {name: value for name, value in options.items() if value is not None}
    if sum(source is not None for source in (study, denoiser, rebuild, benchmarks)) > 1:
        raise InputError("give one of STUDY, --denoiser, --rebuild and --benchmarks")
    for name, value in settings.items():
        if denoiser is None:
            raise InputError(f"{name}={value!r} needs --denoiser; a study file has its own keys")
    output_directory.validate_output_directory(out)
    if rebuild or benchmarks:
        document = (
            read_document(rebuild) if rebuild else build_benchmark_report(Path(str(benchmarks)))
        )
        output_directory.write_report(document, out, jobs=jobs)
        write_result_files(document.results, document.seed, output_paths)
        return 0
    definition = studies.read_study(study) if study else None
    if definition and seed is not None:
        definition = replace(definition, seed=seed)
    with terminal.show_round_progress() as progress_callback:
        run_options: dict[str, Any] = {
            "runner": Runner(jobs, scheduler=scheduler),
            "checkpoints": out / ".checkpoints",
            "progress": progress_callback,
        }
        if definition:
            document = studies.run_studies([definition], **run_options)
        elif denoiser is not None:
            document = studies.run_denoiser_report(
                denoiser, seed=seed or 0, **settings, **run_options
            )
        else:
            document = studies.build_standard_report(seed=seed or 0, **run_options)
    output_directory.write_report(document, out, jobs=jobs)
    return emit_results(document.results, document.seed, output_paths)

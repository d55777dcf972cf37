"""The output that all commands share: terminal text, result files and the exit code."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

lazy from ampverify.report import html, json_junit, output_directory, plots, terminal
lazy from ampverify.report.coefficients import build_coefficient_sections
lazy from ampverify.report.decay import build_decay_sections
lazy from ampverify.report.document import Document
lazy from ampverify.stats.results import CheckResult, combine_verdicts

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
OUTPUT_PARAMETERS = ("json_file", "junit_file", "html_file")
_HAS_RESULTS = "ampverify.has_results"  # a key of the click context's `meta`

type OutputPaths = Mapping[str, Path | None]  # keyed by OUTPUT_PARAMETERS


def _validate_output_path(
    _context: click.Context, _option: click.Parameter, path: Path | None
) -> Path | None:
    """Raise OSError before the run, not after it, if `path` cannot be written."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    return path


def _make_output_option(flag: str, name: str, help_text: str) -> Callable[..., Any]:
    path_type = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(flag, name, type=path_type, callback=_validate_output_path, help=help_text)


json_option = _make_output_option("--json", "json_file", "Also write the results as JSON.")
junit_option = _make_output_option("--junit", "junit_file", "Also write the results as JUnit XML.")
html_option = _make_output_option("--html", "html_file", "Also write the results as an HTML page.")


def pop_output_paths(options: dict[str, Any]) -> OutputPaths:
    """Remove the values of --json, --junit and --html from `options`, and return them."""
    return {name: options.pop(name, None) for name in OUTPUT_PARAMETERS}


def _is_report_results(path: Path) -> bool:
    """Return whether `path` is the results.json of a complete report."""
    if path.name != output_directory.RESULTS_FILE:
        return False
    return output_directory.PAGE_FILE in output_directory.read_manifest(path.parent)


def _write_files(
    results: Sequence[CheckResult], seed: Any, paths: OutputPaths, **details: Any
) -> None:
    if path := paths.get("json_file"):
        json_junit.write_json(path, results, seed, **details)
    if path := paths.get("junit_file"):
        json_junit.write_junit(path, results, str(details.get("target")))
    if path := paths.get("html_file"):
        title = f"ampverify: {details.get('target') or 'the theorems'}"
        if profile := details.get("profile"):
            title += f", {profile} profile"
        sections = build_coefficient_sections(results) + build_decay_sections(results)
        statements = details.get("statements", {})
        document = Document(title, seed, list(results), sections, statements=statements)
        # The lambda delays the import of matplotlib until there is a figure to draw.
        path.write_bytes(html.render_html(document, lambda figure: plots.render_svg(figure)))


def write_result_files(
    results: Sequence[CheckResult], seed: int, paths: OutputPaths, **details: object
) -> None:
    """Write each requested file. `details` become top-level keys of the JSON file."""
    context = click.get_current_context()
    context.meta[_HAS_RESULTS] = True
    path = paths.get("json_file")
    if path and _is_report_results(path):
        report_directory = context.params.get("out")
        if report_directory and path.parent.samefile(report_directory):
            # This run's report has written the same results there, and its figures too.
            paths = {**paths, "json_file": None}
        else:  # keep the manifest, without which the next report would refuse the directory
            details["files"] = output_directory.read_manifest(path.parent)
    _write_files(results, seed, paths, **details)


def emit_results(
    results: Sequence[CheckResult], seed: int, paths: OutputPaths, **details: object
) -> int:
    """Print the results, write the requested files, and return the verdict's exit code."""
    terminal.print_results(results, seed)
    write_result_files(results, seed, paths, **details)
    return EXIT_CODES[combine_verdicts(results)]


def _write_error(message: str, options: Mapping[str, Any], *, existing_only: bool) -> None:
    """Write an error result to each output file that is not also an input or a report's data."""
    input_paths = [
        value.resolve()
        for name, value in options.items()
        if isinstance(value, Path) and name not in OUTPUT_PARAMETERS
    ]
    for name in OUTPUT_PARAMETERS:
        path = options.get(name)
        if not path or path.resolve() in input_paths or _is_report_results(path):
            continue
        if existing_only and not path.is_file():
            continue
        details = {"target": options.get("target") or options.get("command"), "error": message}
        if path.name == output_directory.RESULTS_FILE:  # allows a report to replace this file
            details["files"] = [path.name]
        results = [CheckResult("error", "inconclusive", message)]
        _write_files(results, options.get("seed"), {name: path}, **details)


def record_errors(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a command's callback, so that a run without a verdict leaves no earlier result."""

    @functools.wraps(callback)
    def run_command(**options: Any) -> Any:
        # Written first, because a process that is killed cannot write anything afterwards.
        _write_error("the run did not finish", options, existing_only=True)
        try:
            return callback(**options)
        except (Exception, KeyboardInterrupt) as error:
            if not click.get_current_context().meta.get(_HAS_RESULTS):
                with contextlib.suppress(OSError):  # the original error is the one to report
                    _write_error(str(error) or repr(error), options, existing_only=False)
            raise

    return run_command

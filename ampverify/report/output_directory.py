"""Write a report into a directory, replacing only the files of an earlier report."""

import json
import re
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from ampverify.errors import InputError
from ampverify.report.coefficients import build_coefficient_sections
from ampverify.report.csv_tables import render_data_csv, render_figure_csv, render_rates_csv
from ampverify.report.decay import build_decay_sections
from ampverify.report.document import Document
from ampverify.report.json_junit import write_json
lazy from ampverify.report import html, plots
lazy from ampverify.stats.runner import Runner

RESULTS_FILE, PAGE_FILE = "results.json", "index.html"
_REPORT_FILE_PATTERN = re.compile(
    r"index\.html|results\.json|(data|rates)\.csv|figure-\d+\.(svg|pdf|csv)"
)


def read_manifest(output_directory: Path) -> list[str]:
    """Return the names of the files that an earlier report wrote, from its results.json."""
    try:
        names = json.loads((output_directory / RESULTS_FILE).read_bytes())["files"]
        return list(filter(_REPORT_FILE_PATTERN.fullmatch, names))
    except OSError, KeyError, TypeError, ValueError:
        return []


def validate_output_directory(output_directory: Path) -> None:
    """Create the directory. Raise InputError if a report would replace a file of the user's."""
    output_directory.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output_directory).close()
    manifest = read_manifest(output_directory)
    for path in output_directory.iterdir():
        if _REPORT_FILE_PATTERN.fullmatch(path.name) and path.name not in manifest:
            raise InputError(
                f"{path} is not from a report, and would be replaced; choose another --out"
            )


def _render_files(document: Document, jobs: int | None) -> dict[str, bytes]:
    figures = [figure for section in document.sections for figure in section.figures]
    contents, svgs = {}, {}
    calls = [(figure, ["svg", "pdf"]) for figure in figures]
    rendered = Runner(jobs).map_calls(plots.render_figure, calls)
    for index, (figure, files) in enumerate(zip(figures, rendered, strict=True), start=1):
        stem = f"figure-{index:02}"
        svgs[id(figure)], contents[f"{stem}.pdf"] = files
        contents[f"{stem}.svg"] = svgs[id(figure)]
        if figure.lines:
            contents[f"{stem}.csv"] = render_figure_csv(figure)
    contents["data.csv"] = render_data_csv(document)
    contents["rates.csv"] = render_rates_csv(document)
    contents[PAGE_FILE] = html.render_html(document, lambda figure: svgs[id(figure)])
    return contents


def write_report(document: Document, output_directory: Path | str, *, jobs: int | None = 1) -> None:
    """Write a report: index.html, results.json, CSV tables, and each figure as SVG, PDF and CSV.

    Every file is rendered before any is replaced, so an error leaves an earlier report intact.

    Parameters
    ----------
    document : Document
        The results and figures, as `run_studies` returns them.
    output_directory : str or pathlib.Path
        The directory, which is created if necessary.
    jobs : int or None, optional
        The number of processes that draw the figures. None means one for each core.

    Raises
    ------
    InputError
        If the report would replace a file that no report wrote.

    Examples
    --------
    >>> import os, tempfile
    >>> from ampverify.report.document import Document
    >>> from ampverify.studies import write_report
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_report(Document("Example", seed=0), directory)
    ...     sorted(os.listdir(directory))
    ['data.csv', 'index.html', 'rates.csv', 'results.json']
    """
    directory = Path(output_directory)
    validate_output_directory(directory)
    if not document.sections:  # a --json file stores values, but no figures
        sections = build_coefficient_sections(document.results)
        document = replace(document, sections=sections + build_decay_sections(document.results))
    contents = _render_files(document, jobs)
    # The manifest is moved first, so that after an interruption it lists all the other files.
    names = [RESULTS_FILE, *contents]
    stale_names = set(read_manifest(directory)) - set(names)
    with tempfile.TemporaryDirectory(dir=directory, prefix=".writing-") as temporary_directory:
        write_json(
            Path(temporary_directory, RESULTS_FILE),
            document.results,
            document.seed,
            files=names,
            title=document.title,
            table=document.table,
            statements=document.statements,
            **document.environment,
            sections=list(map(asdict, document.sections)),
        )
        for name, content in contents.items():
            Path(temporary_directory, name).write_bytes(content)
        for name in stale_names:
            (directory / name).unlink(missing_ok=True)
        for name in names:
            Path(temporary_directory, name).replace(directory / name)

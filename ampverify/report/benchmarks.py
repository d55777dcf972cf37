"""Build a report from the JSON file that pytest-benchmark writes for `nox -s bench`."""

import json
import re
from pathlib import Path

from ampverify.errors import InputError
from ampverify.report.document import Document, Figure, Section, Series

type _Timings = dict[str, dict[int, dict[str, float]]]  # seconds by case, size and implementation

_PACKAGE = "ampverify"
_GROUP_PATTERN = re.compile(r"(\S+) (.*?) ?\w+=(\d+)$")  # "operation case n=size"
_MAX_PLOTTED_CASES = 10  # a larger legend would cover the plot


def _build_lines(label: str, sizes: list[int], values: list[float]) -> list[Series]:
    return [Series(label, "points", sizes, values), Series(label, "fit", sizes, values)]


def _build_section(operation: str, timings: _Timings) -> Section:
    measurements = [seconds for by_size in timings.values() for seconds in by_size.values()]
    peers = sorted(set().union(*measurements) - {_PACKAGE})
    table, time_lines, ratio_lines = [["case", "size", _PACKAGE, *peers]], [], []
    for case, by_size in timings.items():
        sizes = sorted(n for n, seconds in by_size.items() if _PACKAGE in seconds)
        if not sizes:  # a selection such as `-k` can leave only a peer
            continue
        times, smallest_ratios = [], []
        for n in sizes:
            time = by_size[n][_PACKAGE]
            ratios = {peer: by_size[n][peer] / time for peer in peers if peer in by_size[n]}
            cells = [f"{ratios[peer]:.3g}x" if peer in ratios else "" for peer in peers]
            table.append([case, f"{n:,}", f"{1e3 * time:.3g} ms", *cells])
            times.append(time)
            if ratios:
                smallest_ratios.append(min(ratios.values()))
        time_lines += _build_lines(case or operation, sizes, times)
        if len(smallest_ratios) == len(sizes):
            ratio_lines += _build_lines(case or operation, sizes, smallest_ratios)
    figures = []
    if time_lines and len(timings) <= _MAX_PLOTTED_CASES:
        figures.append(Figure("Scaling", "size", "seconds", time_lines, "xy"))
        if ratio_lines:
            title = "Times faster than the fastest peer"
            figures.append(Figure(title, "size", "ratio", ratio_lines, "xy"))
    text = "Times are of the fastest round. A peer's column is its time divided by ampverify's."
    return Section(operation.capitalize(), text, figures, table=table)


def build_benchmark_report(path: Path) -> Document:
    """Return one section for each operation. `extra_info["who"]` names a run's implementation."""
    operations: dict[str, _Timings] = {}
    try:
        stored = json.loads(path.read_bytes())
        for run in stored["benchmarks"]:
            [(operation, case, size)] = _GROUP_PATTERN.findall(run["group"])
            by_size = operations.setdefault(operation, {}).setdefault(case, {})
            by_size.setdefault(int(size), {})[run["extra_info"]["who"]] = run["stats"]["min"]
        processor = stored["machine_info"].get("cpu", {}).get("brand_raw", "unknown")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not the JSON of `nox -s bench`: {error!r}") from None
    sections = [_build_section(operation, timings) for operation, timings in operations.items()]
    document = Document("Benchmarks", 0, sections=sections)
    document.environment["hardware"]["processor"] = processor
    return document

"""A report's numbers as CSV: every plotted point, and every fitted rate."""

import csv
import io
import re
from typing import Any

from ampverify.report.document import Document, Figure

# A spreadsheet evaluates a cell that begins like this, unless a quote precedes it.
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]|[\t\r]")
_POINT_COLUMNS = ["series", "kind", "x", "y", "low", "high", "value"]
_RATE_VALUE_KEYS = ("theory", "n_needed", "extrapolated")


def _escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell


def _encode_csv(rows: list[list[Any]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")


def _list_points(figure: Figure) -> list[list[Any]]:
    rows = []
    for line in figure.lines:
        missing: list[Any] = [None] * len(line.x)
        columns = (column or missing for column in (line.low, line.high, line.values))
        points = zip(line.x, line.y, *columns, strict=True)
        rows += [[line.label, line.style, *point] for point in points]
    return rows


def render_figure_csv(figure: Figure) -> bytes:
    """Return one row for each point of `figure`."""
    return _encode_csv([_POINT_COLUMNS, *_list_points(figure)])


def render_data_csv(document: Document) -> bytes:
    """Return one row for each point of each figure."""
    rows: list[list[Any]] = [["section", "figure", *_POINT_COLUMNS]]
    for section in document.sections:
        for figure in section.figures:
            rows += [[section.heading, figure.title, *row] for row in _list_points(figure)]
    return _encode_csv(rows)


def render_rates_csv(document: Document) -> bytes:
    """Return one row for each result."""
    rows: list[list[Any]] = [["id", "verdict", "exponent", "low", "high", *_RATE_VALUE_KEYS]]
    for result in document.results:
        low, high = result.interval or (None, None)
        values = map((result.values or {}).get, _RATE_VALUE_KEYS)
        rows.append([result.id, result.verdict, result.estimate, low, high, *values])
    return _encode_csv(rows)

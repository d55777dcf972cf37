"""The gate's plots: the coefficient that a solver used at each step, and the expected one."""

from collections import defaultdict
from collections.abc import Sequence

from ampverify.report.document import Figure, Section, Series
from ampverify.stats.results import CheckResult

DEFAULT_LABEL = "Onsager coefficient"
_VALUE_KEYS = ("step", "used", "right")


def is_coefficient(result: CheckResult) -> bool:
    """Return whether `result` has the values of one point in a coefficient plot."""
    return all(key in (result.values or {}) for key in _VALUE_KEYS)


def build_coefficient_sections(results: Sequence[CheckResult]) -> list[Section]:
    """Return a section with one figure for each `label` among the parts of `results`, if any."""
    points_by_label = defaultdict(list)
    for result in results:
        for part in filter(is_coefficient, result.parts):
            points_by_label[part.label or DEFAULT_LABEL].append(part.values or {})
    figures = []
    for label, points in points_by_label.items():
        steps, actual, expected = ([point[key] for point in points] for key in _VALUE_KEYS)
        lines = [
            Series("used", "points", steps, actual),
            Series("expected", "points", steps, expected),
            Series("expected", "fit", steps, expected),
        ]
        figures.append(Figure(label, "step", "median over runs", lines))
    text = "The coefficient that the solver used at each step, and the one that AMP requires."
    return [Section("Coefficients", text, figures)] if figures else []

"""Turn the replicates of a rate study into verdicts, figures and rows of the table of rates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ampverify.report.document import Section
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult
from ampverify.studies import figures
from ampverify.studies.checkpoints import Tables
from ampverify.studies.curves import Curve, make_rate_band
from ampverify.studies.estimates import THEORETICAL_EXPONENTS
from ampverify.studies.moments import EntrywiseMoment
from ampverify.studies.subjects import Subject


class Rate(NamedTuple):
    """The result for one statistic under one law, in the study with this title."""

    title: str
    statistic: str
    law: str
    result: CheckResult


def build_rate_section(
    subject: Subject, tables: Tables, round_count: int, budget: ErrorBudget
) -> tuple[list[Rate], Section]:
    """Return one rate for each statistic and law, and a section with their figures."""
    study, rates = subject.study, []
    text = f"{subject.description}; {round_count} rounds."
    section = Section(study.title, text, rounds=round_count)
    reference_errors = np.array([subject.reference_errors.get(n, 0) for n in study.sizes])
    for statistic in study.statistics:
        curves = {
            str(law): Curve(statistic, np.array(subject.sizes), law_tables, reference_errors)
            for law, law_tables in zip(subject.laws, tables, strict=True)
        }
        for law, curve in curves.items():
            result = curve.check_rate(make_rate_band(statistic), budget, study.distance)
            result = replace(result, id=f"{statistic}, {law}", seed=study.seed)
            rates.append(Rate(study.title, statistic, law, result))
        exact_series = []
        if isinstance(subject.observable, EntrywiseMoment):
            exact_series = figures.build_exact_series(study, subject.observable, statistic)
        title = f"{statistic.capitalize()} against n".replace("-", " ")
        exponent = THEORETICAL_EXPONENTS[statistic]
        section.figures.append(figures.build_rate_figure(title, curves, exponent, exact_series))
    return rates, section


def _format_rate(result: CheckResult) -> str:
    text = "below the noise"
    if result.estimate is not None and result.interval:
        text = "{:.2f} [{:.2f}, {:.2f}]".format(result.estimate, *result.interval)
    return text if result.verdict == "pass" else f"{text}, {result.verdict}"


def build_rate_table(rates: Sequence[Rate]) -> list[list[str]]:
    """Return a row of headings, one of theoretical exponents, and one for each study and law."""
    statistics = list(dict.fromkeys(rate.statistic for rate in rates))
    has_titles = len({rate.title for rate in rates}) > 1
    cells: dict[str, dict[str, str]] = {}
    for title, statistic, law, result in rates:
        label = f"{title}, {law}" if has_titles else law
        cells.setdefault(label, {})[statistic] = _format_rate(result)
    return [
        ["exponent of n", *(name.replace("-", " ") for name in statistics)],
        ["theory", *(f"{THEORETICAL_EXPONENTS[name]:g} or faster" for name in statistics)],
        *([label, *(row.get(name, "") for name in statistics)] for label, row in cells.items()),
    ]

"""The gate-power report, from the runs that `nox -s power` keeps in reports/power."""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import median

from ampverify.report.document import Document, Section
from ampverify.report.output_directory import write_report
from zoo.power import STUDIES


def build_row(name, runs):
    verdicts = [run["verdict"] for run in runs]
    ruled_out = [float(run["ruled out"]) for run in runs if run["ruled out"]]
    return [
        name,
        *(str(verdicts.count(verdict)) for verdict in ("pass", "fail", "inconclusive")),
        f"{median(ruled_out):.1%}" if ruled_out else "",
        f"{median(float(run['seconds']) for run in runs):.1f}",
    ]


def build_section(study, options):
    with Path("reports", "power", f"{study}.csv").open() as file:
        runs = list(csv.DictReader(file))
    grouped = defaultdict(list)
    for run in runs:
        grouped[run["solver"]].append(run)
    table = [["solver", "pass", "fail", "inconclusive", "error ruled out", "median seconds"]]
    table += [
        build_row("all", runs),
        *(build_row(name, solver_runs) for name, solver_runs in grouped.items()),
    ]
    settings = ", ".join(f"{name}={value}" for name, value in options.items()) or "none"
    return Section(
        study, f"One seed a run. Options beside the solver's own: {settings}.", table=table
    )


if __name__ == "__main__":
    sections = [
        build_section(study, options)
        for study, (*_, options) in STUDIES.items()
        if Path("reports", "power", f"{study}.csv").exists()
    ]
    write_report(Document("Power of the gate", 0, sections=sections), "reports/gate-power")

"""Run `ampverify verify` on consecutive seeds, and tabulate verdicts, times and weakest limits.

Each run is appended to a CSV file as it ends. A later call continues with the next seed, and its
tables cover the whole file. The exit code is 1 unless every run in the file passed.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import click

from ampverify.cli.output import EXIT_CODES

FIRST_SEED = 1000  # past the seeds that tests and examples use


def run_verify(seed, profile, options):
    """Return the JSON results of one run, and its wall time in seconds."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "results.json")
        command = [sys.executable, "-m", "ampverify", "verify", "--profile", profile, *options]
        start_time = time.monotonic()
        process = subprocess.run(
            [*command, "--seed", str(seed), "--json", path], capture_output=True, text=True
        )
        seconds = time.monotonic() - start_time
        stored = json.loads(path.read_bytes()) if path.exists() else {}
    if process.returncode not in EXIT_CODES.values() or "statements" not in stored:
        raise click.ClickException(f"seed={seed} ended without a verdict:\n{process.stderr}")
    return stored["results"], seconds


def summarise_claim(result):
    parts = defaultdict(list)
    for part in result["parts"]:
        parts[part["role"]].append(part)
    fixed_limits = [p["detectable"] for p in parts["example"] if p["detectable"] is not None]
    return {
        "claim": result["id"],
        "verdict": result["verdict"],
        "fixed_cases": len(parts["example"]),
        "drawn_cases": len(parts["drawn"]),
        "controls": len(parts["control"]),
        "rejected_controls": sum(part["verdict"] == "fail" for part in parts["control"]),
        "weakest_limit": result["detectable"],
        "weakest_fixed_limit": max(fixed_limits, default=None),
        "problem": "" if result["verdict"] == "pass" else f"{result['summary']} {result['replay']}",
    }


def read_rows(path):
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def append_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        if not file.tell():
            writer.writeheader()
        writer.writerows(rows)


def format_largest(rows, column):
    values = [float(row[column]) for row in rows if row[column]]
    return f"{max(values):.3g}" if values else ""


def format_tables(rows):
    """Return Markdown with one line for each claim, the times, and each verdict but a pass."""
    rows_by_claim = defaultdict(list)
    for row in rows:
        rows_by_claim[row["claim"]].append(row)
    lines = [
        "| claim | verdicts | fewest drawn cases | controls rejected | weakest limit "
        "| weakest limit of a fixed case |",
        "|---|---|---|---|---|---|",
    ]
    for claim, claim_rows in rows_by_claim.items():
        verdicts = Counter(row["verdict"] for row in claim_rows)
        rejected_count = sum(int(row["rejected_controls"]) for row in claim_rows)
        cells = [
            claim,
            ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()),
            str(min(int(row["drawn_cases"]) for row in claim_rows)),
            f"{rejected_count} of {sum(int(row['controls']) for row in claim_rows)}",
            format_largest(claim_rows, "weakest_limit"),
            format_largest(claim_rows, "weakest_fixed_limit"),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    seconds = list({row["seed"]: float(row["run_seconds"]) for row in rows}.values())
    times = f"median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s"
    lines += ["", f"{len(seconds)} runs: {times}"]
    lines += [f"seed {r['seed']}, {r['claim']}: {r['problem']}" for r in rows if r["problem"]]
    return "\n".join(lines)


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@click.option("--runs", type=click.IntRange(0), default=20, help="0 only prints the tables.")
@click.option("--profile", default="quick")
@click.option("--out", type=Path, help="[default: reports/verify/PROFILE.csv]")
@click.argument("verify_options", nargs=-1, type=click.UNPROCESSED)
def main(runs, profile, out, verify_options):
    path = out or Path("reports", "verify", f"{profile}.csv")
    first_seed = max((int(row["seed"]) + 1 for row in read_rows(path)), default=FIRST_SEED)
    for seed in range(first_seed, first_seed + runs):
        results, seconds = run_verify(seed, profile, verify_options)
        run_columns = {"seed": seed, "run_seconds": round(seconds, 1)}
        append_rows(path, [run_columns | summarise_claim(result) for result in results])
        unpassed = [result["id"] for result in results if result["verdict"] != "pass"]
        outcome = f"no pass for {', '.join(unpassed)}" if unpassed else "pass"
        click.echo(f"seed {seed}: {outcome}, {seconds:.0f} s", err=True)
    if not (rows := read_rows(path)):
        raise click.ClickException(f"out={path} holds no run")
    click.echo(format_tables(rows))
    sys.exit(any(row["verdict"] != "pass" for row in rows))


if __name__ == "__main__":
    main()

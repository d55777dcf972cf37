"""Measure the gate on the zoo: `nox -s power -- STUDY...`, by default every study.

Each study prints a table, and keeps its runs in reports/power/STUDY.csv. `STUDY=20` makes 20 runs.
"""

import csv
import os
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from joblib import Parallel, delayed

import ampverify
from zoo import denoisers, models, non_separable, solvers, variants
from zoo.problems import PROBLEMS


def collect_entries(is_mutant):
    """Return {name: (solver, options)} for the five basic models."""
    linear = solvers.CONTROLS
    if is_mutant:
        linear = {name: solver for name, (solver, _) in solvers.MUTANTS.items()}
    entries = {name: (solver, {}) for name, solver in linear.items()}
    for model in models.SETS:
        entries |= {f"{model}: {k}": v for k, v in models.get_entries(model, is_mutant).items()}
    return entries | (variants.MUTANTS if is_mutant else variants.CONTROLS | non_separable.CONTROLS)


def collect_problem_entries(is_mutant):
    return {
        f"{name}: {key}": entry
        for name, problem in PROBLEMS.items()
        for key, entry in problem.get_entries(is_mutant).items()
    }


def collect_first_entries(is_mutant):
    """Return the reference solver, or its first mutant, of each problem that has a signal."""
    entries = {}
    for name, problem in PROBLEMS.items():
        if name not in ("symmetric", "asymmetric"):
            key, entry = next(iter(problem.get_entries(is_mutant).items()))
            entries[f"{name}: {key}"] = entry
    return entries


def solve_slowly(A, y, iterations):
    time.sleep(0.25)
    return solvers.solve_amp(A, y, iterations)


def scale_amp(factor, denoise=denoisers.threshold_soft, only_step=None):
    return partial(solvers.solve_amp, denoise=denoise, factor=factor, only_step=only_step), {}


_SIGN, _VAMP, _SPIKED = {"model": "gamp", "channel": "sign"}, {"model": "vamp"}, {"model": "spiked"}
CONTROLS, MUTANTS = collect_entries(False), collect_entries(True)
HALF_PERCENT = {
    "soft -0.5%": scale_amp(0.995),
    "bayes +0.5%": scale_amp(1.005, denoisers.denoise_bayes),
    "garrote -0.5% at step 2": scale_amp(0.995, denoisers.threshold_garrote, 2),
    "bayes -0.5% at step 7": scale_amp(0.995, denoisers.denoise_bayes, 7),
    "soft +0.5% at step 22": scale_amp(1.005, only_step=22),
}
ONE_PERCENT = {
    "vamp, divergence -1%": (partial(models.solve_vamp, alpha_factor=0.99), _VAMP),
    "vamp, linear step +1%": (partial(models.solve_vamp, linear_factor=1.01), _VAMP),
    "gamp +1%": (partial(models.solve_gamp, onsager=1.01), _SIGN),
    "spiked -1%": (partial(models.solve_spiked, factor=0.99), _SPIKED),
    "complex +1%": (partial(models.solve_complex_amp, factor=1.01), {"model": "complex"}),
}
NON_SEPARABLE = non_separable.create_entries(is_probed=False, error=0.01)
PROBED = non_separable.create_entries(is_probed=True, error=0.02)
TIMED = {"plain": (solvers.solve_amp, {}), "0.25 s a call": (solve_slowly, {})}
_SLOW_SUBSTRINGS = "damp", "step size", "backtracking", "final-only", "probed denoiser"
_SLOW_CONTROLS = (
    "operator",
    "vamp, solve",
    "vamp, inverse",
    "vamp, probed",
    "gamp: logistic",
    "vamp: block, with pseudo-data",
    "matrices: box",
    "matrices: wiener",
    "matrices: singular values",
)
# Undamped solvers whose own calls are quick. The others take several times as long to judge.
QUICK_CONTROLS = {
    name: entry
    for name, entry in CONTROLS.items()
    if not any(text in name for text in _SLOW_SUBSTRINGS) and name not in _SLOW_CONTROLS
}
_ONE_JOB = {"jobs": 1}  # two runs then share the cores

# study: (entries, number of runs, options)
STUDIES = {
    "controls": (CONTROLS, len(CONTROLS), _ONE_JOB),
    "mutants": (MUTANTS, len(MUTANTS), _ONE_JOB),
    "false-alarms": (QUICK_CONTROLS, 416, _ONE_JOB),
    "half-percent": (HALF_PERCENT, 50, {}),
    "one-percent": (ONE_PERCENT, 50, {}),
    "non-separable": (NON_SEPARABLE, 50, {}),
    "timing": (TIMED, 4, {}),
    "calibration": (
        {name: CONTROLS[name] for name in solvers.CONTROLS},
        1000,
        _ONE_JOB | {"n": 200, "iterations": 3, "budget": 0.05},
    ),
    "problem-controls": (collect_problem_entries(False), None, _ONE_JOB),
    "problem-mutants": (collect_problem_entries(True), None, _ONE_JOB),
    "probed": (PROBED, 50, {}),
    "problem-power": (collect_first_entries(True), 20 * len(collect_first_entries(True)), {}),
    "problem-false-alarms": (
        collect_first_entries(False),
        30 * len(collect_first_entries(False)),
        _ONE_JOB,
    ),
}
COLUMNS = ("solver", "seed", "verdict", "cause named", "ruled out", "seconds", "summary")


def get_cpu_seconds():
    """Include the workers that have exited."""
    return sum(os.times()[:4])


def run_gate_once(name, entry, seed, options):
    """A run with one job shares the machine, so its seconds are CPU time."""
    get_seconds = get_cpu_seconds if "jobs" in options else time.perf_counter
    start_time = get_seconds()
    try:
        result = ampverify.check_solver(entry[0], seed=seed, **entry[1] | options)
    except ampverify.TargetError as error:
        return name, seed, "error", "", "", 0.0, str(error).splitlines()[-1]
    seconds = round(get_seconds() - start_time, 1)
    named = int(solvers.MUTANTS[name][1] in repr(result)) if name in solvers.MUTANTS else ""
    limit = next((r.detectable for r in result.results if r.id == "onsager" and result), None)
    summary = " | ".join(f"{r.id}: {r.summary}" for r in result.results if r.verdict != "pass")
    return name, seed, result.verdict, named, round(limit, 4) if limit else "", seconds, summary


def print_table(study, runs):
    grouped = defaultdict(list)
    for run in runs:
        grouped[run["solver"]].append(run)
    print(f"\n{study:44} pass  fail  inconclusive  median seconds")
    for name, group in (*grouped.items(), ("all", runs)):
        verdicts = [run["verdict"] for run in group]
        passes, failures, others = map(verdicts.count, ("pass", "fail", "inconclusive"))
        seconds = median(run["seconds"] for run in group)
        print(f"{name:44} {passes:4} {failures:5} {others:13} {seconds:15.1f}", flush=True)


def list_runs(study, run_count=None):
    """Return the seed and the solver's name for each run. Each study has seeds of its own."""
    entries, default_count, _ = STUDIES[study]
    names = islice(cycle(entries), run_count or default_count or len(entries))
    return list(enumerate(names, start=10_000 * list(STUDIES).index(study) + 1))


def run_study(argument):
    study, _, count = argument.partition("=")
    entries, _, options = STUDIES[study]
    rows = Parallel(-1 if "jobs" in options else 1, batch_size=1, return_as="generator_unordered")(
        delayed(run_gate_once)(name, entries[name], seed, options)
        for seed, name in list_runs(study, int(count or 0))
    )
    path, runs = Path("reports", "power", f"{study}.csv"), []
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", buffering=1) as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for row in rows:
            writer.writerow(row)
            runs.append(dict(zip(COLUMNS, row, strict=True)))
    print_table(study, runs)


if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        run_study(study)

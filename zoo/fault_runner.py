"""Plant each fault of `zoo.planted_faults`, and report which claim of `verify` catches it.

Each fault gets a new process, in which an import hook changes one module's source in memory. The
library's modules are imported lazily, so that none is loaded before the hook is installed.
"""

import multiprocessing
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.machinery import SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import NamedTuple

import click
lazy from hypothesis.configuration import set_hypothesis_home_dir

from zoo.planted_faults import FAULTS, Fault
lazy from ampverify.claims import CLAIMS, Context, check_with_confirmation
lazy from ampverify.claims.drawing import draw_cases
lazy from ampverify.specs import parse_recipe
lazy from ampverify.stats.runner import Runner, limit_to_one_thread
lazy from ampverify.stats.streams import Stream

LIBRARY_DIRECTORY = Path(__file__).parents[1] / "ampverify"
# A fork server imports these once for all faults.
PRELOADED_MODULES = ["hypothesis.strategies", "numba", "scipy.sparse.linalg", "sympy", "networkx"]


class Catch(NamedTuple):
    claim_id: str
    case: str


def apply_fault(fault: Fault) -> str:
    """Return the faulty source. Raise `click.ClickException` unless the fault applies once."""
    if fault.path.startswith("kernels/"):  # numba would cache the faulty code for later runs
        raise click.ClickException(f"path={fault.path!r} must be outside the compiled kernels")
    path = LIBRARY_DIRECTORY / fault.path
    source = path.read_text(encoding="utf-8") if path.is_file() else ""
    if (match_count := source.count(fault.original)) != 1:
        raise click.ClickException(
            f"original={fault.original!r} occurs {match_count} times in {fault.path}, and must "
            f"occur once for the fault '{fault.description}'"
        )
    return source.replace(fault.original, fault.replacement)


class _FaultImporter(SourceFileLoader):
    """Finds and loads one module with a fault, and neither reads nor writes its bytecode."""

    def __init__(self, fault: Fault) -> None:
        name = "ampverify." + fault.path.removesuffix(".py").replace("/", ".")
        if name in sys.modules:
            raise RuntimeError(f"module={name} was imported before its fault was planted")
        super().__init__(name, str(LIBRARY_DIRECTORY / fault.path))
        self._source = apply_fault(fault)

    def find_spec(self, name, path=None, target=None):
        return spec_from_file_location(name, self.path, loader=self) if name == self.name else None

    def get_code(self, name):
        return compile(self._source, self.path, "exec", dont_inherit=True)


def _create_context(seed: int) -> Context:
    set_hypothesis_home_dir(os.devnull)
    return Context(Stream(seed), runner=Runner(1))


def _enumerate_cases(claim, context: Context) -> Iterator[object]:
    yield from claim.explicit_examples(context.profile)
    yield from draw_cases(claim, context)


def _find_catch(fault: Fault, seed: int, expected_only: bool) -> Catch | None:
    """Return the first confirmed failure among the cases that `verify` checks with this seed."""
    sys.meta_path.insert(0, _FaultImporter(fault))
    context = _create_context(seed)
    claim_ids = [fault.claim_id] if expected_only else dict.fromkeys([fault.claim_id, *CLAIMS])
    with limit_to_one_thread():
        for claim in [CLAIMS[claim_id] for claim_id in claim_ids]:
            try:
                for case in _enumerate_cases(claim, context):
                    if check_with_confirmation(claim, case, context).verdict == "fail":
                        return Catch(claim.id, repr(case))
            except Exception as error:  # a crash is not a verdict, so it catches nothing
                click.echo(f"{claim.id} crashed on '{fault.description}': {error!r}", err=True)
    return None


def _list_false_catches(catches: Sequence[Catch], seed: int) -> list[Catch]:
    """Return the catches whose case does not pass without a fault."""
    context = _create_context(seed)

    def get_verdict(catch: Catch) -> str:
        claim, case = CLAIMS[catch.claim_id], parse_recipe(catch.case)
        return check_with_confirmation(claim, case, context).verdict

    with limit_to_one_thread():
        return [catch for catch in dict.fromkeys(catches) if get_verdict(catch) != "pass"]


def _call_with_cpu_time(function, *arguments):
    return function(*arguments), time.process_time()


def _call_in_new_process(function, *arguments):
    """Return the function's result, and the CPU seconds of its process."""
    with ProcessPoolExecutor(max_workers=1) as executor:
        return executor.submit(_call_with_cpu_time, function, *arguments).result()


def report_faults(faults: Sequence[Fault], seed: int = 0, expected_only: bool = False) -> bool:
    """Print a Markdown table of what catches each fault, and return whether all are caught."""
    for fault in faults:
        apply_fault(fault)
    multiprocessing.set_forkserver_preload(PRELOADED_MODULES)
    click.echo("| Module | Fault | Caught by | CPU seconds |\n|---|---|---|---|")
    catches, total_seconds = [], 0.0
    for fault in faults:
        catch, seconds = _call_in_new_process(_find_catch, fault, seed, expected_only)
        total_seconds += seconds
        if catch:
            catches.append(catch)
        outcome = f"`{catch.claim_id}`" if catch else "MISSED"
        click.echo(f"| {fault.path} | {fault.description} | {outcome} | {seconds:.1f} |")
    false_catches, seconds = _call_in_new_process(_list_false_catches, catches, seed)
    for catch in false_catches:
        click.echo(f"{catch.claim_id} does not pass {catch.case} without a fault", err=True)
    caught_count = sum(catch not in false_catches for catch in catches)
    click.echo(
        f"\nCaught {caught_count} of {len(faults)} faults with seed {seed}, "
        f"in {total_seconds + seconds:.0f} CPU seconds."
    )
    return caught_count == len(faults)


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The seed of `verify`.")
@click.option("--expected-only", is_flag=True, help="Try only each fault's expected claim.")
def main(patterns: tuple[str, ...], seed: int, expected_only: bool) -> None:
    """Plant each fault whose path or description contains one of PATTERNS, or every fault."""
    faults = [
        fault
        for fault in FAULTS
        if not patterns or any(text in fault.path or text in fault.description for text in patterns)
    ]
    if not faults:
        raise click.UsageError(f"patterns={patterns} match no fault")
    sys.exit(0 if report_faults(faults, seed, expected_only) else 1)


if __name__ == "__main__":
    main()

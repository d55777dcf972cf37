"""Print results and progress. Strings are wrapped in `Text`, so brackets are never markup."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ampverify.stats.results import CheckResult, combine_verdicts
lazy from ampverify.claims import Claim

_COLOURS = {"pass": "green", "fail": "bold red", "inconclusive": "yellow"}
_LOG_WIDTH = 400  # outside a terminal each result stays on one line, so that it can be searched
_LOG_INTERVAL_SECONDS = 10


def _create_console() -> Console:
    """Return the console for standard output."""
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=_LOG_WIDTH)


def _create_table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, no_wrap=heading != headings[-1], overflow="fold")
    return table


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[str], None]]:
    """Show what is being checked on standard error: live on a terminal, else as periodic lines."""
    console, last_log_time = Console(stderr=True, highlight=False), time.monotonic()
    if not console.is_terminal:
        console.print(Text(title), soft_wrap=True)
    with console.status(Text(title)) as status:

        def update(detail: str) -> None:
            nonlocal last_log_time
            max_length = console.width - len("... ")  # leaves space for the spinner
            visible_title = title[: max(0, max_length - len(detail) - len("  "))]
            status.update(Text(f"{visible_title}  {detail}"[:max_length]))
            now = time.monotonic()
            if not console.is_terminal and now - last_log_time >= _LOG_INTERVAL_SECONDS:
                console.print(Text(f"  {detail}"), soft_wrap=True)
                last_log_time = now

        yield update


@contextmanager
def show_round_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Show each study's round and remaining time: live on a terminal, else as periodic lines."""
    console, last_log_time = Console(stderr=True, highlight=False), -math.inf
    started: dict[str, tuple[int, float]] = {}
    with console.status("") as status:

        def update(title: str, completed: int, rounds: int) -> None:
            nonlocal last_log_time
            now = time.monotonic()
            first_round, start_time = started.setdefault(title, (completed, now))
            line = f"{title}: round {completed + 1} of {rounds or '?'}"
            if rounds and completed > first_round:
                remaining = (now - start_time) * (rounds - completed) / (completed - first_round)
                line += f", {timedelta(seconds=round(remaining))} left"
            status.update(Text(line))
            if not console.is_terminal and (
                completed == first_round or now - last_log_time > _LOG_INTERVAL_SECONDS
            ):
                console.print(Text(line), soft_wrap=True)
                last_log_time = now

        yield update


def print_results(results: Sequence[CheckResult], seed: int) -> None:
    """Print a row for each result, the replay commands, and the combined verdict."""
    console, table = _create_console(), _create_table("check", "verdict", "measured [interval]")
    for result in results:
        coloured = Text(result.verdict, _COLOURS[result.verdict])
        table.add_row(Text(result.id), coloured, Text(result.summary))
    with console.capture() as captured:
        console.print(table)
    console.file.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    for result in results:
        if result.verdict != "pass" and result.case:
            lines = f"\n{result.id}\n  case:   {result.case}\n  replay: {result.replay}"
            console.print(Text(lines), soft_wrap=True)  # unbroken, to be copied
    for replay in {result.replay for result in results if result.replay and not result.case}:
        console.print(Text(f"\nreplay: {replay}"), soft_wrap=True)
    verdict = combine_verdicts(results)
    console.print(Text.assemble("\n", (verdict, _COLOURS[verdict]), f" (seed {seed})"))


def print_claims(claims: Iterable[Claim]) -> None:
    """Print each claim's statement and controls, grouped by paper."""
    console, paper = _create_console(), None
    for claim in claims:
        if claim.paper != paper:
            console.print(Text(paper := claim.paper, "bold"))
        console.print(Text.assemble("\n", (claim.id, "bold"), f"  {claim.source}"))
        console.print(Text(f"  {claim.statement}\n  Controls: {'; '.join(claim.controls)}."))

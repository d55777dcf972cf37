"""The `ampverify verify` command."""

from pathlib import Path

import click

from ampverify.cli.options import jobs_option, seed_option
from ampverify.cli.output import emit_results, html_option, json_option
from ampverify.errors import InputError
lazy from ampverify import claims
lazy from ampverify.claims.suite import verify_claims
lazy from ampverify.report import terminal
lazy from ampverify.report.document import Statement
lazy from ampverify.stats.runner import Runner
lazy from ampverify.stats.streams import Stream


@click.command()
@click.option("--only", multiple=True, metavar="ID", help="Check this claim; may be repeated.")
@click.option("--profile", type=click.Choice(["quick", "ci", "deep"]), default="quick")
@click.option(
    "--case", metavar="RECIPE", help="Check one case of one claim, as a failure prints it."
)
@seed_option
@jobs_option
@json_option
@html_option
def verify(
    only: tuple[str, ...],
    profile: str,
    case: str | None,
    seed: int,
    jobs: int | None,
    **files: Path | None,
) -> int:
    """Check the papers' theorems, each with a control that must fail."""
    chosen = [claims.get_claim(name) for name in dict.fromkeys(only or claims.CLAIMS)]
    if case is not None and len(chosen) != 1:
        raise InputError("--case needs exactly one --only")
    context = claims.Context(Stream(seed), claims.PROFILES[profile], Runner(jobs))
    results = verify_claims(chosen, context, terminal.show_progress, case)
    statements = {
        claim.id: Statement(claim.paper, claim.source, claim.statement, list(claim.formulas))
        for claim in chosen
    }
    return emit_results(results, seed, files, profile=profile, statements=statements)

"""The `ampverify claims` command."""

import click

lazy from ampverify import claims
lazy from ampverify.report import terminal


@click.command("claims")
def list_claims() -> None:
    """List the claims with their statements."""
    terminal.print_claims(claims.CLAIMS.values())

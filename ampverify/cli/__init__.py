"""The `ampverify` command. Each subcommand has a file, whose slow imports are lazy."""

import sys
import traceback
from typing import NoReturn

import click

from ampverify.cli import audit, claims, gate, report, verify
from ampverify.cli.output import record_errors
from ampverify.cli.streams import ignore_closed_pipes
from ampverify.errors import InputError, TargetError

EXIT_USAGE_ERROR, EXIT_INTERRUPTED = 2, 130


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="ampverify")
def command() -> None:
    """Verify Approximate Message Passing.

    Exit codes: 0 pass, 1 fail, 2 error, 3 inconclusive, 130 interrupted.
    """


for subcommand in (audit.audit, claims.list_claims, gate.gate, report.report, verify.verify):
    if subcommand.callback:
        subcommand.callback = record_errors(subcommand.callback)
    command.add_command(subcommand)


def main() -> NoReturn:
    """Run the command line, and exit with one of the documented codes."""
    ignore_closed_pipes()
    try:
        code = command(prog_name="ampverify", standalone_mode=False)
    except click.Abort:
        code = EXIT_INTERRUPTED
    except click.ClickException as error:
        error.show()
        code = EXIT_USAGE_ERROR
    except (InputError, MemoryError, OSError, TargetError) as error:
        click.echo(f"Error: {error}", err=True)
        code = EXIT_USAGE_ERROR
    except Exception:  # Python's own exit code, 1, would read as a verdict
        traceback.print_exc()
        code = EXIT_USAGE_ERROR
    sys.exit(code)

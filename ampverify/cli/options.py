"""The options that several commands share. Those that name an output file are in `output`."""

from pathlib import Path

import click

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

jobs_option = click.option(
    "--jobs", type=click.IntRange(1), help="Number of processes.  [default: one per core]"
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, help="Random seed; it determines the result."
)
python_option = click.option(
    "--python", metavar="EXE", help="Run your code in this interpreter; it needs only NumPy."
)
timeout_option = click.option(
    "--timeout", type=float, metavar="SECONDS", help="Time limit for each call.  [default: 60]"
)

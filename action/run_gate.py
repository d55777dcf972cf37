"""The script of action.yml: install ampverify in its own environment, and run the gate.

It runs before anything is installed, so it imports only the standard library.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
import venv
from collections.abc import Mapping
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
EXIT_USAGE_ERROR = 2
VERDICTS = {0: "pass", 1: "fail", 3: "inconclusive"}  # by exit code; any other code is an error
RESULT_FILES = {"--json": "gate.json", "--junit": "gate.xml", "--html": "gate.html"}
# These describe the project's own installation. Index and proxy variables still apply.
PROJECT_VARIABLES = {
    "PIP_BUILD_CONSTRAINT",
    "PIP_CONSTRAINT",
    "PIP_NO_BUILD_ISOLATION",
    "PIP_NO_DEPS",
    "PIP_PREFIX",
    "PIP_PYTHON",
    "PIP_REQUIRE_HASHES",
    "PIP_TARGET",
    "PIP_USER",
    "PYTHONHOME",
    "PYTHONPATH",
}


class InputError(Exception):
    """An input of the action is invalid."""


def build_gate_arguments(variables: Mapping[str, str]) -> list[str]:
    """Return the arguments of `ampverify gate` for the action's `INPUT_*` variables."""
    target, command = variables["INPUT_TARGET"].strip(), variables["INPUT_COMMAND"].strip()
    python, options = variables["INPUT_PYTHON"].strip(), variables["INPUT_ARGUMENTS"]
    arguments = []
    if target:
        # A full path, because Windows would look for `python` beside ampverify's interpreter.
        executable = shutil.which(python)
        if executable is None:
            raise InputError(f"python={python!r} cannot be run: there is no such executable")
        arguments += [target, "--python", executable]
    if command:
        arguments += ["--command", command]
    for option, file_name in RESULT_FILES.items():
        arguments += [option, str(Path(variables["INPUT_OUTPUT_DIRECTORY"], file_name))]
    try:
        return arguments + shlex.split(options)
    except ValueError as error:
        raise InputError(f"arguments={options!r} cannot be read: {error}") from None


def install_ampverify(temporary_directory: Path) -> str:
    """Return an interpreter that has this checkout installed. Later steps of the job reuse it."""
    # A job may use two revisions of the action, each from its own directory.
    digest = hashlib.blake2s(os.fsencode(REPOSITORY), digest_size=4).hexdigest()
    environment = temporary_directory / f"ampverify-{digest}"
    python = str(environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))
    completion_marker = environment / "installed"
    if not completion_marker.exists():
        venv.create(environment, clear=True, symlinks=sys.platform != "win32", with_pip=True)
        variables = {name: os.environ[name] for name in os.environ.keys() - PROJECT_VARIABLES}
        argv = [python, "-I", "-m", "pip", "install", "--quiet", "--no-compile", str(REPOSITORY)]
        subprocess.run(argv, env=variables, check=True)
        completion_marker.touch()
    return python


def run_gate(python: str, arguments: list[str]) -> tuple[int, str]:
    """Return the gate's exit code and its output, which is also printed as it arrives."""
    # With -I, ampverify ignores the project's PYTHONPATH. The solver's interpreter still has it.
    argv = [python, "-I", "-m", "ampverify", "gate", *arguments]
    lines = []
    with subprocess.Popen(
        argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        assert process.stdout  # for the type checker
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line.rstrip())
    return process.returncode, "\n".join(lines)


def publish_result(exit_code: int, output: str) -> None:
    """Set the step's output `verdict`, and add the gate's `output` to the job summary."""
    verdict = VERDICTS.get(exit_code, "error")
    with open(os.environ["GITHUB_OUTPUT"], "a") as file:
        file.write(f"verdict={verdict}\n")
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a") as file:
        # An indented code block, since backticks in the output could close a fenced one.
        file.write(f"### ampverify gate: {verdict}\n\n{textwrap.indent(output, '    ')}\n")


def main() -> int:
    try:
        arguments = build_gate_arguments(os.environ)
        python = install_ampverify(Path(os.environ["RUNNER_TEMP"]))
        exit_code, output = run_gate(python, arguments)
    except (InputError, OSError, subprocess.CalledProcessError) as error:
        exit_code, output = EXIT_USAGE_ERROR, f"Error: {error}"
        print(output, file=sys.stderr)
    publish_result(exit_code, output)
    return exit_code


if __name__ == "__main__":
    sys.exit(main())

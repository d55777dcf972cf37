"""Lint the GitHub action, and run its shell step on the sample package: `nox -s action`."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import virtualenv
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
[GATE_STEP] = [step for step in ACTION["runs"]["steps"] if "run" in step]
SAMPLE_PYTHONS = ">=3.10,<3.14"  # virtualenv takes the first such interpreter on the PATH


class StepResult(NamedTuple):
    exit_code: int
    outputs: str
    summary: str


def run_actionlint(workflow, repository):
    """Lint `workflow` in a repository that holds the action, so that its inputs are checked."""
    (repository / ".git").mkdir()
    (repository / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", repository)
    local_workflow = workflow.replace("OWNER/ampverify@main", "./")
    (repository / ".github/workflows/gate.yml").write_text(local_workflow)
    return subprocess.run(["actionlint"], cwd=repository, capture_output=True, text=True)


def read_documented_workflow():
    [workflow] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    return workflow


def test_actionlint_documented_workflow_has_no_errors(tmp_path):
    process = run_actionlint(read_documented_workflow(), tmp_path)
    assert process.returncode == 0, process.stdout


def test_actionlint_misspelled_input_is_reported(tmp_path):
    process = run_actionlint(read_documented_workflow().replace("target:", "solver:"), tmp_path)
    assert 'input "solver" is not defined' in process.stdout


def test_actionlint_action_steps_have_no_errors(tmp_path):
    """actionlint skips the steps of a composite action, so they are linted as a workflow."""
    inputs = {name: {"type": "string", **fields} for name, fields in ACTION["inputs"].items()}
    job = {
        "runs-on": "ubuntu-latest",
        "outputs": {name: fields["value"] for name, fields in ACTION["outputs"].items()},
        "steps": ACTION["runs"]["steps"],
    }
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"gate": job}}
    process = run_actionlint(yaml.safe_dump(workflow), tmp_path)
    assert process.returncode == 0, process.stdout


def test_action_shell_text_has_no_expression():
    assert "${{" not in GATE_STEP["run"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Return a job's workspace, where the sample package is installed in an older Python."""
    directory = tmp_path_factory.mktemp("job") / "sample package"
    shutil.copytree(ROOT / "examples/sample_package", directory)
    options = "--quiet", "--no-periodic-update", "--python", SAMPLE_PYTHONS
    virtualenv.cli_run([*options, str(directory / ".venv")])
    install = [directory / ".venv/bin/python", "-m", "pip", "install", "-q", "."]
    subprocess.run(install, cwd=directory, check=True)
    # Both would break ampverify, if the project's variables reached its environment.
    (directory / "constraints.txt").write_text("numpy<2.3\n")
    (directory / "modules").mkdir()
    (directory / "modules/click.py").write_text("raise ImportError('the project module')\n")
    return directory


def run_action(workspace, **inputs):
    """Run the action's shell step as a runner does. This interpreter replaces setup-python's."""
    context = {"steps.interpreter.outputs.python-path": sys.executable}
    for name, fields in ACTION["inputs"].items():
        context[f"inputs.{name}"] = inputs.get(name.replace("-", "_"), fields["default"])

    def evaluate_expressions(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context[match[1]], text)

    output_file, summary_file = workspace.parent / "output", workspace.parent / "summary"
    output_file.write_text("")
    summary_file.write_text("")
    variables = os.environ | {
        "PATH": f"{workspace / '.venv/bin'}{os.pathsep}{os.environ['PATH']}",
        "PIP_CONSTRAINT": (workspace / "constraints.txt").as_uri(),
        "PYTHONPATH": str(workspace / "modules"),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": str(output_file),
        "GITHUB_STEP_SUMMARY": str(summary_file),
        "RUNNER_TEMP": str(workspace.parent),
    }
    variables |= {name: evaluate_expressions(value) for name, value in GATE_STEP["env"].items()}
    process = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", GATE_STEP["run"]],
        cwd=workspace / evaluate_expressions(GATE_STEP["working-directory"]),
        env=variables,
    )
    return StepResult(process.returncode, output_file.read_text(), summary_file.read_text())


def test_action_correct_solver_passes_and_installs_nothing_in_project(workspace):
    installed_files = set((workspace / ".venv").rglob("*"))
    result = run_action(workspace, target="sample_amp:solve")
    assert (result.exit_code, result.outputs) == (0, "verdict=pass\n")
    assert json.loads((workspace / ".ampverify/gate.json").read_text())["verdict"] == "pass"
    assert set((workspace / ".venv").rglob("*")) == installed_files


def test_action_faulty_solver_fails_with_results_and_replay_file(workspace):
    result = run_action(
        workspace, target="sample_amp:faulty", arguments="--seed 7", output_directory="my results"
    )
    assert (result.exit_code, result.outputs) == (1, "verdict=fail\n")
    assert re.search(r"^ +onsager +fail", result.summary, re.MULTILINE)
    assert json.loads((workspace / "my results/gate.json").read_text())["seed"] == 7
    assert {path.suffix for path in workspace.glob("my results/*")} == {".json", ".xml", ".html"}
    assert list(workspace.glob(".ampverify/*.npz"))


def test_action_solver_runs_with_interpreter_and_variables_of_job(workspace):
    (workspace / "modules/probe.py").write_text(
        "import sys\ndef solve(A, y, iterations):\n    raise RuntimeError(sys.prefix)\n"
    )
    result = run_action(workspace, target="probe:solve", working_directory="tests")
    assert (result.exit_code, result.outputs) == (2, "verdict=error\n")
    assert f"RuntimeError: {workspace / '.venv'}" in result.summary


def test_parametrize_with_checks_string_target_in_older_python_passes(workspace):
    argv = [sys.executable, "-m", "pytest", "-v", "tests"]
    process = subprocess.run(argv, cwd=workspace, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout
    assert "test_amp[solve-onsager] PASSED" in process.stdout

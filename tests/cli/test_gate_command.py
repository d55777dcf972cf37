"""The gate through its command, its settings and pytest, with solvers that misbehave."""

import json
import shlex
import subprocess
import sys
import venv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.command import run_ampverify

EXAMPLE = (Path(__file__).parents[2] / "examples/soft_threshold.py").read_text()
MISBEHAVING = """
import os, sys, time
def raises(A, y, iterations):
    print("about to divide")
    return 1 / 0
def exits(A, y, iterations):
    sys.exit(0)
def dies(A, y, iterations):
    os._exit(7)
def hangs(A, y, iterations):
    time.sleep(600)
def asks(A, y, iterations):
    input()
def chatty(A, y, iterations):
    print("chatter" * 1000)
    os.write(1, b"chatter")
    return solve(A, y, iterations)
number = 3
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "my solver.py").write_text(EXAMPLE + MISBEHAVING)
    (tmp_path / "broken.py").write_text("import a_missing_package\n")
    (tmp_path / "pyproject.toml").write_text(
        "[tool.ampverify]\nn = 400\niterations = 4\njobs = 1\n"
    )
    return tmp_path


def test_gate_pass_hides_prints_and_leaves_no_file(project):
    before = set(project.rglob("*"))
    run = run_ampverify("gate", "my solver.py:chatty", cwd=project)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "chatter" not in run.stdout + run.stderr
    assert "steps 2 to 4" in run.stdout
    assert set(project.rglob("*")) == before


def test_gate_failure_writes_files_and_replays(project):
    outputs = ["--json", "r.json", "--junit", "r.xml", "--seed", 4, "--n", 500]
    run = run_ampverify("gate", "my solver.py:faulty", *outputs, cwd=project)
    assert run.returncode == 1
    document = json.loads((project / "r.json").read_text())
    assert (document["schema"], document["verdict"], document["seed"]) == (1, "fail", 4)
    onsager = document["results"][1]
    assert onsager["summary"].startswith("step 2: Onsager coefficient 0.000")
    failure = ElementTree.parse(project / "r.xml").find(".//testcase[@name='onsager']/failure")
    assert failure.get("message") == onsager["summary"]

    replay = shlex.split(onsager["replay"])
    assert run_ampverify(*replay[1:], cwd=project).stdout == run.stdout
    stored, example = np.load(project / replay[-1]), {}
    exec(EXAMPLE, example)
    np.testing.assert_allclose(example["faulty"](stored["A"], stored["y"], 4), stored["estimates"])


def test_gate_operator_failure_stores_products(project):
    assert run_ampverify("gate", "my solver.py:faulty", "--operators", cwd=project).returncode == 1
    stored = np.load(next(project.glob(".ampverify/*.npz")))
    product = stored["queries"] @ stored["signal"] @ stored["answers"]
    assert np.var(stored["y"] - product) == pytest.approx(stored["noise_var"], rel=0.5)


@pytest.mark.parametrize(
    ("arguments", "expected_texts"),
    [
        (["my solver.py:raises"], ["ZeroDivisionError", "in raises", "about to divide"]),
        (["my solver.py:exits"], ["SystemExit"]),
        (["my solver.py:dies"], ["code 7"]),
        (["my solver.py:hangs", "--timeout", 4], ["timeout=4", "in hangs"]),
        (["my solver.py:asks"], ["EOFError"]),
        (["my solver.py:absent"], ["absent"]),
        (["my solver.py:number"], ["not a function"]),
        (["broken.py:solve"], ["a_missing_package", "broken.py"]),
        (["absent.py:solve"], ["no file"]),
        (["my solver.py"], ["file.py:name"]),
        (["my solver.py:solve", "--python", "no-such-python"], ["python='no-such-python'"]),
        (["my solver.py:solve", "--model", "lineal"], ["model='lineal'"]),
        (["my solver.py:solve", "--n", 10**5], ["n=100000"]),
        (["my solver.py:solve", "--replay", "broken.py"], ["not a replay file"]),
    ],
)
def test_gate_invalid_call_exits_2_with_cause(project, arguments, expected_texts):
    run = run_ampverify("gate", *arguments, cwd=project)
    assert run.returncode == 2
    assert all(text in run.stderr for text in expected_texts), run.stderr


def test_gate_misspelt_setting_names_nearest(project):
    (project / "pyproject.toml").write_text("\ufeff[tool.ampverify]\r\ntime-out = 4\r\n", "utf-8")
    assert (
        "did you mean 'timeout'" in run_ampverify("gate", "my solver.py:solve", cwd=project).stderr
    )


def test_gate_other_interpreter_needs_only_numpy(project):
    venv.create(project / "env", symlinks=True)
    packages = next(project.glob("env/lib/*/site-packages"))
    for directory in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / directory.name).symlink_to(directory)
    (project / "lean.py").write_text(
        f"{EXAMPLE}\nimport importlib.util\nassert not importlib.util.find_spec('scipy')\n"
        "from ampverify import adapters\nfinal = adapters.from_final(lambda *a: solve(*a)[-1])\n"
    )
    run = run_ampverify("gate", "lean:final", "--python", "env/bin/python", cwd=project)
    assert run.returncode == 0, run.stdout + run.stderr


def test_gate_lazy_imports_and_deferred_annotations_pass(project):
    modern = EXAMPLE.replace("import numpy", "lazy import numpy").replace("(A,", "(A: Unknown,")
    (project / "modern.py").write_text(modern)
    assert run_ampverify("gate", "modern.py:solve", cwd=project).returncode == 0
    script = f"""{modern}
import ampverify
from ampverify.stats.runner import Runner
from ampverify.studies import Study, run_studies

def raises(A, y, iterations):
    return iterations / 0

ampverify.check_solver(solve)
study = Study(solver=solve, laws=["skewed"], sizes=[32, 64, 128], rounds=1)
print(len(run_studies([study], runner=Runner(2)).results), "results")
ampverify.check_solver(raises)
"""
    (project / "script.py").write_text(script)
    run = subprocess.run([sys.executable, "script.py"], cwd=project, capture_output=True, text=True)
    assert run.stdout == "9 results\n", run.stderr  # six checks of the gate, and three rates
    assert "return iterations / 0" in run.stderr


def test_gate_under_pytest_has_one_test_per_check(project):
    (project / "test_mine.py").write_text(
        f"""{EXAMPLE}
import ampverify

def known(solver):
    return dict.fromkeys(["onsager", "effective-noise"], "known") if solver is faulty else {{}}

@ampverify.parametrize_with_checks([solve, faulty], expected_failures=known)
def test_declared(solver, check):
    check(solver)

@ampverify.parametrize_with_checks([faulty], expected_failures={{"laws": "not really"}})
def test_undeclared(solver, check):
    check(solver)
"""
    )
    command = [sys.executable, "-m", "pytest", "-q", "--import-mode=importlib"]
    report = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout
    assert "3 failed, 13 passed, 2 xfailed" in report, report
    assert "FAILED test_mine.py::test_undeclared[faulty-onsager]" in report
    assert "initialised to zero" in report


def test_gate_help_lists_model_settings_without_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "ampverify", "gate", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("--channel" in run.stdout, "--arrays" in run.stdout) == (True, True)
    assert "numpy" not in run.stderr


def test_gate_user_model_target_fails_and_replays(project):
    guide = (Path(__file__).parents[2] / "docs/add-a-model.md").read_text()
    (project / "my_model.py").write_text(guide.split("```python")[1].split("```")[0])
    with (project / "pyproject.toml").open("a") as file:
        file.write("width = 0.05\n")
    model = "my_model.py:UniformNoiseModel"
    run = run_ampverify(
        "gate", "my solver.py:faulty", "--model", model, "--json", "r.json", cwd=project
    )
    assert run.returncode == 1, run.stderr
    assert "initialised to zero" in " ".join(run.stdout.split())
    replay = shlex.split(json.loads((project / "r.json").read_text())["results"][1]["replay"])
    (project / "pyproject.toml").write_text("[tool.ampverify]\njobs = 1\n")
    assert run_ampverify(*replay[1:], cwd=project).stdout == run.stdout

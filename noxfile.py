"""Each session installs the project into a fresh environment."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import nox

BENCHMARKS = Path(".benchmarks", "latest.json")
GENERATED_REFERENCE = Path("docs", "generated")
nox.options.sessions = ["lint", "tests", "docs", "verify", "properties"]


@nox.session
def verify(session: nox.Session) -> None:
    """Check the papers' theorems. Arguments after -- go to `ampverify verify`."""
    session.install("-e", ".")
    session.run("ampverify", "verify", *session.posargs)


@nox.session
def properties(session: nox.Session) -> None:
    """Run the papers' theorems as Hypothesis tests. Arguments after -- go to pytest."""
    session.install("-e", ".", "pytest", "pytest-xdist")
    session.run("pytest", "-q", "-n", "auto", "properties", *session.posargs)


@nox.session
def seeds(session: nox.Session) -> None:
    """Run `verify` on 20 fresh seeds, and tabulate the runs. Pass --help after -- for options."""
    session.install("-e", ".")
    session.run("python", "-m", "benchmarks.verify_seeds", *session.posargs)


@nox.session
def faults(session: nox.Session) -> None:
    """Plant faults in the library, and report which claim catches each. Arguments select them."""
    session.install("-e", ".")
    session.run("python", "-m", "zoo.fault_runner", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the unit tests, the docstring examples and the examples of the manual."""
    session.install("-e", ".[test]")
    session.run("pytest", "-q", "-n", "auto", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the import layers."""
    session.install("-e", ".[lint]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual and the reference into build/site. Any warning is an error."""
    session.install("-e", ".[docs]")
    # autosummary never deletes a page, so one for a removed module would remain.
    shutil.rmtree(GENERATED_REFERENCE, ignore_errors=True)
    options = "--fail-on-warning", "--fresh-env", "--quiet"
    session.run("sphinx-build", *options, "docs", "build/site", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time the fast paths against their peers, and keep the data for `report`."""
    session.install("-e", ".[bench]")
    options = "--benchmark-quiet", f"--benchmark-json={BENCHMARKS}"
    BENCHMARKS.parent.mkdir(exist_ok=True)
    session.run("pytest", "-q", "benchmarks", *options, *session.posargs)


@nox.session
def sweep(session: nox.Session) -> None:
    """Time every interface, cold and warm, and each refusal. Arguments select cases by name."""
    session.install("-e", ".", "pytest")
    session.run("python", "-m", "benchmarks.sweep", *session.posargs)
    session.run("python", "-m", "benchmarks.resource_limits")


@nox.session
@nox.parametrize("source", ["wheel", "git"], ids=["wheel", "git"])
def installed(session: nox.Session, source: str) -> None:
    """Run each command outside the checkout, from a built wheel or from the last commit."""
    if source == "wheel":
        with tempfile.TemporaryDirectory() as wheel_directory:
            options = "-q", "--no-deps", "--wheel-dir", wheel_directory
            session.run("python", "-m", "pip", "wheel", *options, ".")
            session.install(*map(str, Path(wheel_directory).glob("*.whl")))
    else:
        session.install(f"git+{Path.cwd().as_uri()}")
    session.run("python", "-I", "tests/installed.py", env={"PYTHONDONTWRITEBYTECODE": None})


@nox.session
def report(session: nox.Session) -> None:
    """Rebuild reports/: from the last `bench`, or a new one, and from the runs of `power`."""
    if not BENCHMARKS.exists():
        bench(session)
    session.install("-e", ".")
    session.run("python", "examples/figure_1.py", "reports/figure-1.png")
    session.run("ampverify", "report", "--out", "reports/standard")
    denoiser = "examples/slope.py:denoise"
    session.run("ampverify", "report", "--denoiser", denoiser, "--out", "reports/slope")
    session.run(
        "ampverify", "report", "--benchmarks", str(BENCHMARKS), "--out", "reports/benchmarks"
    )
    session.run("python", "-m", "zoo.power_report")


@nox.session
def power(session: nox.Session) -> None:
    """Measure the gate's detection and false alarms; over an hour. Arguments name studies."""
    session.install("-e", ".")
    session.run("python", "-m", "zoo.power", *session.posargs)
    if not session.posargs:
        session.run("python", "-m", "zoo.mse_baseline", "100")
        session.run("python", "-m", "zoo.coverage", "100")


@nox.session
def audits(session: nox.Session) -> None:
    """Audit constructed and real denoisers."""
    session.install("-e", ".", "scikit-image>=0.27.0rc1", "PyWavelets")  # the first for 3.15
    session.run("python", "-m", "zoo.black_boxes")


@nox.session
def languages(session: nox.Session) -> None:
    """Judge the C and Octave examples for real. `cc` and `octave-cli` must be on the PATH."""
    session.install("-e", ".")
    program = str(Path(session.create_tmp(), "soft threshold").resolve())
    session.run("cc", "-O2", "-o", program, "examples/soft_threshold.c", "-lm", external=True)
    for argv in ([program], ["octave-cli", "--quiet", "examples/soft_threshold.m"]):
        session.run("ampverify", "gate", "--command", shlex.join(argv))
        faulty = shlex.join([*argv, "faulty"])
        session.run("ampverify", "gate", "--command", faulty, success_codes=[1])


@nox.session
def frameworks(session: nox.Session) -> None:
    """Judge the JAX and PyTorch examples, correct and faulty. PyTorch takes several gigabytes."""
    session.install("-e", ".", "pytest", "jax>=0.12", "torch>=2.16")
    session.run("pytest", "-q", "tests/integration/test_frameworks.py", *session.posargs)


@nox.session
def action(session: nox.Session) -> None:
    """Lint and run the GitHub action. The PATH needs `actionlint`, and Python 3.10 to 3.13."""
    session.install("-e", ".", "pytest", "PyYAML", "virtualenv")
    session.run("actionlint", "-version", external=True)
    session.run("pytest", "-q", "tests/integration/test_action.py", *session.posargs)


@nox.session
def magni(session: nox.Session) -> None:
    """Judge magni 1.7.0 in an environment of its own: it fails, and passes once corrected."""
    session.install("-e", ".", "virtualenv")
    environment = Path(session.create_tmp(), "magni")
    python = str(environment / ("Scripts" if sys.platform == "win32" else "bin") / "python")
    # Python 3.11 is the last release for which NumPy 1.23 has wheels.
    session.run("virtualenv", "-q", "--python", "3.11", str(environment))
    pinned = "magni==1.7.0", "numpy<1.24", "setuptools<81"  # magni imports pkg_resources
    session.run(python, "-m", "pip", "install", "-q", *pinned, external=True)
    gate = ["ampverify", "gate", "--python", python]
    report = str(session.run(*gate, "examples/magni_amp.py:solve", success_codes=[1], silent=True))
    print(report)
    if "step 2: Onsager coefficient 0.000" not in report:
        session.error("the gate did not name magni's first Onsager term")
    session.run(*gate, "examples/magni_amp.py:corrected")

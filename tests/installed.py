"""Use an installed ampverify from elsewhere: `nox -s installed` runs this with `python -I`."""

import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT, PREFIX = Path(__file__).parents[1], Path(sys.prefix)
STUDY = 'function = "Tanh()"\nlaws = ["skewed"]\nsizes = [16, 64, 256]\nsteps = 1\nrounds = 10\n'
# The arguments, the expected exit code, and text that the output must contain.
RUNS = [
    ("verify --only lemma-e5 --only wigner-moments --html verify.html", 0, "pass"),
    ("gate soft_threshold.py:solve --operators --n 20000", 0, "pass"),
    ("gate soft_threshold.py:faulty --html gate.html", 1, "Onsager coefficient 0.000"),
    ("gate soft_threshold.py:solve --matrix dct --reference soft_threshold.py:solve", 0, "pass"),
    ("audit black_boxes.py:threshold_soft --signal image", 0, "pass"),
    ("report study.toml --out report", 0, "exponent"),
    ("report study.toml --out far --scheduler tcp://127.0.0.1:1", 2, "the extra `dask`"),
]


def list_installed_files():
    return {path: path.stat().st_mtime_ns for path in PREFIX.rglob("*") if path.is_file()}


def main(directory):
    package, before = Path(find_spec("ampverify").origin).parent, list_installed_files()
    assert package.is_relative_to(PREFIX)
    assert (package / "py.typed").exists()
    for name in ("examples/soft_threshold.py", "zoo/black_boxes.py"):
        shutil.copy(ROOT / name, directory)
    Path(directory, "study.toml").write_text(STUDY)
    for arguments, code, text in RUNS:
        command = [Path(sys.executable).with_name("ampverify"), *arguments.split()]
        run = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        printed = run.stdout + run.stderr
        assert (run.returncode, text in " ".join(printed.split())) == (code, True), printed
        print(f"ampverify {arguments}: exit code {code}")
    assert not (written := list_installed_files().items() - before.items()), written


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(temporary_directory)

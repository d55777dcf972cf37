"""The manual's examples run, its links resolve, and every exported name is documented."""

import inspect
import re
import shutil
import subprocess
import sys
from annotationlib import Format
from importlib import import_module
from pathlib import Path
from typing import is_protocol

import pytest

from tests.command import run_ampverify

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# The Python examples of the manual at commit 17e0b6b, one script a page. They must keep running.
RELEASED_EXAMPLES = sorted(ROOT.glob("tests/stored/documented_examples/*.py"))
REFERENCE = (ROOT / "docs/reference.md").read_text()
REFERENCE_MODULES = re.findall(r"^ +(ampverify[\w.]*)$", REFERENCE, re.MULTILINE)


def collect_example_scripts():
    """Return each page's Python blocks as one script, and the released scripts not among them."""
    scripts = {}
    for page in PAGES:
        if blocks := re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            scripts[page.stem] = "\n".join(blocks)
    for path in RELEASED_EXAMPLES:
        released = path.read_text()
        if not any(script.startswith(released) for script in scripts.values()):
            scripts[f"released-{path.stem}"] = released
    return scripts


def collect_exports():
    """Return the functions and classes that the reference shows, by qualified name."""
    exports = {}
    for module in map(import_module, REFERENCE_MODULES):
        defined_names = [
            name
            for name, value in vars(module).items()
            if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
        ]
        for name in getattr(module, "__all__", defined_names):
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isroutine(value):
                exports[f"{module.__name__}.{name}"] = value
    return exports


def parse_sections(docstring):
    """Return the text of each section of a NumPy-style docstring, by heading."""
    _, *pieces = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.cleandoc(docstring), flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def find_docstring_omissions(value):
    """Return what the docstring of a function or class lacks."""
    sections = parse_sections(value.__doc__ or "")
    omissions = [] if ">>>" in sections.get("Examples", "") else ["Examples"]
    if inspect.isclass(value) and (issubclass(value, BaseException) or is_protocol(value)):
        return omissions  # neither declares parameters of its own
    signature = inspect.signature(value, annotation_format=Format.STRING)
    described = sections.get("Parameters", "") + sections.get("Other Parameters", "")
    if inspect.isclass(value):
        described += sections.get("Attributes", "")  # a result's fields are its parameters
    elif signature.return_annotation != "None" and not sections.keys() & {"Returns", "Yields"}:
        omissions.append("Returns")
    entries = " ".join(re.findall(r"^[^\s:][^:\n]*", described, re.MULTILINE))
    described_names = re.findall(r"\w+", entries)
    public_names = [name for name in signature.parameters if not name.startswith("_")]
    return omissions + [name for name in public_names if name not in described_names]


EXAMPLE_SCRIPTS = collect_example_scripts()


@pytest.mark.parametrize("script", EXAMPLE_SCRIPTS.values(), ids=EXAMPLE_SCRIPTS)
def test_python_examples_run_as_script_exit_zero(script, tmp_path):
    (tmp_path / "example.py").write_text(script)
    process = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


def test_collect_example_scripts_released_examples_are_all_included():
    assert len(RELEASED_EXAMPLES) == 5
    for path in RELEASED_EXAMPLES:
        assert any(path.read_text() in script for script in EXAMPLE_SCRIPTS.values())


def test_readme_console_example_matches_gate_output(tmp_path):
    [(command, expected)] = re.findall(
        r"\$ ampverify (.*?)\n(.*?)\.\.\.", (ROOT / "README.md").read_text(), re.DOTALL
    )
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    process = run_ampverify(*command.split(), cwd=tmp_path)
    assert " ".join(expected.split()) in " ".join(process.stdout.split())


def test_relative_links_in_manual_resolve_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert len(links) > 20
    assert [link for page, link in links if not (page.parent / link).is_file()] == []


def test_reference_every_module_with_exports_is_listed():
    exporting_modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for path in ROOT.glob("ampverify/**/*.py")
        if re.search(r"^__all__\b", path.read_text(), re.MULTILINE)
    }
    assert "ampverify.amp" in exporting_modules
    assert exporting_modules - set(REFERENCE_MODULES) == set()


def test_reference_every_exported_constant_is_described():
    constants = [
        f"{module_name}.{name}"
        for module_name in REFERENCE_MODULES
        for name in getattr(import_module(module_name), "__all__", [])
        if name.isupper()
    ]
    assert "ampverify.ensembles.LAWS" in constants
    assert [name for name in constants if f"`{name}`" not in REFERENCE] == []


def test_exports_docstrings_have_parameters_returns_and_examples():
    exports = collect_exports()
    assert "ampverify.adapters.from_final" in exports
    omissions = {name: find_docstring_omissions(value) for name, value in exports.items()}
    assert {name: missing for name, missing in omissions.items() if missing} == {}


def test_find_docstring_omissions_incomplete_docstring_lists_each_omission():
    def scale(x, factor) -> float:
        """Multiply two numbers.

        Parameters
        ----------
        x : float
            The number that factor multiplies.
        """

    assert find_docstring_omissions(scale) == ["Examples", "Returns", "factor"]

"""Settings from keywords and from pyproject.toml."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ampverify import InputError
from ampverify.gate.settings import group_declarations, load_settings
from ampverify.gate.settings_table import format_settings_table
from ampverify.models.vamp import VampModel


def test_format_settings_table_equals_the_manual():
    assert format_settings_table() in (Path(__file__).parents[2] / "docs/gate.md").read_text()


def test_load_settings_numpy_scalars_become_builtin_types():
    settings = load_settings({"n": np.int64(400), "ratio": np.float32(0.5), "operators": np.True_})
    values = settings.n, settings.model.ratio, settings.model.operators
    assert [(value, type(value)) for value in values] == [(400, int), (0.5, float), (True, bool)]


@pytest.mark.parametrize("value", ["3.11e9", "[1, 2]", "{a = 1}", "1979-05-27"])
@pytest.mark.parametrize("name", group_declarations())
def test_load_settings_wrong_type_in_project_raises_one_line(tmp_path, monkeypatch, name, value):
    if (name, value) == ("command", "[1, 2]"):
        value = "[]"  # a list of words is a valid command
    (tmp_path / "pyproject.toml").write_text(f"[tool.ampverify]\n{name} = {value}\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=rf"\A{name}.*\Z"):
        load_settings({})


@pytest.mark.parametrize("text", ["[[tool.ampverify]]\nn = 400", "tool = 3", "tool.ampverify = 1"])
def test_load_settings_section_that_is_no_table_raises(tmp_path, monkeypatch, text):
    (tmp_path / "pyproject.toml").write_text(text)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="must be one table"):
        load_settings({})


def test_load_settings_option_overrides_model_instance():
    model = load_settings({"model": VampModel(condition=5), "ratio": 0.7, "operators": False}).model
    assert model == VampModel(condition=5, ratio=0.7)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 800),
        ({"model": "complex"}, 400),
        ({"n": 3000}, 3000),
        ({"n": 3000, "operators": True}, 2000),
        ({"n": 900, "operators": True}, 900),
    ],
)
def test_choose_small_size_follows_settings(options, expected):
    settings = load_settings(options)
    assert settings.model.choose_small_size(settings.n) == expected


def test_group_declarations_does_not_import_numpy():
    code = "import sys, ampverify.gate.settings as s; s.group_declarations(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert ("ampverify.models.channels" in modules, "numpy" in modules) == (True, False)

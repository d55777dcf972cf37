"""Validation of a study, and its TOML form."""

import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from ampverify import InputError
from ampverify.models import MODELS
from ampverify.models.setting import list_settings
from ampverify.stats.runner import Runner
from ampverify.studies import Study, read_study, run_studies, write_report
from ampverify.studies.study import PROBLEM_FIELDS

EXAMPLES = sorted(Path(__file__).parents[2].glob("examples/studies/*.toml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
@pytest.mark.usefixtures("skip_gate")
def test_read_study_example_with_windows_encoding_reads_and_runs(path, tmp_path):
    study = read_study(path)
    (copy := tmp_path / "s.toml").write_bytes(
        path.read_text().replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert replace(read_study(copy), **study.get_code()) == study
    short = replace(study, rounds=1, minutes=None, sizes=[20, 40, 80], transition_sizes=None)
    assert len(run_studies([short], runner=Runner(1)).results) == len(study.laws) * len(
        study.statistics
    )


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("size = [1]", "'size' is not a key.*did you mean 'sizes'"),
        ('rounds = "many"', "rounds='many' must be an integer"),
        ("sizes = 64", "sizes=64 must be a list"),
        ('statistics = ["varaince"]', "did you mean 'variance'"),
        ('laws = ["gausian"]', "law='gausian'"),
        ('solver = "a.py:b"', "exactly one of"),
        ("ratio = 0.3", "ratio=0.3 needs `solver` or `denoiser`"),
        ("transition_sizes = [64]", "needs `denoiser`"),
        ("title = ", "TOML"),
    ],
)
def test_read_study_invalid_value_names_the_key(tmp_path, text, pattern):
    (path := tmp_path / "s.toml").write_text(f'function = "Tanh()"\n{text}')
    with pytest.raises(InputError, match=pattern):
        read_study(path)


def test_study_takes_every_setting_of_every_model():
    names = {name for model in MODELS.values() for name in list_settings(model)}
    assert names | {"model", "problem"} == set(PROBLEM_FIELDS) < {f.name for f in fields(Study)}


def test_study_numpy_values_write_the_same_report(tmp_path):
    plain = {
        "polynomials": [[0, 1]],
        "laws": ["skewed"],
        "sizes": [16, 32, 64],
        "statistics": ["bias"],
    }
    plain |= {"steps": 2, "moment": 2, "rounds": 1, "distance": 0.5, "seed": 3}
    study = Study(**{name: np.array(value)[()] for name, value in plain.items()})
    assert repr(study) == repr(Study(**plain))
    write_report(run_studies([study], runner=Runner(1)), tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["seed"] == 3


@pytest.mark.parametrize("key", [field.name for field in fields(Study)])
@pytest.mark.parametrize(
    "value", ["true", "[]", "[[true]]", "[{a = 1}]", "{a = 1}", "nan", "2020-01-01"]
)
def test_read_study_wrong_type_raises_one_line(tmp_path, key, value):
    table = {"function": '"Tanh()"', key: value}
    (path := tmp_path / "s.toml").write_text("".join(f"{k} = {v}\n" for k, v in table.items()))
    with pytest.raises(InputError, match=key.removesuffix("s")) as error:
        read_study(path)
    assert "\n" not in str(error.value)

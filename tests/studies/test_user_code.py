"""A study's function, solver and prediction cannot end or block the calling process."""

import ctypes
import os
import sys
import time

import numpy as np
import psutil
import pytest

from ampverify import InputError, TargetError
from ampverify.functions import Custom, Mixed
from ampverify.stats.runner import Runner
from ampverify.studies import Study, run_studies

pytestmark = pytest.mark.usefixtures("skip_gate")


def run_study(**options):
    study = Study(laws=["skewed"], sizes=[16, 32, 64], rounds=1, **options)
    return run_studies([study], runner=Runner(1))


def solve(A, y, iterations):
    return [A.T @ y] * iterations


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"solver": lambda A, y, iterations: sys.exit(0)}, "(?s)the solver .*SystemExit"),
        ({"solver": lambda A, y, iterations: os._exit(0)}, "the solver .* 0"),
        ({"solver": lambda A, y, iterations: ctypes.string_at(0)}, "the solver "),
        ({"solver": lambda A, y, iterations: None}, "the solver returned .*None"),
        ({"solver": lambda A, y, iterations: y}, "the solver returned shape"),
        ({"solver": lambda A, y, iterations: time.sleep(600), "timeout": 5}, "timeout=5"),
        ({"solver": solve, "prediction": lambda iterations: os._exit(0)}, "the prediction "),
        ({"solver": solve, "prediction": lambda iterations: []}, r"prediction .*shape=\(0,\)"),
        ({"denoiser": lambda v, sigma: os._exit(0)}, "the study's code .* 0"),
        ({"function": Mixed(Custom(lambda x: os._exit(0)))}, "the study's code .* 0"),
    ],
)
def test_run_studies_faulty_code_raises_and_stops_worker(options, cause):
    children = set(psutil.Process().children())
    with pytest.raises(TargetError, match=cause):
        run_study(**options)
    assert set(psutil.Process().children()) <= children


def test_run_studies_file_exits_on_import_raises(tmp_path):
    (tmp_path / "mine.py").write_text("import sys\nsys.exit(0)")
    with pytest.raises(TargetError, match="SystemExit"):
        run_study(function=f"{tmp_path}/mine.py:f")


def test_run_studies_function_returns_wrong_shape_raises_one_line():
    with pytest.raises(InputError, match=r"^function=<lambda> returned shape[^\n]*$"):
        run_study(function=lambda x: np.tanh(x[1:]))

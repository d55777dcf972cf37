"""A checkpoint is resumed exactly when today's code would produce its replicates."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from ampverify import InputError
from ampverify.stats.runner import Runner
from ampverify.studies import Study, run_studies
from ampverify.studies.dependencies import hash_in_memory

# Written by version 0.1.0. The names of two of them depend on the bytes of user_code.txt.
STORED = Path(__file__).parents[1] / "stored" / "checkpoints"
POLYNOMIALS = Study(polynomials=[[0, 1], [0, 0, 1]], laws=["skewed"], sizes=[16, 32, 64], rounds=1)
pytestmark = pytest.mark.usefixtures("skip_gate")
SOLVER = """
def solve(A, y, iterations):
    if A.shape[1] >= 50:
        import helper
        y = helper.scale(y)
    return [A.T @ y] * iterations
"""


def is_resumed(directory, **code):
    study = replace(POLYNOMIALS, polynomials=None, **code) if code else POLYNOMIALS
    rounds = []
    run_studies(
        [study], runner=Runner(1), checkpoints=directory, progress=lambda *row: rounds.append(row)
    )
    return not rounds


@pytest.mark.parametrize(
    "names", [{}, {"function": "shrink"}, {"solver": "solve", "prediction": "predict"}], ids=str
)
def test_run_studies_format_1_checkpoint_is_resumed(tmp_path, names):
    directory = shutil.copytree(STORED, tmp_path / "checkpoints")
    (path := tmp_path / "mine.py").write_text((STORED / "user_code.txt").read_text(), newline="\n")
    assert is_resumed(directory, **{role: f"{path}:{name}" for role, name in names.items()})


def test_run_studies_more_rounds_extend_format_1_checkpoint(tmp_path):
    path = Path(shutil.copy(STORED / "38261761616e368b.npz", tmp_path))
    rounds, study = [], replace(POLYNOMIALS, rounds=3)
    options = {"runner": Runner(1), "checkpoints": tmp_path}
    first = run_studies([study], progress=lambda _, count, __: rounds.append(count), **options)
    [new_path] = set(tmp_path.iterdir()) - {path}
    with np.load(path) as stored, np.load(new_path) as extended:
        for key in ("0-0", "0-1", "0-2"):
            assert np.array_equal(extended[key][:32], stored[key])
            assert len(np.unique(extended[key], axis=0)) == len(extended[key]) > 32
    assert rounds[0] == 1
    assert run_studies([study], progress=lambda *_: 1 / 0, **options).results == first.results


def test_run_studies_extended_run_equals_fresh_run(tmp_path):
    run_studies([replace(POLYNOMIALS, rounds=2)], runner=Runner(1), checkpoints=tmp_path)
    rounds, study = [], replace(POLYNOMIALS, rounds=5)
    extended = run_studies(
        [study], runner=Runner(1), checkpoints=tmp_path, progress=lambda *row: rounds.append(row[1])
    )
    assert (rounds[0], extended) == (2, run_studies([study], runner=Runner(1)))


def test_run_studies_format_1_checkpoint_differs_at_one_size_is_set_aside(tmp_path):
    name = "38261761616e368b.npz"
    with np.load(STORED / name) as stored:
        np.savez(tmp_path / name, **{**stored, "0-2": stored["0-2"] + 1e-3})
    assert not is_resumed(tmp_path)
    assert len(list(tmp_path.glob("*.stale"))) == 1


def test_run_studies_imported_module_changes_is_not_resumed(tmp_path, caplog):
    (tmp_path / "mine.py").write_text(SOLVER)
    (helper := tmp_path / "helper.py").write_text("def scale(y): return y")
    run = partial(is_resumed, tmp_path / "checkpoints", solver=f"{tmp_path}/mine.py:solve")
    assert (run(), run()) == (False, True)
    # No stored replicate takes this branch, so recomputing cannot reveal the change.
    helper.write_text("def scale(y): return y if y[0] < 1e6 else 0 * y")
    assert not run()
    assert "helper.py has changed" in caplog.text


def make_solver(limit):
    def clip(y):
        return np.minimum(y, limit)

    return lambda A, y, iterations: [A.T @ clip(y)] * iterations


def test_run_studies_closure_changes_is_not_resumed(tmp_path):
    resumed = [is_resumed(tmp_path, solver=make_solver(limit)) for limit in (1e6, 1e6, 1e7)]
    assert resumed == [False, True, False]


def test_hash_in_memory_indirect_constant_changes_digest():
    def define(constant):
        namespace = {"__name__": "notebook"}
        source = (
            f"class Gain:\n def get(self): return {constant}\ndef f(x): return Gain().get() * x"
        )
        exec(source, namespace)
        return namespace["f"]

    assert hash_in_memory(define(1)) == hash_in_memory(define(1)) != hash_in_memory(define(2))


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped", "array", "shape"])
def test_run_studies_corrupt_checkpoint_is_set_aside(tmp_path, damage):
    path = tmp_path / "38261761616e368b.npz"
    original = (STORED / path.name).read_bytes()
    with path.open("wb") as file, np.load(STORED / path.name) as stored:
        match damage:
            case "truncated":
                file.write(original[:-100])
            case "flipped":
                file.write(original[:1000] + bytes(100) + original[1100:])
            case "array":
                np.save(file, np.ones(3))
            case "shape":
                np.savez(file, **{**stored, "0-1": np.ones(3)})
    damaged = path.read_bytes()
    with pytest.raises(InputError, match=r"^checkpoint=[^\n]* is corrupt [^\n]*$"):
        is_resumed(tmp_path)
    assert not is_resumed(tmp_path)
    assert [file.read_bytes() for file in tmp_path.glob("*.corrupt")] == [damaged]

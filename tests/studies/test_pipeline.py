"""The rates, figures and time budgets of whole studies."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from ampverify import TargetError
from ampverify.functions import Line, Local, Tanh, batched
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
from ampverify.studies import Study, run_studies
from ampverify.studies.moments import create_iterate_moment
from ampverify.studies.user_code import UserCode, has_user_code

SMALL = Study(function=Tanh(), laws=["skewed"], sizes=[16, 64, 256], steps=1, rounds=10)


def test_run_studies_time_budget_is_stored_per_study(tmp_path):
    timed = replace(SMALL, rounds=None, minutes=0.005)
    first, again, other = (
        run_studies([study], runner=Runner(1), checkpoints=tmp_path)
        for study in (timed, timed, replace(timed, moment=2))
    )
    assert first.sections == again.sections != other.sections
    assert len(list(tmp_path.iterdir())) == 2


def test_run_studies_scipy_law_is_reproducible():
    studies = [replace(SMALL, laws=[scipy.stats.gamma(3)], rounds=1) for _ in range(2)]
    first, second = (run_studies([study], runner=Runner(1)) for study in studies)
    assert first.results == second.results


def test_run_studies_tanh_recovers_known_exponents():
    results = run_studies(
        [replace(SMALL, sizes=[128, 256, 512, 1024], rounds=20)], runner=Runner(1)
    ).results
    assert [result.estimate for result in results] == pytest.approx([-0.5, -1, -2], rel=0.3)
    assert results[0].values["n_needed"] == pytest.approx((1.5 / 0.01) ** 2, rel=3)
    assert "extrapolated" in results[0].summary


def test_run_studies_exact_curves_match_samples():
    study = Study(
        polynomials=[[0, 1], [0, 1, 0.3]], laws=["skewed"], sizes=[16, 32, 64], moment=2, rounds=30
    )
    for figure in run_studies([study], runner=Runner(1)).sections[0].figures[:2]:
        sampled, exact = (
            next(x for x in figure.lines if x.style == s) for s in ("points", "exact")
        )
        on_curve = np.interp(sampled.x, exact.x, exact.y)
        assert np.all(np.abs(on_curve - sampled.y) < np.subtract(sampled.high, sampled.low))


@pytest.mark.parametrize("function", [Tanh(), Local(Line(), Tanh()), batched(lambda x: np.tanh(x))])
def test_sample_any_grouping_gives_same_rows(function):
    study = replace(SMALL, function=function, steps=2, moment=2)
    with closing(UserCode(study)) as user_code:
        observable = create_iterate_moment(study, user_code if has_user_code(study) else None)
        whole, *parts = (
            observable.sample("skewed", 64, Stream(0), indices)
            for indices in (range(12), range(1), range(1, 5), range(5, 12))
        )
    assert observable.is_batched
    assert np.array_equal(whole, np.vstack(parts))


def test_sample_function_draws_from_global_generator_any_grouping_gives_same_rows():
    study = replace(SMALL, function=lambda x: np.tanh(x) + np.random.rand(), steps=2)  # noqa: NPY002
    with closing(UserCode(study)) as user_code:
        observable = create_iterate_moment(study, user_code)
        whole, last = (observable.sample("skewed", 16, Stream(0), i) for i in (range(4), [3]))
    assert np.array_equal(whole[3:], last)


def test_run_studies_missing_file_raises():
    with pytest.raises(TargetError, match="no file"):
        run_studies([replace(SMALL, function="absent.py:f")])

"""The two stages of a test share its error budget."""

import numpy as np

from ampverify.stats import confirmation
from ampverify.stats.confirmation import ReplicateCache, TwoStageTest
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.runner import Runner
from ampverify.stats.staged import Band
from ampverify.stats.streams import Stream


def run_on_constant(value):
    replicates = ReplicateCache(lambda n, rng: [value], Runner(1), Stream(0))
    [result] = TwoStageTest(ErrorBudget()).run(
        replicates, (10, 20), np.asarray, [Band("", 0.1, 0.2)]
    )
    return result, replicates


def test_two_stage_test_failure_is_confirmed_within_budget():
    result, replicates = run_on_constant(1.0)
    assert result.verdict == "fail"
    assert 0.5 ** len(replicates.results[20]) * 14 < 1e-6  # both sides of seven stages


def test_two_stage_test_stages_share_the_miss_probability(monkeypatch):
    calls, original = [], confirmation.run_sequential_test
    monkeypatch.setattr(
        confirmation, "run_sequential_test", lambda *a: calls.append(a[2:]) or original(*a)
    )
    run_on_constant(np.nan)
    assert calls == [
        (ErrorBudget(0.1, 5e-4), (14, 40, 80, 160, 360)),
        (ErrorBudget(1e-6, 5e-4), (14, 32, 64, 112, 200, 360, 720)),
    ]

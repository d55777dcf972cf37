"""The search over cases, on synthetic claims with known faults."""

from contextlib import nullcontext
from dataclasses import replace

import pytest
from hypothesis import strategies as st

from ampverify.claims import CLAIMS, Claim, Context, verify_claim
from ampverify.claims.claim import make_exact_result
from ampverify.claims.registry import CLAIM_IDS_BY_PACKAGE
from ampverify.claims.suite import verify_claims
from ampverify.specs import parse_recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.runner import Runner
from ampverify.stats.staged import Band
from ampverify.stats.streams import Stream

CONTEXT = Context(Stream(0), runner=Runner(1))


def verify_toy_claim(is_failing, **overrides):
    def check(case, context):
        return CheckResult("", "fail" if is_failing(case, context) else "pass", f"case {case}")

    claim = Claim(
        "toy", "", "", int, check, lambda _: [0], {"negative": -1}, st.integers(0, 50), 30
    )
    return verify_claim(replace(claim, **overrides), CONTEXT)


def test_verify_claim_true_claim_with_failing_control_passes():
    assert verify_toy_claim(lambda case, _: case < 0).verdict == "pass"


def test_verify_claim_failure_returns_shrunk_case_and_replay_command():
    result = verify_toy_claim(lambda case, _: case >= 17)
    assert (result.verdict, result.case) == ("fail", "17")
    assert result.replay == 'ampverify verify --only toy --profile quick --seed 0 --case "17"'


def test_verify_claim_unconfirmed_failure_is_inconclusive():
    assert (
        verify_toy_claim(lambda _, context: "confirm" not in context.stream.name).verdict
        == "inconclusive"
    )


def test_verify_claim_passing_control_is_inconclusive():
    result = verify_toy_claim(lambda *_: False)
    assert result.verdict == "inconclusive"
    assert "control 'negative' did not fail" in result.summary


def test_verify_claim_only_trivial_cases_is_inconclusive():
    assert (
        verify_toy_claim(lambda case, _: case < 0, has_effect=lambda *_: False).verdict
        == "inconclusive"
    )


def get_cases(result, role):
    return [int(part.case) for part in result.parts if part.role == role]


def test_verify_claim_repeated_and_trivial_draws_are_not_counted():
    result = verify_toy_claim(
        lambda case, _: case < 0, drawn_case_count=20, has_effect=lambda case, _: case % 2 == 0
    )
    drawn = get_cases(result, "drawn")
    assert len(set(drawn)) == len(drawn) == 20
    assert set(drawn) <= set(range(2, 51, 2))
    assert (get_cases(result, "example"), get_cases(result, "control")) == ([0], [-1])


def test_verify_claim_strategy_with_too_few_cases_is_inconclusive():
    result = verify_toy_claim(lambda case, _: case < 0, cases=st.integers(0, 5))
    assert result.verdict == "inconclusive"
    assert "only 5 distinct, non-trivial cases" in result.summary


def test_verify_claim_unconfirmed_candidate_does_not_hide_failing_example():
    def is_failing(case, context):
        return case == 100 or (case > 0 and "confirm" not in context.stream.name)

    result = verify_toy_claim(is_failing, explicit_examples=lambda _: [0, 100])
    assert (result.verdict, result.case) == ("fail", "100")
    assert get_cases(result, "control") == [-1]


def test_verify_claim_unconfirmed_minimal_case_falls_back_to_drawn_case():
    def is_failing(case, context):
        return case >= (10 if "confirm" in context.stream.name else 1)

    result = verify_toy_claim(is_failing)
    assert result.verdict == "fail"
    assert int(result.case) >= 10


def test_verify_claim_pass_reports_case_that_rules_out_least():
    def check(case, context):
        return make_exact_result(case >= 0, f"case {case}", detectable=-2 + (case == 70))

    result = verify_toy_claim(None, check=check, explicit_examples=lambda _: [0, 70, 80])
    assert (result.verdict, result.case, result.detectable) == ("pass", "70", -1)


def test_verify_claim_control_at_greater_depth_is_inconclusive():
    def check(case, context):
        return make_exact_result(case >= 0, "", scope={"legs": 10 if case < 0 else 8})

    result = verify_toy_claim(None, check=check)
    assert result.verdict == "inconclusive"
    assert "scope={'legs': 10}" in result.summary


def test_verify_claim_sampled_pass_without_limit_is_inconclusive():
    def check(case, context):
        return CheckResult("", "pass" if case >= 0 else "fail", "", replicates=12)

    assert verify_toy_claim(None, check=check).verdict == "inconclusive"


def test_settle_several_passing_bands_reports_widest():
    bands = [Band("narrow", 0.01, 0.1), Band("wide", 0.01, 0.5)]
    result = CONTEXT.settle(lambda rng: [0.005, 0.0], bands)
    assert (result.method, result.detectable) == ("sampled", 0.5)
    assert result.ruled_out == "wide: 0.5 or more away from 0"


def test_verify_claims_costliest_claim_starts_first_and_order_is_kept(monkeypatch):
    def check(case, context):
        return make_exact_result(case >= 0, "")

    claims = [
        Claim(name, "", "", int, check, lambda _: [0], {"negative": -1}, cpu_seconds=seconds)
        for name, seconds in {"cheap": 1, "costly": 9}.items()
    ]
    for claim in claims:
        monkeypatch.setitem(CLAIMS, claim.id, claim)
    titles = []
    results = verify_claims(claims, CONTEXT, lambda title: titles.append(title) or nullcontext(str))
    assert titles == ["[1/2] costly", "[2/2] cheap"]
    assert [result.id for result in results] == ["cheap", "costly"]


def test_verify_claim_wrong_onsager_term_shrinks_to_minimal_case():
    claim = CLAIMS["lipschitz-universality"]
    faulty = claim.cases.map(lambda case: replace(case, onsager=0.5))
    drawn_only = {"explicit_examples": lambda _: [], "controls": {}, "drawn_case_count": 3}
    result = verify_claim(replace(claim, cases=faulty, **drawn_only), CONTEXT)
    assert result.verdict == "fail"
    assert result.case == (
        "SymmetricAmpCase(Mixed(Separable(Tanh())), PeriodicVector(), "
        "Wigner('rademacher'), 2, onsager=0.5)"
    )


@pytest.mark.parametrize("added_count", [0, 100])
def test_context_any_claim_count_splits_the_whole_budget(monkeypatch, added_count):
    monkeypatch.setitem(CLAIM_IDS_BY_PACKAGE, "added", [f"id-{k}" for k in range(added_count)])
    total = (len(CLAIMS) + added_count) * Context(Stream(0)).budget.false_alarm
    assert total == pytest.approx(1e-6)


def test_registry_each_id_names_its_claim():
    assert [claim.id for claim in CLAIMS.values()] == [
        claim_id for claim_ids in CLAIM_IDS_BY_PACKAGE.values() for claim_id in claim_ids
    ]


def test_parse_every_explicit_example_and_control_round_trips():
    for claim in CLAIMS.values():
        for case in (*claim.explicit_examples(CONTEXT.profile), *claim.controls.values()):
            assert parse_recipe(repr(case)) == case

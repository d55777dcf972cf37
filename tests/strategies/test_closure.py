from hypothesis import find, given, settings

from ampverify import check_bcp, strategies
from ampverify import tensors as t
from ampverify.bcp import enumerate_compositions
from ampverify.bcp.checker import create_growth_rate_test


@settings(max_examples=20)
@given(strategies.near_misses())
def test_near_misses_any_example_is_refuted(tensors):
    assert create_growth_rate_test(tensors, [16, 36, 64]).find_first_violation(
        enumerate_compositions(tensors, 10)
    )
    assert check_bcp(tensors, sizes=[16, 36, 64]).outcome == "refuted"


@given(strategies.bcp_sets())
def test_bcp_sets_any_example_is_certified(tensors):
    assert check_bcp(tensors).outcome == "certified"


def test_bcp_sets_and_near_misses_no_condition_shrink_to_identity():
    assert find(strategies.bcp_sets("local"), lambda _: True) == (t.IDENTITY,)
    assert find(strategies.near_misses(), lambda _: True) == (t.Scaled(t.IDENTITY, power=0.25),)

import math

import pytest
from hypothesis import given

from ampverify import InputError, strategies, wick
from ampverify.exact import (
    glue,
    pairings,
    spiked_wick,
)


@given(strategies.trees(max_edges=6), strategies.trees(max_edges=6))
def test_wick_generated_tree_equals_pairing_count(a, b):
    assert wick(glue(a, b)) == len(list(pairings(glue(a, b))))
    assert spiked_wick(glue(a, b), 2, lambda _: 1) == wick([*b, *a])


def test_wick_large_count_returns_exact_integer():
    assert wick((((),) * 50,) * 4) == 3 * math.prod(range(1, 100, 2)) ** 2


def test_wick_past_limits_raises_input_error():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(InputError, match="deeper"):
        wick(cycle)
    with pytest.raises(InputError, match="steps"):
        wick([((),) * 2 * k for k in range(60)])

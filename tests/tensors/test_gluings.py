import numpy as np
import pytest
from hypothesis import given

from ampverify import strategies
from ampverify.claims.non_separable.lemma_e5 import AllGluings
from ampverify.exact.dense import build_dense_tensor
from ampverify.tensors import (
    Alternating,
)


@given(strategies.gluings(max_edges=6, even=False))
def test_contraction_generated_gluing_matches_dense_einsum(gluing):
    operands = [
        x for c in gluing.cycles for x in (build_dense_tensor(Alternating(), 6, len(c)), list(c))
    ]
    assert gluing.contract(6) == pytest.approx(np.einsum(*operands, []))


@pytest.mark.parametrize(
    ("edges", "even", "reference"),
    [
        (2, True, [1, 1, 1, 0]),
        (4, True, [8, 7, 6, 0]),
        (6, True, [93, 79, 50, 0]),
        (8, True, [1895, 1648, 651, 0]),
        (10, True, [45892, 40348, 10783, 0]),
        (12, True, [1653839, 1494346, 236890, 0]),
        (14, True, [65601915, 59906707, 6469779, 0]),
        (2, False, [2, 2, 2, 0]),
        (4, False, [30, 26, 21, 1]),
        (6, False, [609, 505, 314, 21]),
        (8, False, [20700, 17477, 7174, 643]),
    ],
)
def test_all_gluings_up_to_14_edges_matches_reference_counts(edges, even, reference):
    assert AllGluings(edges, even).count_gluings()[:4] == reference

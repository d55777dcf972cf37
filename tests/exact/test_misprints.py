"""The misprints of "Universality of AMP via Tree Pairings", each shown on a small case."""

import math
from dataclasses import replace

import numpy as np
import pytest

from ampverify import wick, wigner
from ampverify.amp import entrywise_amp
from ampverify.claims import CLAIMS, Context
from ampverify.claims.tree_pairings.bad_subtree_sums import BadSubtreeSumCase
from ampverify.claims.tree_pairings.injective_labellings import InjectiveCase
from ampverify.claims.tree_pairings.similarity_classes import SimilarityCase
from ampverify.claims.tree_pairings.tree_expansion import TreeExpansionCase, evaluate_tree_sum
from ampverify.claims.tree_pairings.wick_algebra import Basis
from ampverify.exact import (
    Labelling,
    asymptotics,
    exact_moment,
    glue,
)
from ampverify.stats.streams import Stream

EDGE = ((),)


def test_definition_1_1_has_n_in_the_bound_and_a_squared_tau():
    n, argument = 100, 2.0
    log_mgf = math.log(math.cosh(argument / n**0.5))  # of a Rademacher entry, whose C is 1
    assert 50 * argument**2 / (2 * n**2) < log_mgf <= argument**2 / (2 * n)
    first = asymptotics(exact_moment([[0, 1]], 2, start_moments=[1, 0, 4])).limit
    assert first == 4  # as printed, tau_0 = 4 would give 16


def test_lemma_2_2_holds_up_to_a_remainder_with_m_children():
    square, matrix = ((0, 1), (0, 0, 1)), wigner("skewed", 6, rng=0, diagonal=0).toarray()
    remainder = entrywise_amp(matrix, square)[-1] - evaluate_tree_sum(
        TreeExpansionCase(square), matrix
    )
    np.testing.assert_allclose(remainder, -np.sum(matrix**3, axis=1))
    assert wick(EDGE * 2) == asymptotics(exact_moment(square[:1], 2)).limit != wick(EDGE * 4)


def test_definition_2_6_orders_edges_from_the_root():
    paths = Labelling((-1, 0, 0, 1, 2), (0, 1, 1, 2, 2))
    assert paths.classify_edges().count(3) == 2 * paths.excess == 0
    assert paths.classify_edges(from_leaves=True).count(3) > 0


def test_proposition_3_4_starts_from_the_bare_root():
    assert (wick(()), wick(EDGE)) == (1, 0)


def test_lemma_4_1_has_half_the_printed_argument():
    assert wick(glue(EDGE * 3, EDGE)) == math.prod(range(1, 4, 2)) != math.prod(range(1, 8, 2))


def test_lemma_3_3_holds_although_the_gram_matrix_is_not_diagonal():
    gram = np.array(Basis(5).compute_gram_matrix(), float)
    assert np.count_nonzero(gram) > len(gram) == 37
    assert np.linalg.det(gram) == pytest.approx(35224100536320)


def test_theorem_1_3_allows_no_step_where_state_evolution_holds_for_several():
    n, matrix = 4096, wigner("rademacher", 4096, rng=0, diagonal=0)
    assert math.log(10**12) / (20 * 2 * math.log(2)) < 1
    x = entrywise_amp(matrix, [[0, 1], [0, 0, 3**-0.5], [0, 0, 3**-0.5]])
    assert np.sum(x**2, axis=1) / n == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize(
    ("claim_id", "corrected", "printed_fields"),
    [
        ("injective-labellings", InjectiveCase(((0, 1),), 2), {"root_label_count": 0}),
        ("similarity-classes", SimilarityCase(((0, 1), (0, 2)), 4), {"step_offset": 0}),
        ("bad-subtree-sums", BadSubtreeSumCase(((0, 1), (0, 2)), 2), {"step_offset": 0}),
    ],
    ids=["Lemma 4.7", "Proposition 4.10", "Proposition 4.19"],
)
def test_check_case_section_4_as_printed_fails(claim_id, corrected, printed_fields):
    check, context = CLAIMS[claim_id].check, Context(Stream(0))
    assert check(corrected, context).verdict == "pass"
    assert check(replace(corrected, **printed_fields), context).verdict == "fail"

import math

import pytest

from ampverify.errors import ResourceLimitError
from ampverify.exact import Labelling, Tree, TreeSum, iterate_trees
from ampverify.exact.monomial_trees import (
    count_max_edges,
    enumerate_monomial_trees,
    multiply_entry_moments,
)

EXPANSIONS = [
    (((0, 1),), 3),
    (((0, 1), (1, -1, 2)), 3),
    (((0, 1), (0, 3, 0, 1)), 2),
    (((0, 1), (2, 1), (-1, 1, 5)), 2),
]


def build_tree(parents, vertex=0):
    return Tree([build_tree(parents, child) for child, p in enumerate(parents) if p == vertex])


@pytest.mark.parametrize(("polynomials", "power"), EXPANSIONS)
def test_enumerate_monomial_trees_unordered_equals_tree_algebra(polynomials, power):
    trees = list(enumerate_monomial_trees(polynomials, power))
    actual = TreeSum((build_tree(tree.parents), math.prod(tree.coefficients)) for tree in trees)
    assert actual == iterate_trees(polynomials) ** power
    assert max(len(tree.parents) - 1 for tree in trees) == count_max_edges(polynomials, power)


def test_enumerate_monomial_trees_one_monomial_has_expected_addresses_and_levels():
    [tree] = enumerate_monomial_trees(((0, 1), (0, 0, 7)), 1)
    assert tree == ((-1, 0, 1, 1), ((), (0,), (0, 0), (0, 1)), (2, 1, 0, 0), (1, 7, 1, 1))


def test_enumerate_monomial_trees_past_edge_limit_raises_resource_limit_error():
    with pytest.raises(ResourceLimitError, match="power=5 gives a tree of 15 edges"):
        enumerate_monomial_trees(((0, 1), (0, 0, 1)), 5)


def test_multiply_entry_moments_triple_and_double_edge_multiplies_both_moments():
    star = Labelling((-1, 0, 0, 0, 0, 0), (0, 1, 1, 1, 2, 2))
    assert multiply_entry_moments(star, range(1, 6), [1, 0, 5, 7]) == 35

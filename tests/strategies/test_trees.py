from hypothesis import find, given

from ampverify import strategies, wick
from ampverify.exact import (
    Labelling,
    Yellow,
)


@given(strategies.labelled_trees())
def test_labelled_trees_any_example_is_admissible(labelling):
    assert not labelling.backtracks
    assert all(labelling.pairs.count(pair) > 1 for pair in labelling.pairs)


def test_tree_strategies_given_condition_shrink_to_minimal_example():
    assert find(strategies.trees(), wick) == ()
    assert find(strategies.trees(), lambda tree: wick(tree) > 1).edges <= 6
    assert find(strategies.labelled_trees(), lambda _: True) == Labelling((-1, 0, 0), (0, 1, 1))
    assert find(strategies.polynomial_iterations(), lambda _: True) == ((0, 1), (0, 1))
    assert find(strategies.coloured_trees(), lambda tree: "Y" in repr(tree)) == (Yellow(()),)

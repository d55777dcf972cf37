import pytest

from ampverify import InputError, wick
from ampverify.exact import (
    Tree,
    all_trees,
    labellings,
)


def test_all_trees_up_to_12_edges_matches_reference_counts():
    actual = [(len(all_trees(k)), sum(map(wick, all_trees(k)))) for k in range(2, 13, 2)]
    assert actual == [(2, 1), (9, 5), (48, 32), (286, 255), (1842, 2368), (12486, 25463)]
    classes = [sum(len(labellings(tree)) for tree in all_trees(k)) for k in range(2, 9)]
    assert classes == [1, 1, 6, 15, 88, 373, 2220]


@pytest.mark.parametrize("tree", [3, "()", ((), None), [[1]], {}])
def test_tree_malformed_input_raises_input_error(tree):
    for function in (wick, Tree):
        with pytest.raises(InputError, match="tuple of children"):
            function(tree)

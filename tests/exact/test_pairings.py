import itertools

import pytest
from hypothesis import given

from ampverify import InputError, strategies, wick
from ampverify.exact import Labelling, Tree, all_trees, pairings
from ampverify.partitions import canonicalize_labels

LEAF = ()


def build_path(edge_count):
    return (build_path(edge_count - 1),) if edge_count else LEAF


def enumerate_by_backtracking(tree, across_parents):
    parents = Tree(tree).parents
    depths = Labelling(parents, parents).depths

    def extend(labels):
        if None not in labels:
            yield canonicalize_labels(labels)
            return
        v = labels.index(None)
        for w in range(v + 1, len(parents)):
            is_related = across_parents or labels[parents[w]] == labels[parents[v]]
            if labels[w] is None and depths[w] == depths[v] and is_related:
                yield from extend([v if k in (v, w) else old for k, old in enumerate(labels)])

    return list(extend([0] + [None] * (len(parents) - 1)))


@pytest.mark.parametrize("across_parents", [False, True])
def test_pairings_every_tree_up_to_10_edges_matches_backtracking(across_parents):
    for tree in itertools.chain.from_iterable(map(all_trees, range(11))):
        actual = [pairing.labels for pairing in pairings(tree, across_parents=across_parents)]
        assert actual == enumerate_by_backtracking(tree, across_parents)


# Backtracking would not finish on the wide trees below.
@pytest.mark.parametrize(
    "tree",
    [
        (LEAF,) * 21,
        (LEAF,) * 399,
        ((LEAF,) * 199, (LEAF,) * 198),
        ((LEAF,),) * 151 + (LEAF,) * 97,
        # The obstruction is below a row that has 303!! pairings.
        (LEAF,) * 300
        + ((LEAF,), (build_path(1),), (build_path(1), LEAF), ((LEAF, LEAF), LEAF) * 2),
        build_path(200),
    ],
)
def test_pairings_large_unpairable_tree_yields_nothing(tree):
    assert next(pairings(tree), None) is None


@pytest.mark.parametrize(
    "tree",
    [
        (LEAF,) * 400,
        (build_path(199),) * 2,
        tuple(map(build_path, range(19))) * 2,
        (*[(LEAF,) * count for count in range(24)], LEAF, (LEAF,), (LEAF,), LEAF),
    ],
)
def test_pairings_large_pairable_tree_yields_a_labelling_of_excess_zero(tree):
    pairing = next(pairings(tree))
    assert pairing.excess == 0
    assert all(pairing.pairs.count(pair) == 2 for pair in pairing.pairs)


def test_pairings_across_parents_with_odd_last_row_yields_nothing():
    assert list(pairings((LEAF,) * 301 + ((LEAF,),), across_parents=True)) == []


@given(strategies.trees(max_edges=24) | strategies.trees(max_edges=24, pairable=True))
def test_pairings_generated_tree_is_empty_only_if_wick_is_zero(tree):
    assert (next(pairings(tree), None) is None) == (wick(tree) == 0)


def test_pairings_exponentially_large_tree_raises_before_expanding():
    tree = LEAF
    for _ in range(100):
        tree = (tree, tree)
    with pytest.raises(InputError, match="limit of 400 edges"):
        pairings(tree)

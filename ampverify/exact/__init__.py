"""Trees, Wick pairings and exact moments, after "Universality of AMP via Tree Pairings"."""

from ampverify.exact.algebra import TreeSum, iterate_trees
from ampverify.exact.labellings import Labelling, labellings
from ampverify.exact.networks import network_moments
from ampverify.exact.pairings import pairings
from ampverify.exact.spiked import spiked_wick
from ampverify.exact.trees import Tree, Yellow, all_trees, glue
from ampverify.exact.wick import wick
lazy from ampverify.exact.moments import Asymptotics, asymptotics, exact_moment, tree_mean

__all__ = [
    "Asymptotics",
    "Labelling",
    "Tree",
    "TreeSum",
    "Yellow",
    "all_trees",
    "asymptotics",
    "exact_moment",
    "glue",
    "iterate_trees",
    "labellings",
    "network_moments",
    "pairings",
    "spiked_wick",
    "tree_mean",
    "wick",
]

from ampverify.exact import Labelling
from ampverify.exact.tree_values import compute_tree_value, extract_subtree, list_vertex_factors

TREE = Labelling((-1, 0, 0, 1, 1), (0, 1, 1, 2, 2))


def test_compute_tree_value_constant_and_square_has_each_factor():
    expected = {"c[1,2]": 1, "c[1,0]": 1, "x[2]": 2, "A[0,1]": 2, "A[1,2]": 2}
    assert compute_tree_value(TREE) == expected


def test_extract_subtree_excluded_vertex_omits_its_edge_and_descendants():
    subtree = extract_subtree(TREE, list_vertex_factors(TREE), 0, excluded_vertices=[1])
    assert subtree.compute_value() == {"c[1,0]": 1, "A[0,1]": 1}

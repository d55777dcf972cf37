from xml.etree import ElementTree

from ampverify.exact import (
    Tree,
    Yellow,
    pairings,
)

EDGE = ((),)


def test_tree_isomorphic_inputs_compare_equal_and_render():
    assert Tree([[], [[]]]) == Tree((EDGE, ())) == (EDGE, ())
    assert str(Tree([Yellow(()), EDGE])) == "o\n├─o\n│ └─o\n╘═o"
    [pairing] = pairings((EDGE, EDGE))
    assert str(pairing) == "0\n├─1\n│ └─2\n└─1\n  └─2"
    svg = ElementTree.fromstring(pairing._repr_svg_())
    assert [text.text for text in svg.findall("{*}text")] == list("21210")

"""Lemmas 4.3 and 4.18: a tree's value is the product of the values of its pieces."""

from collections import Counter
from functools import partial

from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context
from ampverify.claims.tree_pairings.labelling_cases import AllLabellings, check_labellings
from ampverify.exact import Labelling
from ampverify.exact.tree_values import (
    Monomial,
    WeightedTree,
    compute_tree_value,
    extract_subtree,
    list_vertex_factors,
)
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult

_MAX_DRAWN_EDGES = 60


@recipe
class Factorisation:
    """Labellings, cut at the subtree of `subtree_vertices` and their ancestors, and at the bad one.

    Indices wrap around the number of vertices. The factor of a vertex at a cut belongs to one
    piece. The other piece has it to the power `cut_root_power` (Lemma 4.3) or `boundary_power`
    (Lemma 4.18).
    """

    labelling: AllLabellings | Labelling
    subtree_vertices: tuple[int, ...] = ()
    cut_root_power: int = 0
    boundary_power: int = 0


def _multiply_values(trees: list[WeightedTree]) -> Monomial:
    return sum((tree.compute_value() for tree in trees), Counter())


def _list_cut_vertices(tree: Labelling, subtree_vertices: tuple[int, ...]) -> list[int]:
    """Return the vertices outside the subtree whose parents are inside it."""
    subtree = {0, *(index % len(tree.labels) for index in subtree_vertices)}
    for vertex in reversed(range(1, len(tree.labels))):
        if vertex in subtree:
            subtree.add(tree.parents[vertex])
    return [v for v, parent in enumerate(tree.parents) if parent in subtree and v not in subtree]


def _cut_at_subtree(case: Factorisation, tree: Labelling) -> list[WeightedTree]:
    factors = list_vertex_factors(tree)
    cut_vertices = _list_cut_vertices(tree, case.subtree_vertices)
    forest = [extract_subtree(tree, factors, 0, cut_vertices)]
    for vertex in cut_vertices:
        parent, below = tree.parents[vertex], extract_subtree(tree, factors, vertex)
        root_factors = factors[parent] * case.cut_root_power
        forest.append(WeightedTree(tree.labels[parent], root_factors, (below,)))
    return forest


def _cut_at_bad_subtree(case: Factorisation, tree: Labelling) -> list[WeightedTree]:
    factors, (_, branch, boundary) = list_vertex_factors(tree), tree.find_bad_subtree()
    bad_factors = [f * case.boundary_power if v in boundary else f for v, f in enumerate(factors)]
    outside = set(range(len(factors))) - branch - boundary
    forest = [extract_subtree(tree, bad_factors, 0, outside)]
    ordered = sorted(boundary, key=tree.labels.__getitem__)
    for pair in zip(ordered[::2], ordered[1::2], strict=False):
        first, second = (extract_subtree(tree, factors, vertex) for vertex in pair)
        children = first.children + second.children
        forest.append(WeightedTree(first.label, first.factors + second.factors, children))
    return forest


def _find_violated_statement(case: Factorisation, tree: Labelling) -> str | None:
    value = compute_tree_value(tree)
    if _multiply_values(_cut_at_subtree(case, tree)) != value:
        return "Lemma 4.3"
    if _multiply_values(_cut_at_bad_subtree(case, tree)) != value:
        return "Lemma 4.18"
    return None


def check_case(case: Factorisation, context: Context) -> CheckResult:
    """Values are monomials in all variables, so equality holds for every matrix and start."""
    return check_labellings(case.labelling, partial(_find_violated_statement, case))


def _has_two_proper_cuts(case: Factorisation, context: Context) -> bool:
    if isinstance(tree := case.labelling, AllLabellings):
        return True
    _, _, boundary = tree.find_bad_subtree()
    return bool(boundary and _list_cut_vertices(tree, case.subtree_vertices))


_EIGHT_EDGES = AllLabellings(8)

CLAIM = Claim(
    id="tree-factorisation",
    paper=TREE_PAIRINGS,
    source="Lemmas 4.3, 4.18",
    statement="A labelled tree's value is the product over the forest left by cutting out a "
    "subtree, and also the value of its bad subtree times those of the glued boundary pairs.",
    formulas=[
        r"\mathrm{Val}(\mathcal{T}) = \prod_{\mathcal{T}_i \in \mathcal{F}} "
        r"\mathrm{Val}(\mathcal{T}_i)",
        r"\mathrm{Val}(\mathcal{T}) = \mathrm{Val}_1(\mathcal{B}) "
        r"\prod_{(v,w) \in \partial \mathcal{B}} "
        r"\mathrm{Val}_2(\mathcal{T}_v \star \mathcal{T}_w)",
    ],
    case_type=Factorisation,
    check=check_case,
    explicit_examples=lambda _: [
        Factorisation(_EIGHT_EDGES, (1, 4)),
        Factorisation(AllLabellings(7), (5,)),
    ],
    controls={
        "the root of a cut tree keeps its coefficient": Factorisation(
            _EIGHT_EDGES, (1, 4), cut_root_power=1
        ),
        "the bad subtree keeps its boundary's coefficients": Factorisation(
            _EIGHT_EDGES, (1, 4), boundary_power=1
        ),
    },
    cases=st.builds(
        Factorisation,
        strategies.labelled_trees(max_edges=_MAX_DRAWN_EDGES),
        st.lists(st.integers(1, _MAX_DRAWN_EDGES), min_size=1, max_size=4).map(tuple),
    ),
    drawn_case_count=20,
    has_effect=_has_two_proper_cuts,
    cpu_seconds=0.5,
)

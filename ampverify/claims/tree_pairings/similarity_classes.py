"""Proposition 4.10 and Lemma 4.11: the sum over a similarity class, and the number of classes."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache

from hypothesis import strategies as st

from ampverify.claims.claim import (
    TREE_PAIRINGS,
    Claim,
    Context,
    combine_results,
    make_exact_result,
)
from ampverify.claims.tree_pairings.labelling_cases import (
    SubtreeKey,
    build_subtree_key,
    check_subtree_count,
    moment_expansions,
)
from ampverify.errors import InputError, require_count
from ampverify.exact import Labelling
from ampverify.exact.evolution import compute_polynomial_state_evolution
from ampverify.exact.monomial_trees import (
    Address,
    MonomialTree,
    count_max_edges,
    enumerate_monomial_trees,
)
from ampverify.exact.pairings import enumerate_pairings
from ampverify.partitions import enumerate_partitions, list_blocks
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.trees import Polynomials

Blocks = list[list[int]]
ClassKey = tuple[SubtreeKey, frozenset[frozenset[Address]]]


@recipe
class SimilarityCase:
    """The pairings of (x^t)^`power`, with the partitions of their vertices that have `defect`.

    A leaf of level s has the variance of step s + `step_offset`, and `count_constant` is the 4
    of Lemma 4.11.
    """

    polynomials: Polynomials
    power: int
    defect: int = 1
    step_offset: int = 1
    count_constant: float = 4


@cache
def _list_collisions(vertex_count: int, defect: int) -> list[Blocks]:
    """List the non-singleton blocks of each partition of the labels 1 to `vertex_count`."""
    return [
        [[index + 1 for index in block] for block in blocks if len(block) > 1]
        for blocks in map(list_blocks, enumerate_partitions(vertex_count))
        if vertex_count - len(blocks) == defect
    ]


def _enumerate_members(case: SimilarityCase) -> Iterator[tuple[MonomialTree, Labelling, Blocks]]:
    for tree in enumerate_monomial_trees(case.polynomials, case.power):
        for pairing in enumerate_pairings(tree.parents):
            for blocks in _list_collisions(len(pairing.pairs) // 2, case.defect):
                yield tree, pairing, blocks


def _find_inner_vertices(pairing: Labelling, blocks: Blocks) -> set[int]:
    """Return the ancestors of the colliding vertices. With their children, they are sigma(I)."""
    labels, inner_labels = pairing.labels, set()
    colliding_labels = {label for block in blocks for label in block}
    for vertex in reversed(range(1, len(labels))):
        if labels[vertex] in inner_labels or labels[vertex] in colliding_labels:
            inner_labels.add(labels[pairing.parents[vertex]])
    return {vertex for vertex, label in enumerate(labels) if label in inner_labels}


def _sum_classes(case: SimilarityCase) -> tuple[Counter[ClassKey], dict[ClassKey, int]]:
    """Return the weight of each similarity class, and the weight that Proposition 4.10 gives it."""

    @cache
    def compute_variance(level: int) -> int:
        step = max(level + case.step_offset, 1)  # tau_0 = tau_1
        return compute_polynomial_state_evolution(case.polynomials[:step])[1]

    actual: Counter[ClassKey] = Counter()
    expected: dict[ClassKey, int] = {}
    for tree, pairing, blocks in _enumerate_members(case):
        inner = _find_inner_vertices(pairing, blocks)
        vertices = tree.list_children(inner)
        addresses = {pairing.labels[vertex]: tree.addresses[vertex] for vertex in vertices}
        block_key = frozenset(frozenset(addresses[label] for label in block) for block in blocks)
        key = build_subtree_key(tree, pairing, vertices), block_key
        actual[key] += math.prod(tree.coefficients)
        if key not in expected:
            leaf_levels = {pairing.labels[v]: tree.levels[v] for v in vertices if v not in inner}
            variances = map(compute_variance, leaf_levels.values())
            expected[key] = tree.multiply_coefficients(inner) * math.prod(variances)
    return actual, expected


def check_case(case: SimilarityCase, context: Context) -> CheckResult:
    require_count("defect", case.defect)
    actual, expected = _sum_classes(case)
    if not expected:
        raise InputError(f"power={case.power} has no pairing with defect={case.defect}")
    match_count = sum(actual[key] == weight for key, weight in expected.items())
    sums = make_exact_result(
        match_count == len(expected),
        f"{match_count:,} of {len(expected):,} similarity classes have the stated sum",
        ruled_out="any difference",
    )
    count = check_subtree_count(
        "similarity classes", len(expected), case.defect, case.polynomials, case.count_constant
    )
    edge_count = count_max_edges(case.polynomials, case.power)
    return combine_results([sums, count], scope={"edges": edge_count, "defect": case.defect})


_QUADRATIC = ((0, 1), (1, -1, 2))

CLAIM = Claim(
    id="similarity-classes",
    paper=TREE_PAIRINGS,
    source="Definitions 4.8, 4.9; Proposition 4.10; Lemma 4.11",
    statement="The weights in a similarity class add up to its subtree's coefficients times a "
    "variance for each leaf, and there are at most N^(4r/K_1) classes of defect r.",
    formulas=[
        r"\sum_{(\mathcal{J}, \rho) \sim (\mathcal{I}, \sigma)} \prod_{v \in T_{\mathcal{J}}} c_v "
        r"= \prod_{\text{inner } v \in T_{\sigma(\mathcal{I})}} c_v "
        r"\prod_{\text{leaves } v \in \sigma(\mathcal{I})} \tau_{s_v + 1}^2",
        r"|\mathcal{Q}_r| \le N^{4r/K_1} \quad \text{at} \quad N^{1/K_1} = D^{Dt}",
    ],
    case_type=SimilarityCase,
    check=check_case,
    explicit_examples=lambda _: [
        SimilarityCase(_QUADRATIC, 4),
        SimilarityCase((*_QUADRATIC, (1, 1, 1)), 2, 2),
    ],
    controls={
        "the variance of the previous step": SimilarityCase(_QUADRATIC, 4, step_offset=0),
        "a constant of 2.13, where 2.135 is needed": SimilarityCase(
            _QUADRATIC, 4, count_constant=2.13
        ),
    },
    cases=st.builds(
        lambda expansion, defect: SimilarityCase(expansion.polynomials, expansion.power, defect),
        moment_expansions(st.sampled_from([2, 4]), max_edges=14),
        st.integers(1, 2),
    ).filter(lambda case: any(_enumerate_members(case))),
    cpu_seconds=0.5,
)

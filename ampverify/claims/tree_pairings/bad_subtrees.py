"""Proposition 4.16: outside its bad subtree, a labelling is Wick paired."""

from collections import Counter
from functools import partial

from ampverify import strategies
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context
from ampverify.claims.tree_pairings.labelling_cases import AllLabellings, check_labellings
from ampverify.exact import Labelling
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult


@recipe
class BadSubtrees:
    """Labellings, whose bad subtrees are built with step (ii) of Definition 4.15 if `step_two`.

    Proposition 4.17's proof bounds the bad vertices by `bad_vertex_constant` times the excess.
    """

    labellings: AllLabellings | Labelling
    step_two: bool = True
    bad_vertex_constant: float = 26


def _find_violated_statement(case: BadSubtrees, tree: Labelling) -> str | None:
    bad, branch, boundary = tree.find_bad_subtree(case.step_two)
    parents, labels = tree.parents, tree.labels
    label_counts = Counter(labels)
    good_labels = {labels[v] for v in range(1, len(labels)) if v not in bad}
    if labels[0] in good_labels or any(label_counts[label] != 2 for label in good_labels):
        return "Remark 3, that a good vertex shares its label with one other, not the root,"
    if any(parents[v] not in branch for v in branch if v):
        return "part 1, that the branch vertices are connected,"
    if boundary & bad or set(Counter(labels[v] for v in boundary).values()) - {2}:
        return "part 2, that the boundary is good and paired,"
    # Below the boundary, paired vertices have the same path of labels from the boundary.
    label_paths: dict[int, tuple[int, ...]] = {v: (labels[v],) for v in boundary}
    for v in range(1, len(labels)):
        if parents[v] in label_paths:
            label_paths[v] = (*label_paths[parents[v]], labels[v])
    paired = set(Counter(label_paths.values()).values()) <= {2}
    if (
        not paired
        or len({labels[v] for v in label_paths}) != len(label_paths) / 2
        or label_paths.keys() & branch
    ):
        return "part 3, that the rest is paired row by row,"
    if len(bad) > case.bad_vertex_constant * tree.excess:
        return "the bound on the number of bad vertices"
    return None


def check_case(case: BadSubtrees, context: Context) -> CheckResult:
    return check_labellings(case.labellings, partial(_find_violated_statement, case))


def _has_bad_vertex_and_boundary(case: BadSubtrees, context: Context) -> bool:
    if isinstance(case.labellings, AllLabellings):
        return True
    bad, _, boundary = case.labellings.find_bad_subtree()
    return bool(bad and boundary)


CLAIM = Claim(
    id="bad-subtrees",
    paper=TREE_PAIRINGS,
    source="Definitions 4.14, 4.15; Remark 3; Proposition 4.16",
    statement="A bad subtree's branch vertices are connected, its boundary is good and paired, and "
    "what hangs below is paired row by row.",
    formulas=[
        r"v \in \mathrm{branch}(\mathcal{B}) \Rightarrow "
        r"\mathrm{parent}(v) \in \mathrm{branch}(\mathcal{B})",
        r"\Delta(\mathcal{T}_v \star \mathcal{T}_w) = 0 \quad \text{for each pair } "
        r"(v, w) \in \partial \mathcal{B}",
        r"|\mathrm{Bad}| \le 26 \Delta",
    ],
    case_type=BadSubtrees,
    check=check_case,
    explicit_examples=lambda profile: [
        BadSubtrees(AllLabellings(edges))
        for edges in range(10 if profile.example_multiplier > 1 else 9, 1, -1)
    ],
    controls={
        "step (ii) left out": BadSubtrees(AllLabellings(9), step_two=False),
        "9.99 bad vertices for each unit of excess, where 10 occur": BadSubtrees(
            AllLabellings(9), bad_vertex_constant=9.99
        ),
    },
    cases=strategies.labelled_trees().map(BadSubtrees),
    drawn_case_count=30,
    has_effect=_has_bad_vertex_and_boundary,
    cpu_seconds=1,
)

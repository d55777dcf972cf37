"""Lemmas 2.9 to 2.12 and Proposition 2.13: the excess bounds every irregularity of a labelling."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from ampverify import strategies
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context
from ampverify.claims.tree_pairings.labelling_cases import AllLabellings, check_labellings
from ampverify.exact import Labelling
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult

_MAX_EDGES = 10  # 84,124 labellings; each further edge multiplies that by about 7


@recipe
class ExcessCase:
    """Labellings, and the constant that multiplies the excess in each bound."""

    labellings: AllLabellings | Labelling
    t3_constant: float = 2
    label_constant: float = 6
    root_constant: float = 2
    edge_constant: float = 6


def _sum_counts_above_two(counts: Iterable[int]) -> int:
    return sum([count for count in counts if count > 2])


def _find_violated_statement(case: ExcessCase, tree: Labelling) -> str | None:
    excess, label_counts = tree.excess, Counter(tree.labels[1:])
    root_label_count = label_counts.pop(tree.labels[0], 0)
    edge_counts = Counter(tree.pairs)
    if excess < 0:
        return "Lemma 2.9"
    # Each label but the root's has one T1 edge and one T2 edge, so the lemma is an equality.
    if tree.classify_edges().count(3) != case.t3_constant * excess:
        return "Lemma 2.10"
    if _sum_counts_above_two(label_counts.values()) > case.label_constant * excess:
        return "Lemma 2.11, on repeated labels,"
    if root_label_count > case.root_constant * excess:
        return "Lemma 2.11, on the root's label,"
    if _sum_counts_above_two(edge_counts.values()) > case.edge_constant * excess:
        return "Lemma 2.12"
    if excess == 0 and len(set(zip(tree.pairs, tree.depths[1:], strict=True))) > len(edge_counts):
        return "Proposition 2.13"
    return None


def check_case(case: ExcessCase, context: Context) -> CheckResult:
    return check_labellings(case.labellings, partial(_find_violated_statement, case))


def _has_positive_excess(case: ExcessCase, context: Context) -> bool:
    return isinstance(case.labellings, AllLabellings) or case.labellings.excess > 0


_NINE_EDGES = AllLabellings(9)  # an odd number, since a triple edge attains the bounds

CLAIM = Claim(
    id="excess-bounds",
    paper=TREE_PAIRINGS,
    source="Lemmas 2.9-2.12, Proposition 2.13",
    statement="With each edge at least twice, the excess is at least 0 and bounds the T3 edges, "
    "the repeated labels and the repeated edges; at 0 there are no bad pairs.",
    formulas=[
        r"\Delta = \frac{|E|}{2} - |V| + 1 \ge 0",
        r"|T_3| = 2\Delta, \quad \sum_{N_i \ge 3} N_i \le 6\Delta, \quad M_r \le 2\Delta, "
        r"\quad \sum_{b_{ij} > 2} b_{ij} \le 6\Delta",
    ],
    case_type=ExcessCase,
    check=check_case,
    explicit_examples=lambda _: [
        ExcessCase(AllLabellings(edges)) for edges in range(_MAX_EDGES, 1, -1)
    ],
    controls={
        "1.99 for 2 in Lemma 2.10": ExcessCase(_NINE_EDGES, t3_constant=1.99),
        "5.99 for 6 in Lemma 2.11": ExcessCase(_NINE_EDGES, label_constant=5.99),
        "5.99 for 6 in Lemma 2.12": ExcessCase(_NINE_EDGES, edge_constant=5.99),
        "single edges allowed": ExcessCase(AllLabellings(4, single_edges=True)),
    },
    cases=strategies.labelled_trees().map(ExcessCase),
    drawn_case_count=40,
    has_effect=_has_positive_excess,
    cpu_seconds=2,
)

"""Lemma E.5: c(red) + c(blue) <= edges/2 - cycles + 2 c(G), for glued alternating cycles."""

import math
from collections.abc import Iterator

import numpy as np

from ampverify import strategies
from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.errors import InputError
from ampverify.kernels.gluing_enumeration import count_gluing_components
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.tensors import Gluing

ROW_COUNT, COLUMN_COUNT = 2, 3  # unequal, so that the two colours cannot be confused


def _enumerate_cycle_lengths(edges: int, max_length: int) -> Iterator[tuple[int, ...]]:
    if not edges:
        yield ()
    for first in range(2, min(edges, max_length) + 1, 2):
        yield from (
            (first, *remainder) for remainder in _enumerate_cycle_lengths(edges - first, first)
        )


@recipe
class AllGluings:
    """Every gluing with this many edges. The lemma needs `even` degrees."""

    edges: int
    even: bool = True

    def count_gluings(self) -> list[int]:
        """[cases, connected, with equality, violations, largest excess over the bound]."""
        if self.edges not in range(2, 17 if self.even else 13, 2):
            raise InputError(f"edges={self.edges!r} must be even, from 2 to 16 (12 if odd degrees)")
        shapes = list(_enumerate_cycle_lengths(self.edges, self.edges))
        successors = np.tile(np.arange(1, self.edges + 1), (len(shapes), 1))
        for row, lengths in zip(successors, shapes, strict=True):
            row[np.cumsum(lengths) - 1] -= lengths
        return count_gluing_components(
            successors, np.array([len(shape) for shape in shapes]), self.even
        ).tolist()


def check_case(case: AllGluings | Gluing, context: Context) -> CheckResult:
    """The bound holds and is reached; a single gluing's contraction also equals (E.134)."""
    if isinstance(case, AllGluings):
        cases, _, equal, violations, excess = case.count_gluings()
        summary = f"{violations:,} violations, {equal:,} equalities in {cases:,} gluings"
        return make_exact_result(
            excess == 0, f"{summary} of {case.edges} edges", excess, ruled_out="any violation"
        )
    red, blue, edge_term = (
        case.count_components([0]),
        case.count_components([1]),
        case.edge_count // 2 - len(case.cycles),
    )
    excess = red + blue - edge_term - 2 * case.count_components()
    value, formula = (
        case.contract(ROW_COUNT * COLUMN_COUNT),
        float(COLUMN_COUNT) ** (red - edge_term) * ROW_COUNT**blue,
    )
    summary = f"excess {excess} over the bound; contraction {value:.6g}, (E.134) {formula:.6g}"
    return make_exact_result(
        excess <= 0 and math.isclose(value, formula, rel_tol=1e-9),
        summary,
        excess,
        ruled_out="any violation",
    )


def has_effect(case: AllGluings | Gluing, context: Context) -> bool:
    """A gluing has several vertices; with one, the bound holds whatever the edges are."""
    return isinstance(case, AllGluings) or len(case.visit_counts) > 1


CLAIM = Claim(
    id="lemma-e5",
    source="Lemma E.5, (E.134)",
    statement="Alternating cycles glued with even degrees have c(red) + c(blue) <= edges/2 - "
    "cycles + 2 c(G), with equality reached, and their tensors contract to (E.134).",
    formulas=(
        r"c(G_{\mathrm{red}}) + c(G_{\mathrm{blue}}) \le \frac{|E|}{2} - m + 2\,c(G)",
        r"\mathrm{val} = N^{c(G_{\mathrm{red}}) - |E|/2 + m} M^{c(G_{\mathrm{blue}})}",
    ),
    case_type=AllGluings | Gluing,
    check=check_case,
    explicit_examples=lambda profile: [
        AllGluings(edges) for edges in range(profile.max_gluing_edges, 0, -2)
    ],
    controls={
        "odd degrees allowed": AllGluings(6, even=False),
        "a square with odd degrees, 1 over the bound": Gluing(((0, 1, 2, 3),)),
    },
    cases=strategies.gluings(),
    drawn_case_count=60,
    has_effect=has_effect,
)

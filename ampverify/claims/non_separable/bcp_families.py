"""Definition 2.3: the paper's tensor families keep every admissible pattern O(n)."""

import numpy as np
from hypothesis import strategies as st

from ampverify import functions as fn
from ampverify import strategies
from ampverify import tensors as t
from ampverify.claims.claim import Claim, Context, Profile, make_exact_result
from ampverify.claims.non_separable.admissible_patterns import AdmissiblePatterns, check_enumeration
from ampverify.claims.non_separable.network_cases import select_deterministic_class
from ampverify.claims.non_separable.tensor_sets import EXAMPLE_1_1, TensorSet, check_means
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult

REPRESENTATION_SIZE = 35  # 5 x 7, so that a transposed matrix would be noticed
TOLERANCE = 1e-9  # rounding error of the polynomial
DEEP_LEGS = 10  # about 15 times as many patterns as at the default


@recipe
class Representation:
    """The tensor of order 4 that should give a map's cubic term, as in (2.9)."""

    tensor: t.Tensor
    map: fn.Map


BcpFamilyCase = AdmissiblePatterns | TensorSet | Representation


def check_case(case: BcpFamilyCase, context: Context) -> CheckResult:
    if isinstance(case, AdmissiblePatterns):
        return check_enumeration(case)
    if isinstance(case, TensorSet):
        return check_means(case.tensors, case.legs)
    x = context.stream.create_generator().standard_normal(REPRESENTATION_SIZE)
    error = float(np.abs(case.tensor.apply([x] * 3) - case.map(x)).max())
    return make_exact_result(
        error < TOLERANCE,
        f"the tensor's polynomial is off by {error:.1e}",
        error,
        ruled_out=f"an error above {TOLERANCE:g}",
        scope={"n": REPRESENTATION_SIZE},
    )


def _build_case_strategy(function_class: strategies.FunctionClass) -> st.SearchStrategy[TensorSet]:
    tensors = strategies.members(function_class).filter(lambda member: member.order > 1)
    return st.builds(TensorSet, st.tuples(tensors, strategies.vectors(function_class)))


_CUBE, _BAND, _HAAR = fn.Polynomial((0, 0, 0, 1)), t.Banded((0.8, 0.6)), t.Rotated((1.0, 0.7))
_SETS: tuple[tuple[t.Member, ...], ...] = (
    (t.OfOrder(t.Alternating(), 4), t.GaussianVector()),
    (t.OfOrder(t.Diagonal(t.PeriodicVector((1.0, -0.5))), 3), t.PeriodicVector()),
    (t.OfOrder(t.Overlap((0, 0, 1)), 3), t.PeriodicVector((1.5, -1.0))),
    (t.OfOrder(t.Transformed(_BAND), 3), t.PeriodicVector()),
    (t.OfOrder(t.Transformed(_HAAR), 3), t.OfOrder(t.Transformed(_HAAR), 1)),
    (t.Matrix(t.Rotated()), t.PeriodicVector()),  # Example 1.1 with a Haar matrix in its place
    (t.OfOrder(t.Alternating(), 4), t.LowRank(0.5)),  # Corollary E.7: Haar singular vectors
)
_REPRESENTATIONS = (
    Representation(t.Diagonal(), fn.Separable(_CUBE)),
    Representation(t.Transformed(_BAND), fn.Anisotropic(_BAND, _CUBE, _BAND)),
    Representation(t.Transformed(_HAAR), fn.Anisotropic(_HAAR, _CUBE, _HAAR)),
    Representation(t.Alternating(), fn.Spectral(_CUBE)),
)


def _list_explicit_examples(profile: Profile) -> list[BcpFamilyCase]:
    deep_sets = _SETS if profile.name == "deep" else ()
    return [
        AdmissiblePatterns((1, 2, 3)),
        AdmissiblePatterns((4, 2, 2)),
        *(TensorSet(tensors) for tensors in _SETS),
        *(TensorSet(tensors, DEEP_LEGS) for tensors in deep_sets),
        *_REPRESENTATIONS,
    ]


CLAIM = Claim(
    id="bcp-families",
    source="Definitions 2.3, C.2; Example 2.5; Lemmas E.1, E.4, E.6; Corollary E.7; "
    "Propositions 2.14a, 2.17a",
    statement="For diagonal, bounded-overlap, transformed and alternating tensors, every "
    "admissible pattern is O(n), and the tensors reproduce their polynomials.",
    formulas=(
        r"\left| \sum_{i_1, \ldots, i_\ell} \prod_{a=1}^{m} T_a[i_{\pi(a, 1)}, \ldots,"
        r" i_{\pi(a, k_a)}] \right| \le C n",
        r"p(z) = T[z, \ldots, z, \cdot]",
    ),
    case_type=BcpFamilyCase,
    check=check_case,
    explicit_examples=_list_explicit_examples,
    controls={
        "Example 1.1's matrix with the all-ones vector": EXAMPLE_1_1,
        "the all-ones matrix over sqrt(n)": TensorSet((t.Matrix(t.Flat()),)),
        "the identity times n^(1/16)": TensorSet((t.Scaled(t.IDENTITY, power=1 / 16),)),
        "no index six times": AdmissiblePatterns((1, 2, 3), max_repeats=4),
        "a polynomial 0.01% too large": Representation(
            t.Diagonal(), fn.Separable(fn.Polynomial((0, 0, 0, 1.0001)))
        ),
    },
    cases=select_deterministic_class(_build_case_strategy),
    cpu_seconds=4,
)

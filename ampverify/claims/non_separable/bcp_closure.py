"""Lemmas A.1 to A.3 and Corollary A.4: what may be added to a BCP set."""

from typing import Any

from ampverify import strategies
from ampverify import tensors as t
from ampverify.bcp import Composition
from ampverify.claims.claim import Claim, Context, combine_results
from ampverify.claims.non_separable.network_cases import select_deterministic_class
from ampverify.claims.non_separable.tensor_sets import (
    EXAMPLE_1_1,
    TensorSet,
    check_means,
    check_variances,
)
from ampverify.stats.results import CheckResult

# With these limits on a drawn tensor, a case takes a few seconds at most.
_MAX_FACTOR_COUNT, _LEGS_PER_GAUSSIAN = 2, 3
_NORM_SIZE, _ROUNDING_ERROR = 36, 1e-9


def check_case(case: TensorSet, context: Context) -> CheckResult:
    """The set is BCP, and keeps means and variances O(n) with the identity and a Gaussian vector.

    The two added tensors multiply the number of patterns, so theirs have fewer indices.
    """
    extended_set = tuple(dict.fromkeys((*case.tensors, t.IDENTITY, t.GaussianVector())))
    means = check_means(case.tensors, case.legs)
    extended_means = check_means(extended_set, case.legs - 2)
    variances = check_variances(extended_set, case.legs // 2)
    return combine_results([extended_means, means, variances], scope=means.scope)


def _list_factors(tensor: Any) -> list[t.Member]:
    """Return the tensors that are contracted to give `tensor`."""
    match tensor:
        case t.Contracted(first, second):
            return [*_list_factors(first), *_list_factors(second)]
        case t.Scaled(inner) | t.Transposed(inner):
            return _list_factors(inner)
    return [tensor]


def _is_affordable(tensor: t.Member) -> bool:
    """Bound the size of a pattern, and its number k of Gaussian vectors for (k - 1)!! pairings."""
    factors = _list_factors(tensor)
    gaussian_count = sum(isinstance(factor, t.GaussianVector) for factor in factors)
    return len(factors) <= _MAX_FACTOR_COUNT and gaussian_count * _LEGS_PER_GAUSSIAN <= tensor.order


def has_effect(case: TensorSet, context: Context) -> bool:
    """A rule of Lemma A.1 made one of the tensors, and it is not 0."""
    return any(
        isinstance(tensor, t.Scaled | t.Transposed | t.Contracted)
        and Composition((tensor,) * 2, (tuple(range(tensor.order)),) * 2).mean(_NORM_SIZE)
        > _ROUNDING_ERROR
        for tensor in case.tensors
    )


_OVERLAP, _ALTERNATING = t.OfOrder(t.Overlap((0, 1, 2)), 3), t.OfOrder(t.Alternating(), 4)
_SETS = (
    (t.Contracted(_OVERLAP, t.Transposed(_OVERLAP, (1, 2, 0)), 2),),
    (t.Scaled(t.Transposed(_OVERLAP, (1, 0, 2)), -2.0), t.PeriodicVector()),
    (t.Contracted(_ALTERNATING, t.GaussianVector(1)),),
    (t.Transposed(t.Matrix(t.Rotated()), (1, 0)), t.PeriodicVector()),
)
_TENSORS = select_deterministic_class(strategies.bcp_sets).map(lambda tensors: tensors[0])

CLAIM = Claim(
    id="bcp-closure",
    source="Lemmas A.1-A.3, Corollary A.4",
    statement="BCP survives bounded scaling, transposition, contraction, the identity and Gaussian "
    "vectors; over the last, a pattern's mean and variance are O(n).",
    formulas=(
        r"\mathcal{T} \text{ is BCP} \Rightarrow \mathcal{T} \cup \{a T, T^\top, T_1 \cdot T_2,"
        r" \mathrm{Id}\} \text{ is BCP}",
        r"|\mathbb{E}\,\mathrm{val}(\xi)| \le C n, \quad \mathrm{Var}\,\mathrm{val}(\xi) \le C n",
    ),
    case_type=TensorSet,
    check=check_case,
    explicit_examples=lambda _: list(map(TensorSet, _SETS)),
    controls={
        "Example 1.1's matrix with the all-ones vector": EXAMPLE_1_1,
        "scaling by n^(1/16)": TensorSet((t.Scaled(t.IDENTITY, power=1 / 16),)),
    },
    cases=_TENSORS.filter(_is_affordable).map(lambda tensor: TensorSet((tensor,))),
    has_effect=has_effect,
    cpu_seconds=6,
)

"""Theorem 2.6: polynomial AMP with BCP tensors has the Gaussian state evolution."""

from functools import partial

from ampverify import strategies
from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable import extrapolation, universality
from ampverify.claims.non_separable.universality import AlignedMap, SymmetricAmpCase
from ampverify.functions import Mixed, Polynomial, TensorPolynomial, Term
from ampverify.tensors import (
    Alternating,
    Banded,
    Diagonal,
    GaussianVector,
    Overlap,
    PeriodicVector,
    Rotated,
    Tensor,
    Transformed,
)

STEPS = 2  # the degree multiplies at each step, and with it the weight of the tails


def _build_polynomial_with_memory(
    tensor: Tensor, degree: int = 2, weight: float = 0.15
) -> TensorPolynomial:
    """A linear term, a term of the given degree, and another that looks one step back."""
    newest = (0,) * degree
    terms = (
        Term(tensor, (0,), 0.8),
        Term(tensor, newest, -weight),
        Term(tensor, (1, *newest[1:]), weight),
    )
    return TensorPolynomial(terms)


CLASSES = [
    (_build_polynomial_with_memory(Diagonal()), PeriodicVector()),
    (_build_polynomial_with_memory(Overlap((0, 0, 1))), PeriodicVector((1.0, -0.5))),
    (_build_polynomial_with_memory(Transformed(Banded((0.8, 0.6)))), PeriodicVector()),
    (_build_polynomial_with_memory(Transformed(Rotated((1.0, 0.7)))), GaussianVector()),
    (_build_polynomial_with_memory(Alternating(), degree=3, weight=0.1), GaussianVector()),
]

# The laws of each class's explicit examples.
_LAWS = (("laplace",), ("uniform",), ("sparse",), ("rademacher",), ("skewed",))
# O p(z + 1) for p(x) = 0.6 x + 0.1 x^2. Its tensors and the all-ones vector violate BCP.
NON_UNIVERSAL_FUNCTION = Mixed(AlignedMap(Polynomial((0.0, 0.6, 0.1))))


def has_effect(case: SymmetricAmpCase, context: Context) -> bool:
    """Return whether the polynomial is not linear, and its Onsager term is not zero."""
    function = case.function
    is_linear = isinstance(function, TensorPolynomial) and all(
        len(term.lags) == 1 for term in function.terms
    )
    return not is_linear and universality.has_effect(case, context)


CLAIM = Claim(
    id="polynomial-universality",
    source="Theorem 2.6",
    statement="With polynomials given by BCP tensors, test functions of the AMP iterates reach "
    "state evolution under every Wigner law.",
    formulas=universality.FORMULAS,
    case_type=SymmetricAmpCase,
    check=extrapolation.check_limit,
    explicit_examples=partial(universality.list_explicit_examples, CLASSES, _LAWS, STEPS),
    controls={
        "Onsager term times 0.95": universality.build_control(*CLASSES[0], STEPS, onsager=0.95),
        "Example 1.1 with a polynomial": universality.build_control(
            NON_UNIVERSAL_FUNCTION, PeriodicVector(), STEPS
        ),
    },
    cases=universality.build_case_strategy(strategies.tensor_polynomials, STEPS),
    drawn_case_count=30,
    has_effect=has_effect,
    cpu_seconds=28,
)

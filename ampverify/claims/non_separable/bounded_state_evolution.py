"""Lemma B.1: with polynomials given by BCP tensors, state evolution is bounded in n."""

from dataclasses import replace
from functools import partial

import numpy as np

from ampverify import strategies
from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable import polynomial_universality, universality
from ampverify.claims.non_separable.extrapolation import redraw_gaussian_vectors
from ampverify.claims.non_separable.polynomial_universality import CLASSES, STEPS
from ampverify.claims.non_separable.scaling import check_exponents
from ampverify.claims.non_separable.universality import SymmetricAmpCase
from ampverify.ensembles import Wigner
from ampverify.functions import Function, TensorPolynomial, Term
from ampverify.functions.maps import Generators
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
from ampverify.tensors import PeriodicVector, Transformed
from ampverify.tensors.transforms import Flat

SIZES, PATH_COUNT = (64, 576), 8
_BANDS = [
    Band(f"exponent of {quantity}", 0.08, 0.2, upper_only=True)
    for quantity in ("the norm of Sigma", "the last variance", "the largest Onsager coefficient")
]

# State evolution does not depend on the ensemble, so every case names the same one.
GOE = Wigner("gaussian")
EXPLICIT_EXAMPLES = [SymmetricAmpCase(*pair, GOE, STEPS) for pair in CLASSES]
CASES = universality.build_case_strategy(strategies.tensor_polynomials, STEPS, GOE)


@recipe
class GrowingFunction(Function):
    """n^`exponent` times `function`."""

    function: Function
    exponent: float

    @property
    def batched(self) -> bool:
        return self.function.batched

    def __call__(self, history: np.ndarray) -> np.ndarray:
        return history.shape[-1] ** self.exponent * self.function(history)

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        return history.shape[-1] ** self.exponent * self.function.divergence(history, rng)


def _sample_norms(
    case: SymmetricAmpCase, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    case, rows = redraw_gaussian_vectors(case, rng), []
    for n in SIZES:
        evolution = case.compute_evolution(n, PATH_COUNT, rng)
        sigma = evolution.covariance
        rows.append([np.linalg.norm(sigma, 2), sigma[-1, -1], np.abs(evolution.onsager).max()])
    return np.array(rows), np.empty(0)


def check_case(case: SymmetricAmpCase, context: Context) -> CheckResult:
    sample = partial(_sample_norms, case)
    return check_exponents(sample, SIZES, _BANDS, context, "norm of Sigma", case.steps)


_FLAT_FUNCTION = TensorPolynomial((Term(Transformed(Flat())),))

CLAIM = Claim(
    id="bounded-state-evolution",
    source="Lemma B.1",
    statement="With polynomials given by BCP tensors, the covariances and Onsager coefficients of "
    "state evolution do not grow with n.",
    formulas=(r"\|\Sigma_t\|_{\mathrm{op}} < C, \quad |b_{ts}| < C",),
    case_type=SymmetricAmpCase,
    check=check_case,
    explicit_examples=lambda _: EXPLICIT_EXAMPLES,
    controls={
        "tensors times n^0.06": replace(
            EXPLICIT_EXAMPLES[0], function=GrowingFunction(CLASSES[0][0], 0.06)
        ),
        "the all-ones matrix": SymmetricAmpCase(_FLAT_FUNCTION, PeriodicVector(), GOE, STEPS),
    },
    cases=CASES,
    has_effect=polynomial_universality.has_effect,
    cpu_seconds=2,
)

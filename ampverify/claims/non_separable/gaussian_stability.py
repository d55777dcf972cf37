"""Lemma B.2: polynomials given by BCP tensors meet Assumption 4.1."""

import math
from functools import partial

import numpy as np

from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable import polynomial_universality
from ampverify.claims.non_separable.bounded_state_evolution import (
    CASES,
    EXPLICIT_EXAMPLES,
    GOE,
    SIZES,
)
from ampverify.claims.non_separable.extrapolation import redraw_gaussian_vectors
from ampverify.claims.non_separable.iterate_errors import compute_stability_errors
from ampverify.claims.non_separable.polynomial_universality import STEPS
from ampverify.claims.non_separable.scaling import check_exponents
from ampverify.claims.non_separable.universality import SymmetricAmpCase
from ampverify.functions import TensorPolynomial, Term
from ampverify.functions.batching import evaluate_batch
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
from ampverify.tensors import Diagonal, PeriodicVector, Vector
from ampverify.tensors.vectors import as_vector

PATH_COUNT = 8
# Errors that do not vanish have the exponent 1/2.
_BANDS = [
    Band(f"exponent of sqrt(n) times the error {equation}", 0.06, 0.2, upper_only=True)
    for equation in ("(4.4)", "(4.5)")
]


@recipe
class LocalisedVector(Vector):
    """A vector of norm sqrt(n) that is constant on its first n^`exponent` coordinates."""

    exponent: float

    def build(self, n: int, draw: int = 0) -> np.ndarray:
        support_size = round(n**self.exponent)
        return np.where(np.arange(n) < support_size, math.sqrt(n / support_size), 0.0)


def _perturb_paths(paths: np.ndarray) -> np.ndarray:
    """Add an E of norm at most 1 a row, which scales the row and enlarges its largest entry."""
    magnitudes = np.abs(paths)
    peaks = np.where(magnitudes == magnitudes.max(axis=-1, keepdims=True), np.sign(paths), 0)
    return paths + (peaks + paths / np.linalg.norm(paths, axis=-1, keepdims=True)) / 2


def _sample_errors(
    case: SymmetricAmpCase, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    case, rows = redraw_gaussian_vectors(case, rng), []
    for n in SIZES:
        evolution = case.compute_evolution(n, PATH_COUNT, rng)
        normals = rng.standard_normal((PATH_COUNT, case.steps + 1, n))
        z = _perturb_paths(np.linalg.cholesky(evolution.covariance) @ normals)
        u = np.empty_like(z)
        u[:, 0] = as_vector(case.start, n, "start")
        for t in range(1, case.steps + 1):
            u[:, t] = evaluate_batch(case.function, z[:, :t])
        rows.append(compute_stability_errors(z, u, evolution))
    return np.array(rows), np.empty(0)


def check_case(case: SymmetricAmpCase, context: Context) -> CheckResult:
    sample = partial(_sample_errors, case)
    return check_exponents(sample, SIZES, _BANDS, context, "sqrt(n) times (4.4)", case.steps)


def _build_localised_case(exponent: float) -> SymmetricAmpCase:
    """Return a linear iteration whose state evolution is bounded, but does not concentrate."""
    function = TensorPolynomial((Term(Diagonal(LocalisedVector(exponent))),))
    return SymmetricAmpCase(function, PeriodicVector(), GOE, STEPS)


CLAIM = Claim(
    id="gaussian-stability",
    source="Lemma B.2, Assumption 4.1",
    statement="On Gaussian vectors with a perturbation of norm O(1), inner products of BCP "
    "polynomials are within O(n^-1/2) of their means.",
    formulas=(
        r"\frac{1}{n} \left| f_t(Z + E)^\top f_s(Z + E) - \mathbb{E} f_t(Z)^\top f_s(Z) \right| "
        r"\prec n^{-1/2}",
        r"\frac{1}{n} \left| (Z_t + E_t)^\top f_s(Z + E) - \mathbb{E} Z_t^\top f_s(Z) \right| "
        r"\prec n^{-1/2}",
    ),
    case_type=SymmetricAmpCase,
    check=check_case,
    explicit_examples=lambda _: EXPLICIT_EXAMPLES,
    controls={"weights on n^0.25 coordinates": _build_localised_case(0.25)},
    cases=CASES,
    has_effect=polynomial_universality.has_effect,
    cpu_seconds=4,
)

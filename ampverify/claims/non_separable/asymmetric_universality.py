"""Theorem 3.3 and Appendix F.2: both sides of asymmetric AMP reach state evolution."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.amp import StateEvolution, asymmetric_amp, asymmetric_state_evolution
from ampverify.amp.embedding import run_embedded_amp
from ampverify.claims.claim import Claim, Context, combine_results, make_exact_result
from ampverify.claims.non_separable import extrapolation, iterate_errors, universality
from ampverify.claims.non_separable.extrapolation import (
    TOLERANCE,
    ErrorSample,
    ScaledMatrix,
)
from ampverify.claims.non_separable.lipschitz_universality import CLASSES
from ampverify.claims.non_separable.polynomial_universality import CLASSES as POLYNOMIALS
from ampverify.claims.non_separable.universality import AlignedMap
from ampverify.ensembles import Rectangular
from ampverify.functions import Function, Mixed, Tanh
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.streams import GeneratorBatch
from ampverify.strategies.tensors import select_by_class
from ampverify.tensors import PeriodicVector, Vector
from ampverify.tensors.vectors import as_vector

EMBEDDING_SIZE = 36  # the embedding is an identity at every n, so a small one is enough
EMBEDDING_TOLERANCE = 1e-8  # relative rounding error

type Evolutions = tuple[StateEvolution, StateEvolution]  # of z and of y


@recipe
class AsymmetricAmpCase:
    """AMP (3.1) with f = `left` and g = `right`. Entries have variance `variance`/m.

    `onsager` scales the coefficients. A pass rules out a relative error of `tolerance`, which by
    default follows each statistic's noise.
    """

    left: Function
    right: Function
    start: Vector
    ensemble: Rectangular
    variance: float = 1.0
    onsager: float = 1.0
    steps: int = 2
    tolerance: float | None = None

    @property
    def law(self) -> Any:
        return self.ensemble.law

    def build_reference(self) -> AsymmetricAmpCase:
        ensemble = replace(self.ensemble, law="gaussian")
        return AsymmetricAmpCase(self.left, self.right, self.start, ensemble, steps=self.steps)

    def list_statistic_names(self) -> list[str]:
        return [
            *iterate_errors.list_statistic_names(self.steps, "z", "v"),
            *iterate_errors.list_statistic_names(self.steps, "y", "u"),
            iterate_errors.ONSAGER_STATISTIC,
        ]

    def build_arguments(self, n: int) -> tuple[np.ndarray, list[Function], list[Function]]:
        start = as_vector(self.start, n, "start")
        return start, [self.left] * self.steps, [self.right] * (self.steps - 1)

    def compute_evolution(self, n: int, paths: int, rng: np.random.Generator) -> Evolutions:
        m, arguments = round(self.ensemble.ratio * n), self.build_arguments(n)
        return asymmetric_state_evolution(m, *arguments, rng=rng, chains=1, paths=paths)

    def sample_errors(
        self, n: int, evolution: Evolutions, sign: int, rng: GeneratorBatch
    ) -> ErrorSample:
        matrix = ScaledMatrix(self.ensemble.draw(n, rng), sign * self.variance**0.5)
        omega, sigma = (side.covariance for side in evolution)
        b, a = (side.onsager for side in evolution)
        onsager = self.onsager * b, self.onsager * a
        forward, backward = asymmetric_amp(matrix, *self.build_arguments(n), onsager=onsager)
        u, z, v, y = forward.inputs, forward.outputs, backward.inputs, backward.outputs
        ratio = matrix.shape[-2] / n  # state evolution divides every inner product by m
        z_errors = iterate_errors.compute_cross_errors(z, v, omega, a)
        y_errors = iterate_errors.compute_cross_errors(y, u, sigma, ratio * b)
        errors = [
            iterate_errors.compute_test_function_errors(z, omega, z_errors, sigma.diagonal()),
            iterate_errors.compute_test_function_errors(
                y, sigma, y_errors, ratio * omega.diagonal()
            ),
            iterate_errors.compute_onsager_errors(y_errors, a, ratio * omega),
        ]
        return ErrorSample(np.column_stack(errors), [u, v])


def _compute_screening_evolution(case: AsymmetricAmpCase) -> Evolutions:
    n, paths = universality.SCREENING_SIZE, universality.SCREENING_PATH_COUNT
    return case.compute_evolution(n, paths, np.random.default_rng(0))


def _meets_hypotheses(case: AsymmetricAmpCase) -> bool:
    evolutions = _compute_screening_evolution(case)
    is_well_conditioned = all(map(universality.is_well_conditioned, evolutions))
    return is_well_conditioned and universality.is_measurable(case)


def _has_effect(case: AsymmetricAmpCase, context: Context) -> bool:
    return any(map(universality.has_onsager_term, _compute_screening_evolution(case)))


def _compute_embedding_error(case: AsymmetricAmpCase, rng: np.random.Generator) -> float:
    # A discrete law can land exactly on a kink, where rounding then picks the slope.
    matrix = replace(case.ensemble, law="uniform").draw(EMBEDDING_SIZE, rng).toarray()
    sides = zip(
        asymmetric_amp(matrix, *case.build_arguments(EMBEDDING_SIZE)),
        run_embedded_amp(matrix, *case.build_arguments(EMBEDDING_SIZE), rng),
        strict=True,
    )
    tables = (pair for a, b in sides for pair in zip(astuple(a), astuple(b), strict=True))
    return max(float(np.abs(a - b).max() / (1 + np.abs(a).max())) for a, b in tables)


def check_case(case: AsymmetricAmpCase, context: Context) -> CheckResult:
    error = _compute_embedding_error(case, context.stream.child("F.2").create_generator())
    embedding = make_exact_result(
        error < EMBEDDING_TOLERANCE,
        f"the symmetric embedding has a relative error of {error:.3g}",
        error,
        ruled_out=f"a relative error above {EMBEDDING_TOLERANCE:g}",
    )
    limit = extrapolation.check_limit(case, context)
    return combine_results([*limit.parts, embedding], scope=limit.scope, decay=limit.decay)


def _build_case_strategy(
    function_class: strategies.FunctionClass,
) -> st.SearchStrategy[AsymmetricAmpCase]:
    ensembles = st.builds(Rectangular, strategies.laws(gaussian=False), st.sampled_from([0.5, 1.5]))
    functions = strategies.lipschitz_functions
    return st.builds(
        AsymmetricAmpCase,
        functions("local"),
        functions(function_class),
        strategies.vectors(function_class),
        ensembles,
    )


_BASE_CASE = AsymmetricAmpCase(
    CLASSES[0][0], *CLASSES[2], Rectangular("rademacher"), tolerance=TOLERANCE
)
_ALIGNED_FUNCTION = Mixed(AlignedMap(Tanh()))

CLAIM = Claim(
    id="asymmetric-universality",
    source="Theorem 3.3, Appendix F.2",
    statement="Both sides of asymmetric AMP reach state evolution under every law, and the "
    "symmetric embedding gives the same iterates.",
    formulas=(
        r"z_t = W u_t - \sum_{s<t} b_{ts} v_s, \quad y_t = W^\top v_t - \sum_{s \le t} a_{ts} u_s",
        r"\phi(z_{1:T}) - \mathbb{E}\,\phi(Z_{1:T}) \to 0, \quad "
        r"\psi(y_{1:T}) - \mathbb{E}\,\psi(Y_{1:T}) \to 0",
    ),
    case_type=AsymmetricAmpCase,
    check=check_case,
    explicit_examples=lambda _: [
        _BASE_CASE,
        AsymmetricAmpCase(CLASSES[4][0], *CLASSES[6], Rectangular("skewed", 1.5)),
        AsymmetricAmpCase(CLASSES[0][0], *POLYNOMIALS[1], Rectangular("laplace", 1.0)),
    ],
    controls={
        "variance 1/n for 1/m": replace(_BASE_CASE, variance=_BASE_CASE.ensemble.ratio),
        "variance 1.05/m": replace(_BASE_CASE, variance=1.05),
        "Onsager terms times 0.9": replace(_BASE_CASE, onsager=0.9),
        "Example 1.1 as f": replace(_BASE_CASE, left=_ALIGNED_FUNCTION),
        "Example 1.1 as g": replace(_BASE_CASE, right=_ALIGNED_FUNCTION, start=PeriodicVector()),
    },
    cases=select_by_class(None, _build_case_strategy).filter(_meets_hypotheses),
    has_effect=_has_effect,
    cpu_seconds=11,
)

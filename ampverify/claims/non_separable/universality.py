"""The cases that the universality claims share: symmetric AMP against its state evolution."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.amp import Iterates, StateEvolution, symmetric_amp, symmetric_state_evolution
from ampverify.claims.claim import Context, Profile
from ampverify.claims.non_separable import extrapolation, iterate_errors
from ampverify.claims.non_separable.extrapolation import (
    TOLERANCE,
    ErrorSample,
    LimitCase,
    ScaledMatrix,
)
from ampverify.ensembles import Wigner
from ampverify.functions import Function, Mixed, Scalar, Separable
from ampverify.functions.history import Estimated
from ampverify.functions.maps import FusedDivergenceMap, Generators
from ampverify.specs import contains_recipe, recipe
from ampverify.stats.streams import GeneratorBatch
from ampverify.strategies.tensors import select_by_class
from ampverify.tensors import GaussianVector, Vector
from ampverify.tensors.transforms import reflect
from ampverify.tensors.vectors import as_vector

SCREENING_SIZE, SCREENING_PATH_COUNT = 144, 16  # for testing a drawn case's hypotheses
# The theorems assume that Sigma is bounded above and below. These are the bounds at finite n.
MIN_EIGENVALUE, MAX_EIGENVALUE = 0.01, 30
MIN_ONSAGER_COEFFICIENT = 0.1  # a case with only smaller coefficients counts as trivial
# Above this, a few coordinates carry an input, and n = 576 is far from the limit. Z^2 has 11.7.
MAX_INPUT_KURTOSIS = 15
MAX_TOLERANCE = 0.3  # a pass that rules out less says little, so such a case is not drawn

FORMULAS = (
    r"z_t = W u_t - \sum_{s<t} b_{ts} u_s, \quad u_{t+1} = f_t(z_1, \ldots, z_t)",
    r"\phi(z_{1:T}) - \mathbb{E}\,\phi(Z_{1:T}) \to 0, \quad "
    r"\phi = \frac{1}{n} \phi_1^\top \phi_2",
)


@recipe
class SymmetricAmpCase:
    """AMP (2.1) with the same function at each of `steps` steps.

    `onsager` scales expected coefficients, and `offset` is added to the others. A pass rules out
    a relative error of `tolerance`, which by default follows each statistic's noise.
    """

    function: Function
    start: Vector
    ensemble: Wigner
    steps: int
    onsager: float = 1.0
    coefficients: Literal["expected", "sample", "probed"] = "expected"
    offset: float = 0.0
    tolerance: float | None = None

    @property
    def law(self) -> Any:
        return self.ensemble.law

    def build_reference(self) -> SymmetricAmpCase:
        return SymmetricAmpCase(self.function, self.start, Wigner("gaussian"), self.steps)

    def list_statistic_names(self) -> list[str]:
        names = iterate_errors.list_statistic_names(self.steps + 1)
        return [*names, iterate_errors.ONSAGER_STATISTIC]

    def compute_evolution(self, n: int, paths: int, rng: np.random.Generator) -> StateEvolution:
        """Return the exact state evolution if quadrature applies, and otherwise sample one."""
        is_separable = isinstance(self.function, Mixed) and isinstance(self.function.map, Separable)
        if (
            is_separable
            and not contains_recipe(self, GaussianVector)
            and (exact := _compute_exact_evolution(self.function, self.start, self.steps, n))
        ):
            return exact
        start, functions = as_vector(self.start, n, "start"), [self.function] * self.steps
        return symmetric_state_evolution(start, functions, rng=rng, chains=1, paths=paths)

    def run_batch(self, matrix: Any, evolution: StateEvolution, rng: GeneratorBatch) -> Iterates:
        if self.coefficients == "expected":
            function, onsager = self.function, self.onsager * evolution.onsager
        else:
            function = Estimated(self.function, self.coefficients == "probed", self.offset)
            onsager = None
        return symmetric_amp(matrix, self.start, [function] * self.steps, onsager=onsager, rng=rng)

    def sample_errors(
        self, n: int, evolution: StateEvolution, sign: int, rng: GeneratorBatch
    ) -> ErrorSample:
        run = self.run_batch(ScaledMatrix(self.ensemble.draw(n, rng), sign), evolution, rng)
        sigma, b = evolution.covariance, evolution.onsager
        cross_errors = iterate_errors.compute_cross_errors(run.outputs, run.inputs, sigma, b)
        errors = [
            iterate_errors.compute_test_function_errors(
                run.outputs, sigma, cross_errors, sigma.diagonal()
            ),
            iterate_errors.compute_onsager_errors(cross_errors, b, sigma),
        ]
        return ErrorSample(np.column_stack(errors), [run.inputs])


@lru_cache(maxsize=64)
def _compute_exact_evolution(
    function: Function, start: Vector, steps: int, n: int
) -> StateEvolution | None:
    evolution = symmetric_state_evolution(start.build(n), [function] * steps, chains=1, paths=1)
    return None if evolution.covariance_error.any() else evolution


@recipe
class AlignedMap(FusedDivergenceMap):
    """O g(x + 1) of Example 1.1, where O is orthogonal, with a constant first row and column."""

    scalar: Scalar

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return reflect(self.scalar.evaluate(x + 1).T).T

    def value_and_divergence(self, x: np.ndarray, rng: Generators) -> tuple[np.ndarray, Any]:
        n = x.shape[-1]
        value, derivative = self.scalar.evaluate_with_derivative(x + 1)
        diagonal = np.full(n, 1 - 1 / (n - n**0.5))
        diagonal[0] = n**-0.5
        return reflect(value.T).T, derivative @ diagonal


def is_well_conditioned(evolution: StateEvolution) -> bool:
    """Return whether the eigenvalues of Sigma stay away from 0 and from infinity."""
    values = np.linalg.eigvalsh(evolution.covariance)
    return bool(values[0] > MIN_EIGENVALUE and values[-1] < MAX_EIGENVALUE)


def is_measurable(case: LimitCase) -> bool:
    """Return whether the tails and the noise are small enough for the sizes in use."""
    return bool(
        extrapolation.run_pilot(case.build_reference()).input_kurtosis < MAX_INPUT_KURTOSIS
        and extrapolation.compute_tolerances(case).max() <= MAX_TOLERANCE
    )


@lru_cache(maxsize=256)
def compute_screening_evolution(case: SymmetricAmpCase) -> StateEvolution:
    return case.compute_evolution(SCREENING_SIZE, SCREENING_PATH_COUNT, np.random.default_rng(0))


def has_onsager_term(evolution: StateEvolution) -> bool:
    return bool(np.abs(evolution.onsager).max() > MIN_ONSAGER_COEFFICIENT)


def has_effect(case: SymmetricAmpCase, context: Context) -> bool:
    return has_onsager_term(compute_screening_evolution(case))


def build_case_strategy(
    functions: Callable[[strategies.FunctionClass], st.SearchStrategy[Function]],
    steps: int,
    ensemble: Wigner | None = None,
) -> st.SearchStrategy[SymmetricAmpCase]:
    """Return measurable cases that meet the hypotheses, with a drawn ensemble by default."""
    ensembles = strategies.wigners(gaussian=False) if ensemble is None else st.just(ensemble)

    def build_for_class(
        function_class: strategies.FunctionClass,
    ) -> st.SearchStrategy[SymmetricAmpCase]:
        return st.builds(
            SymmetricAmpCase,
            functions(function_class),
            strategies.vectors(function_class),
            ensembles,
            st.just(steps),
        )

    return select_by_class(None, build_for_class).filter(
        lambda case: is_well_conditioned(compute_screening_evolution(case)) and is_measurable(case)
    )


def list_explicit_examples(
    classes: Sequence[tuple[Function, Vector]],
    laws: Sequence[Sequence[str]],
    steps: int,
    profile: Profile,
) -> list[SymmetricAmpCase]:
    """Return each of `classes` under each law in its entry of `laws`."""
    tolerance = extrapolation.get_example_tolerance(profile)
    return [
        SymmetricAmpCase(function, start, Wigner(law), steps, tolerance=tolerance)
        for (function, start), class_laws in zip(classes, laws, strict=True)
        for law in class_laws
    ]


def build_control(
    function: Function, start: Vector, steps: int, law: str = "rademacher", **faults: Any
) -> SymmetricAmpCase:
    """Return a case with the tolerance of the quick profile's explicit examples."""
    return SymmetricAmpCase(function, start, Wigner(law), steps, tolerance=TOLERANCE, **faults)

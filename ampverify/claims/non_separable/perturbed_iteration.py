"""Corollary C.7: Gaussian noise in each input removes the hypothesis that Sigma is invertible."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import Claim, Context, combine_results
from ampverify.claims.non_separable import extrapolation, universality
from ampverify.claims.non_separable.polynomial_universality import CLASSES, NON_UNIVERSAL_FUNCTION
from ampverify.claims.non_separable.universality import SymmetricAmpCase
from ampverify.ensembles import Wigner
from ampverify.functions import Function
from ampverify.functions.maps import Generators
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.tensors import select_by_class
from ampverify.tensors import GaussianVector, PeriodicVector, Vector
from ampverify.tensors.vectors import as_vector

STEPS = 2
_FIRST_NOISE_LABEL = 10  # above the labels of drawn starts and side information
_MIN_EIGENVALUE_RATIO = 0.5  # of delta^2, the bound that the proof gives for the first step
_MAX_SINGULAR_EIGENVALUE = 1e-9  # rounding error
_ZERO = PeriodicVector((0.0,))


@recipe
class FirstIterate(Function):
    """`function` of z_1 alone. All later inputs are then equal, so Sigma is singular."""

    function: Function

    @property
    def batched(self) -> bool:
        return self.function.batched

    def __call__(self, history: np.ndarray) -> np.ndarray:
        return self.function(history[..., :1, :])

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        traces = np.zeros(history.shape[:-1])
        traces[..., :1] = self.function.divergence(history[..., :1, :], rng)
        return traces


@recipe
class PerturbedFunction(Function):
    """f_t + delta xi_(t+1) of (C.49), where `noises` holds xi_2, xi_3, ..."""

    function: Function
    delta: float
    noises: tuple[Vector, ...]

    @property
    def batched(self) -> bool:
        return self.function.batched

    def __call__(self, history: np.ndarray) -> np.ndarray:
        t, n = history.shape[-2:]
        return self.function(history) + self.delta * as_vector(self.noises[t - 1], n, "noises")

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        return self.function.divergence(history, rng)


@recipe
class PerturbedVector(Vector):
    """u_1 + delta xi_1 of (C.50)."""

    vector: Vector
    delta: float
    noise: Vector

    def build(self, n: int, draw: int = 0) -> np.ndarray:
        return self.vector.build(n, draw) + self.delta * self.noise.build(n, draw)


@recipe
class PerturbedAmpCase:
    """`iteration` with noise of size `delta`, which is new at each step if `independent`."""

    iteration: SymmetricAmpCase
    delta: float = 0.5
    independent: bool = True

    def build_perturbed_iteration(self) -> SymmetricAmpCase:
        iteration = self.iteration
        labels = [t if self.independent else 0 for t in range(iteration.steps + 1)]
        first, *later = (GaussianVector(_FIRST_NOISE_LABEL + label) for label in labels)
        return replace(
            iteration,
            function=PerturbedFunction(iteration.function, self.delta, tuple(later)),
            start=PerturbedVector(iteration.start, self.delta, first),
        )


def _compute_least_eigenvalue(iteration: SymmetricAmpCase) -> float:
    covariance = universality.compute_screening_evolution(iteration).covariance
    return float(np.linalg.eigvalsh(covariance)[0])


def _check_least_eigenvalue(case: PerturbedAmpCase) -> CheckResult:
    """Sigma is a Gram matrix that includes the noise, so the bound holds for any sampled paths."""
    eigenvalue = _compute_least_eigenvalue(case.build_perturbed_iteration())
    bound = max(_MIN_EIGENVALUE_RATIO * case.delta**2, _MAX_SINGULAR_EIGENVALUE)
    return CheckResult(
        "least eigenvalue",
        "pass" if eigenvalue > bound else "fail",
        f"the least eigenvalue of Sigma is {eigenvalue:.3g}, against delta^2/2 = {bound:.3g}",
        eigenvalue,
        detectable=bound,
        method="sampled",
        ruled_out="a least eigenvalue below delta^2/2",
        weakness=0,
    )


def check_case(case: PerturbedAmpCase, context: Context) -> CheckResult:
    limit = extrapolation.check_limit(case.build_perturbed_iteration(), context)
    parts = [*limit.parts, _check_least_eigenvalue(case)]
    return combine_results(parts, scope=limit.scope, decay=limit.decay)


def _has_effect(case: PerturbedAmpCase, context: Context) -> bool:
    """Return whether Theorem 2.6 does not apply without the noise, and there is an Onsager term."""
    is_singular = _compute_least_eigenvalue(case.iteration) < _MAX_SINGULAR_EIGENVALUE
    return is_singular and universality.has_effect(case.build_perturbed_iteration(), context)


def _build_case_strategy(
    function_class: strategies.FunctionClass,
) -> st.SearchStrategy[PerturbedAmpCase]:
    polynomials = strategies.tensor_polynomials(function_class)
    ensembles, steps = strategies.wigners(gaussian=False), st.just(STEPS)
    starts = strategies.vectors(function_class)
    iterations = st.builds(
        SymmetricAmpCase, polynomials.map(FirstIterate), starts, ensembles, steps
    )
    iterations |= st.builds(SymmetricAmpCase, polynomials, st.just(_ZERO), ensembles, steps)
    return st.builds(PerturbedAmpCase, iterations, st.sampled_from([0.5, 0.25, 1.0]))


_ITERATION = universality.build_control(FirstIterate(CLASSES[0][0]), PeriodicVector(), STEPS)

CLAIM = Claim(
    id="perturbed-iteration",
    source="Corollary C.7",
    statement="If Sigma is singular, polynomial AMP with Gaussian noise added to each input has an "
    "invertible Sigma, and reaches its state evolution under every Wigner law.",
    formulas=(
        r"u_{t+1}^\delta = f_t(z_{1:t}^\delta) + \delta \xi_{t+1}, \quad "
        r"\lambda_{\min}(\Sigma_T^\delta) > c",
        r"\phi(z_{1:T}^\delta) - \mathbb{E}[\phi(Z_{1:T}^\delta) \mid \xi_{1:T}] \to 0",
    ),
    case_type=PerturbedAmpCase,
    check=check_case,
    explicit_examples=lambda _: [
        PerturbedAmpCase(_ITERATION),
        PerturbedAmpCase(SymmetricAmpCase(CLASSES[1][0], _ZERO, Wigner("skewed"), STEPS)),
    ],
    controls={
        "the same noise at each step": PerturbedAmpCase(_ITERATION, independent=False),
        "Onsager term times 0.95": PerturbedAmpCase(replace(_ITERATION, onsager=0.95)),
        "Example 1.1 with a polynomial": PerturbedAmpCase(
            replace(_ITERATION, function=FirstIterate(NON_UNIVERSAL_FUNCTION))
        ),
    },
    cases=select_by_class(None, _build_case_strategy).filter(
        lambda case: universality.is_measurable(case.build_perturbed_iteration())
    ),
    has_effect=_has_effect,
    cpu_seconds=7,
)

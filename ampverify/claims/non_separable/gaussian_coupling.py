"""Theorem 4.2: under GOE, the iterates are a Gaussian matrix Z plus an error of norm O(1)."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr

from ampverify import strategies
from ampverify.amp import Iterates, StateEvolution
from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable import universality
from ampverify.claims.non_separable.extrapolation import redraw_gaussian_vectors, spawn_batch
from ampverify.claims.non_separable.iterate_errors import compute_stability_errors
from ampverify.claims.non_separable.lipschitz_universality import CLASSES
from ampverify.claims.non_separable.scaling import check_exponents
from ampverify.claims.non_separable.universality import SymmetricAmpCase
from ampverify.ensembles import Wigner
from ampverify.specs import contains_recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
from ampverify.tensors import Rotated

STEPS, SIZES, RUN_COUNT = 2, (144, 3600), 2
RANK_TEST_SIZE, RANK_TEST_RUN_COUNT = 36, 48
GOE = Wigner("gaussian")

# A wrong Onsager term or covariance gives the exponent 1/2.
_EXPONENT_BANDS = [
    Band("exponent of the norm of z - Z", 0.07, 0.2, upper_only=True),
    Band("exponent of sqrt(n) times the error (4.4)", 0.1, 0.3, upper_only=True),
    Band("exponent of sqrt(n) times the error (4.5)", 0.1, 0.3, upper_only=True),
]
# Z is exactly Gaussian, so a mean of its ranks is symmetric about 0, and gets no margin.
_RANK_BANDS = [
    Band(f"rank of Z's {name}", 0, 0.12) for name in ("norm", "part along u", "first row")
]


class _CoupledRun(NamedTuple):
    iterates: Iterates
    innovations: np.ndarray  # the rows (B.34), which are independent and standard normal
    directions: np.ndarray  # the unit vectors along the new part of each u_t


def _sample_coupled_run(
    case: SymmetricAmpCase, n: int, count: int, evolution: StateEvolution, rng: np.random.Generator
) -> _CoupledRun:
    generators = spawn_batch(rng, count)
    matrix = case.ensemble.draw(n, generators)
    iterates = case.run_batch(matrix, evolution, generators)
    # If u_t has no new part, QR still gives a direction that depends on u_1, ..., u_t alone.
    basis, triangle = np.linalg.qr(iterates.inputs.mT)
    basis *= np.copysign(1, np.diagonal(triangle, axis1=1, axis2=2))[:, None, :]
    products = n**0.5 * (matrix @ basis).mT
    projections = np.tril(rng.standard_normal(triangle.shape) - products @ basis)
    return _CoupledRun(iterates, products + projections @ basis.mT, basis.mT)


def _sample_distances(
    case: SymmetricAmpCase, n: int, evolution: StateEvolution, rng: np.random.Generator
) -> np.ndarray:
    """Return root mean squares over a batch, one for each of `_EXPONENT_BANDS`."""
    run, innovations, _ = _sample_coupled_run(case, n, RUN_COUNT, evolution, rng)
    coupled = np.linalg.cholesky(evolution.covariance) @ innovations  # (B.39)
    distance = np.linalg.norm(run.outputs - coupled) / RUN_COUNT**0.5
    return np.append(distance, compute_stability_errors(run.outputs, run.inputs, evolution))


def _sample_ranks(
    case: SymmetricAmpCase, evolution: StateEvolution, rng: np.random.Generator
) -> np.ndarray:
    """Return the mean centred quantiles of three statistics in their exact laws, at a small n."""
    run = _sample_coupled_run(case, RANK_TEST_SIZE, RANK_TEST_RUN_COUNT, evolution, rng)
    rows, directions = run.innovations, run.directions
    step_count = rows.shape[1]
    projections = (rows @ directions.mT)[:, *np.tril_indices(step_count)]  # later u depend on a row
    quantiles = [
        chdtr(rows[0].size, np.sum(rows**2, axis=(1, 2))),
        chdtr(projections.shape[1], np.sum(projections**2, axis=1)),
        chdtr(1, np.sum(rows[:, :, 0], axis=1) ** 2 / step_count),
    ]
    return np.mean(quantiles, axis=1) - 0.5


def _sample_statistics(
    case: SymmetricAmpCase, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    case = redraw_gaussian_vectors(case, rng)
    evolutions = [case.compute_evolution(n, RUN_COUNT, rng) for n in SIZES]
    distances = [
        _sample_distances(case, *pair, rng) for pair in zip(SIZES, evolutions, strict=True)
    ]
    return np.array(distances), _sample_ranks(case, evolutions[0], rng)


def check_case(case: SymmetricAmpCase, context: Context) -> CheckResult:
    sample = partial(_sample_statistics, case)
    return check_exponents(
        sample, SIZES, _EXPONENT_BANDS, context, "norm of z - Z", case.steps, _RANK_BANDS
    )


_EXPLICIT_EXAMPLES = [SymmetricAmpCase(*CLASSES[k], GOE, STEPS) for k in (0, 2, 4)]

CLAIM = Claim(
    id="gaussian-coupling",
    source="Theorem 4.2, Assumption 4.1",
    statement="Under GOE, Z built by (B.34) and (B.39) is Gaussian, and the Frobenius norm of "
    "z - Z does not grow as a power of n.",
    formulas=(
        r"z_{1:T} = Z_{1:T} + E_{1:T}, \quad Z_{1:T} \sim N(0, \Sigma_T \otimes I_n), "
        r"\quad \|E_{1:T}\|_F \prec 1",
    ),
    case_type=SymmetricAmpCase,
    check=check_case,
    explicit_examples=lambda _: _EXPLICIT_EXAMPLES,
    controls={"Onsager term times 0.85": replace(_EXPLICIT_EXAMPLES[0], onsager=0.85)},
    cases=universality.build_case_strategy(strategies.lipschitz_functions, STEPS, GOE).filter(
        lambda case: not contains_recipe(case, Rotated)  # a dense basis would cap n too low
    ),
    has_effect=universality.has_effect,
    cpu_seconds=4,
)

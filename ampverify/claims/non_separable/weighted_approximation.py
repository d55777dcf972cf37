"""Lemma F.6: polynomials approximate a continuous function uniformly under a weight exp(-q)."""

import numpy as np
from hypothesis import strategies as st
lazy import scipy.optimize

from ampverify import functions as fn
from ampverify import strategies
from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.errors import InputError
from ampverify.specs import recipe
from ampverify.stats.rates import fit_log_log_slopes
from ampverify.stats.results import CheckResult, Decay

DEGREES = (6, 48)
GRID_SIZE = 401  # several points between two extrema of the error, at the highest degree
# The lemma gives no rate. For q = |x|^a and a Lipschitz f, the Jackson theorem for Freud weights
# gives degree^(1/a - 1), which is degree^(-1/3) for the a = 3/2 of Proposition 2.14.
MAX_EXPONENT = -0.25
SOLVER_TOLERANCE = 1e-7  # the feasibility tolerance of HiGHS


@recipe
class WeightedApproximation:
    """A function of one variable, under the weight exp(-|x|^`power`)."""

    scalar: fn.Scalar
    power: float = 1.5

    def __post_init__(self) -> None:
        if not self.power > 0:
            raise InputError(f"power={self.power!r} must be above 0, for the weight to decay")


def _build_weighted_basis(grid: np.ndarray, weights: np.ndarray, degree: int) -> np.ndarray:
    """Return orthonormal columns that span the weighted polynomials, by Arnoldi's iteration."""
    basis = np.zeros((grid.size, degree + 1))
    column = weights
    for k in range(degree + 1):
        for _ in range(2):  # a second pass restores orthogonality
            column = column - basis @ (column @ basis)
        basis[:, k] = column / np.linalg.norm(column)
        column = grid * basis[:, k]
    return basis


def _compute_minimax_error(case: WeightedApproximation, degree: int) -> float:
    """Return the infimum in (F.33) over polynomials of `degree`, on a grid."""
    # A weighted polynomial is negligible once |x|^power is a few times its degree.
    steps = np.linspace(-1, 1, GRID_SIZE)
    grid = (3 * degree) ** (1 / case.power) * steps * np.abs(steps)
    weights = np.exp(-(np.abs(grid) ** case.power))
    basis, target = _build_weighted_basis(grid, weights, degree), weights * case.scalar(grid)
    # The dual problem: the largest mean of the target under a signed measure of mass 1 that is
    # orthogonal to the basis.
    solution = scipy.optimize.linprog(
        np.concatenate([target, -target]),
        A_eq=np.vstack([np.hstack([basis.T, -basis.T]), np.ones(2 * GRID_SIZE)]),
        b_eq=np.append(np.zeros(degree + 1), 1),
        options={"presolve": False},
    )
    return max(-solution.fun, 0.0)


def check_case(case: WeightedApproximation, context: Context) -> CheckResult:
    errors = np.array([_compute_minimax_error(case, degree) for degree in DEGREES])
    ratio = (DEGREES[1] / DEGREES[0]) ** MAX_EXPONENT
    exponent = float(fit_log_log_slopes(DEGREES, errors + SOLVER_TOLERANCE))
    return make_exact_result(
        errors[1] <= ratio * errors[0] + SOLVER_TOLERANCE,
        f"the least error goes from {errors[0]:.2g} at degree {DEGREES[0]} "
        f"to {errors[1]:.2g} at degree {DEGREES[1]}",
        exponent,
        detectable=MAX_EXPONENT,
        ruled_out=f"a decay slower than degree^{MAX_EXPONENT:g}",
        scope={"degree": list(DEGREES)},
        decay=Decay("least weighted error", DEGREES, errors.tolist(), -1 / 3, "degree"),
    )


CLAIM = Claim(
    id="weighted-approximation",
    source="Lemma F.6",
    statement="Under the weight exp(-|x|^a) with a at least 3/2, the least uniform error of a "
    "polynomial for a Lipschitz function decays with the degree.",
    formulas=(r"\inf_Q \sup_x e^{-|x|^a} |f(x) - Q(x)| = 0",),
    case_type=WeightedApproximation,
    check=check_case,
    explicit_examples=lambda _: [WeightedApproximation(fn.Relu())],
    controls={
        "the weight exp(-|x|^0.9)": WeightedApproximation(fn.Relu(), 0.9),
        "the weight exp(-|x|^0.5)": WeightedApproximation(fn.Relu(), 0.5),
    },
    cases=st.builds(
        WeightedApproximation, strategies.lipschitz_scalars(), st.sampled_from([1.5, 2.0, 3.0])
    ),
)

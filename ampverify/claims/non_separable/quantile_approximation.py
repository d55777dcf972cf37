"""Lemma E.8: a Lipschitz function takes the quantiles of a law close to any sorted values."""

import numpy as np
from hypothesis import strategies as st
lazy import scipy.stats

from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.errors import InputError
from ampverify.functions import Spectral
from ampverify.functions.quantile_map import fit_quantile_map
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult, Decay
from ampverify.tensors import Rotated

SIZES = (32, 128)  # M, on which the Lipschitz constant must not depend
ERROR_BOUNDS = (0.1, 0.03, 0.01)  # epsilon
ROUNDING_ERROR = 1e-9


@recipe
class QuantileCase:
    """Sorted singular values in [0, 1] that repeat `levels`, and the quantiles of a Beta law.

    The Lipschitz constant is `slope_factor` times the one that suffices.
    """

    levels: tuple[float, ...]
    shapes: tuple[float, float] = (1.0, 1.0)
    slope_factor: float = 1.0

    def __post_init__(self) -> None:
        if not self.levels or not all(0 <= level <= 1 for level in self.levels):
            raise InputError(f"levels={self.levels} must hold one or more values from 0 to 1")
        if min(self.shapes) < 1:
            raise InputError(f"shapes={self.shapes} must be at least 1, for a bounded density")

    def compute_max_slope(self, error_bound: float) -> float:
        """Return a Lipschitz constant L for which (E.164) has an error of at most `error_bound`.

        Wherever g is below its target, it rises with slope L. So the squared difference has an
        integral of at most 1/(3 L), and the density multiplies that by at most its maximum.
        """
        a, b = self.shapes
        mode = (a - 1) / (a + b - 2) if a + b > 2 else 0.5
        return self.slope_factor * scipy.stats.beta.pdf(mode, a, b) / (3 * error_bound)


def _build_matrix(singular_values: np.ndarray) -> np.ndarray:
    """Return sqrt(M) O diag(`singular_values`) U' as a vector, with the same O and U each time."""
    size = len(singular_values)
    return size**0.5 * Rotated(tuple(singular_values.tolist())).build(size).ravel(order="F")


def _compute_error(case: QuantileCase, size: int, error_bound: float) -> float:
    """Return the left side of (E.163) through the spectral map, or inf if g violates (E.162)."""
    quantiles = scipy.stats.beta.ppf(np.linspace(0, 1, size + 1), *case.shapes)
    targets = np.sort(np.resize(case.levels, size))
    max_slope = case.compute_max_slope(error_bound)
    scalar = fit_quantile_map(quantiles, targets, max_slope)
    values = scalar(quantiles)
    slopes = np.diff(values) / np.diff(quantiles)
    if values[0] or values.max() > 1 or np.abs(slopes).max() > max_slope + ROUNDING_ERROR:
        return np.inf
    approximation = Spectral(scalar)(_build_matrix(quantiles[1:]))
    return float(np.mean((approximation - _build_matrix(targets)) ** 2))


def check_case(case: QuantileCase, context: Context) -> CheckResult:
    errors = [max(_compute_error(case, size, bound) for size in SIZES) for bound in ERROR_BOUNDS]
    fraction = float(np.max(np.divide(errors, ERROR_BOUNDS)))
    slopes = [float(case.compute_max_slope(bound)) for bound in ERROR_BOUNDS]
    return make_exact_result(
        fraction <= 1,
        f"the error reaches {fraction:.2f} of its bound",
        fraction,
        detectable=1,
        ruled_out="an error above the bound",
        scope={"M": list(SIZES)},
        decay=Decay("mean squared error", slopes, errors, -1, "Lipschitz constant"),
    )


def has_effect(case: QuantileCase, context: Context) -> bool:
    """The Lipschitz constraint keeps g from its targets."""
    return _compute_error(case, SIZES[-1], ERROR_BOUNDS[0]) > ROUNDING_ERROR


_LEVELS = st.lists(st.sampled_from([1.0, 0.0, 0.5, 0.1, 0.9]), min_size=1, max_size=5).map(tuple)
_SHAPE = st.sampled_from([1.0, 1.5, 2.0, 4.0])

CLAIM = Claim(
    id="quantile-approximation",
    source="Lemma E.8",
    statement="A Lipschitz spectral map, whose constant does not depend on M, takes the quantiles "
    "of a law with a density to within any error of M sorted, bounded singular values.",
    formulas=(
        r"g(a) = 0, \quad |g(x) - g(y)| \le L_\epsilon |x - y|",
        r"\frac{1}{M} \sum_{j=1}^{M} \left(g(s^{(j)}) - d^{(j)}\right)^2 \le \epsilon",
    ),
    case_type=QuantileCase,
    check=check_case,
    explicit_examples=lambda _: [
        QuantileCase((1.0,)),
        QuantileCase((1.0, 0.0, 0.0, 0.0, 0.0), shapes=(1.0, 1.5)),
    ],
    controls={"a Lipschitz constant 5% too small": QuantileCase((1.0,), slope_factor=0.95)},
    cases=st.builds(QuantileCase, _LEVELS, st.tuples(_SHAPE, _SHAPE)),
    has_effect=has_effect,
)

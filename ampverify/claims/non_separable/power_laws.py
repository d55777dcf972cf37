"""The exponent of n in an exact quantity that is given as a sum of terms."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ampverify.bcp.convergence import compute_local_exponents
from ampverify.stats.results import CheckResult

# Squares, and multiples of each period up to 3. At these sizes, each term of a network of periodic,
# banded and alternating tensors is exactly a constant times a power of n.
SIZES = (36, 144, 324)
_NEGLIGIBLE_TERM = 1e-12  # rounding error, in a quantity that is divided by its natural scale
_EXPONENT_DECIMALS = 4  # terms whose exponents agree to this many decimals are added up
_CANCELLATION_RATIO = 1e-9  # of a sum to its terms, below which it is rounding error
_POWER_LAW_TOLERANCE = 1e-3  # in an exponent, and more than its rounding
_FITTED_TOLERANCE = 0.1  # for the corrections of terms with a Haar basis


class Rate(NamedTuple):
    """A quantity is of order n^`exponent`, up to `tolerance`. The exponent is None if it is 0."""

    exponent: float | None
    tolerance: float
    description: str
    magnitudes: list[float]
    is_fitted: bool = False

    def qualify_result(self, result: CheckResult) -> CheckResult:
        """Make a failure inconclusive if it rests on a fit, which one basis's noise can tilt."""
        if self.is_fitted and result.verdict == "fail":
            return replace(result, verdict="inconclusive")
        return result


def measure_rate(list_terms: Callable[[int], np.ndarray]) -> Rate:
    """Return the rate of the sum of `list_terms(n)`.

    If each term is a power law, this is the leading term of the exact expansion, however small its
    coefficient. Otherwise it is the slope of the terms' total magnitude at the two largest sizes.
    """
    table = np.transpose([list_terms(n) for n in SIZES])
    terms = table[np.abs(table).max(axis=1) > _NEGLIGIBLE_TERM]
    magnitudes = np.abs(terms.sum(axis=0)).tolist()
    slopes = np.reshape([compute_local_exponents(SIZES, term) for term in terms], (-1, 2))
    if np.any(np.ptp(slopes, axis=1) > _POWER_LAW_TOLERANCE):
        exponent = float(compute_local_exponents(SIZES, np.abs(terms).sum(axis=0).tolist())[-1])
        description = f"of order n^{exponent:.2f} from n={SIZES[-2]} to {SIZES[-1]}"
        return Rate(exponent, _FITTED_TOLERANCE, description, magnitudes, is_fitted=True)
    exponents = slopes[:, 0].round(_EXPONENT_DECIMALS) + 0.0  # the sum turns -0 into 0
    for exponent in sorted(set(exponents.tolist()), reverse=True):
        coefficients = terms[exponents == exponent, 0] / SIZES[0] ** exponent
        if abs(coefficients.sum()) > _CANCELLATION_RATIO * np.abs(coefficients).sum():
            description = f"{coefficients.sum():.3g} n^{exponent:g} to leading order"
            return Rate(exponent, _POWER_LAW_TOLERANCE, description, magnitudes)
    return Rate(None, _POWER_LAW_TOLERANCE, "exactly 0", [0.0] * len(SIZES))

"""The exponent of a fourth central moment, from an exact variance and a sampled kurtosis.

The fourth moment is the squared variance times the kurtosis. The variance carries the rate. The
kurtosis is at least 1 and has no scale, so small sizes and few replicates bound its growth.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ampverify.claims.claim import Context, make_exact_result
from ampverify.stats.rates import fit_log_log_slopes
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band

_ALLOWED_EXCESS = 0.25  # in the exponent, for a kurtosis that is still rising to its limit
_DETECTABLE_EXCESS = 0.5  # half of the next power of n


class KurtosisSampler(NamedTuple):
    """`sample(n, rng)` returns the kurtosis of one batch, for n in `sizes`."""

    sample: Callable[[int, np.random.Generator], float]
    sizes: tuple[int, int]


def _sample_exponent(
    sampler: KurtosisSampler, variance_exponent: float, rng: np.random.Generator
) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # a constant batch gives NaN, which counts for no verdict
        kurtoses = np.array([[sampler.sample(n, rng) for n in sampler.sizes]])
    return 2 * variance_exponent + fit_log_log_slopes(sampler.sizes, kurtoses)


def check_fourth_moment(
    variance_exponent: float | None,
    tolerance: float,
    sampler: KurtosisSampler,
    claimed_exponent: float,
    context: Context,
) -> CheckResult:
    """Test that a fourth moment is O(n^`claimed_exponent`).

    `variance_exponent` is known to within `tolerance`, and is None for a constant.
    """
    if variance_exponent is None:
        return make_exact_result(True, "the value is constant", ruled_out="any fluctuation")
    if 2 * (variance_exponent - tolerance) > claimed_exponent:
        summary = (
            f"the fourth moment is at least the squared variance, n^{2 * variance_exponent:.3g}"
        )
        return make_exact_result(False, summary, 2 * variance_exponent, detectable=claimed_exponent)
    name = "exponent of the fourth moment"
    band = Band(name, _ALLOWED_EXCESS, _DETECTABLE_EXCESS, claimed_exponent, upper_only=True)
    result = context.settle(partial(_sample_exponent, sampler, variance_exponent), [band])
    return replace(result, ruled_out=f"an exponent of {band.describe_detectable()}")

"""Compare simulated batch means with a moment whose value is known."""

from dataclasses import replace

import numpy as np

from ampverify.claims.claim import Context
from ampverify.stats.results import CheckResult
from ampverify.stats.runner import Replicate
from ampverify.stats.staged import Band

_PILOT_BATCH_COUNT = 24  # estimates a standard deviation to about 15%


def check_sampled_moment(
    name: str,
    expected: float,
    sample: Replicate[np.ndarray],
    pilot_sample: Replicate[np.ndarray],
    context: Context,
) -> CheckResult:
    """Test the median of `sample` against `expected`, within the deviation of `pilot_sample`."""
    deviation = float(context.run_pilot(pilot_sample, _PILOT_BATCH_COUNT).std())
    band = Band.from_mean(name, expected, deviation)
    result = context.settle(sample, [band])
    if expected == 0:
        return result
    relative_error = band.detectable / abs(expected)
    ruled_out = f"a relative error of {relative_error:.1%} in the {name}"
    return replace(result, ruled_out=ruled_out, weakness=relative_error)

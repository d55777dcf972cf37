"""The pseudo-data x + A'r is the signal plus Gaussian noise of variance |r|^2/m."""

import math
from typing import Any

from ampverify.gate.checks.check import Check, CheckContext, combine_results
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band

_MIN_MARGIN_SCALE = 0.2  # the estimators' own bias does not vanish at large n
# In the order of a run's `noise` statistics. The margins were measured on the zoo.
_BANDS = (
    Band("relative error of the noise variance", 0.05, 0.15),
    Band("excess kurtosis of the noise", 0.15, 0.6),
)


def check_effective_noise(context: CheckContext) -> CheckResult | None:
    sample = context.get_main_sample()
    if (steps := sample.list_noise_steps()) is None:
        return None
    if not steps:
        return CheckResult(CHECK.id, "inconclusive", "no step's pseudo-data can be read")

    def get_statistics(run: Any) -> list[float]:
        return [value for step in steps for value in run.noise.get(step, (math.nan, math.nan))]

    scale = max(context.margin_scale, _MIN_MARGIN_SCALE)
    bands = [
        Band(f"step {step}: {band.name}", band.allowed * scale, band.detectable * scale)
        for step in steps
        for band in _BANDS
    ]
    results = context.test.run(sample.replicates, context.sizes, get_statistics, bands)
    return combine_results(CHECK.id, results)


CHECK = Check("effective-noise", check_effective_noise)

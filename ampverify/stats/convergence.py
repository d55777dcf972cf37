"""Decide whether a random statistic converges in n: to a given limit, at a given rate, or both.

Every verdict comes from sign tests on batch means, so no moment or distribution is assumed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.rates import fit_log_log_slopes
from ampverify.stats.results import CheckResult, Verdict
from ampverify.stats.sign_test import compute_median_interval, compute_nanmedian
from ampverify.stats.staged import Band, run_sequential_test

# Returns, for each of the batch indices, the values with shape (sizes, BATCH_SIZE).
type BatchSampler = Callable[[range], Sequence[np.ndarray]]

BATCH_SIZE = 8  # brings a batch's median close to its mean, and makes its spread measurable
FIRST_STAGE_BATCHES = 16  # enough for a sign test to reach the miss level of one stage
_STAGE_GROWTH = 2
_ROUNDING_ERROR = 1e-12  # relative to the values; a smaller error counts as zero
_BIAS_EXPONENT = -0.5  # the leading order of the bias in the universality theorems
# Where no rate is stated, the error must still shrink. With a tolerance of 0.1, a pass then rules
# out n^-0.05, which is a decrease by 13% from n = 64 to 1024.
SLOWEST_RATE = -0.15
_MAX_EXTRAPOLATED_SIZES = 3  # a fourth size would amplify the noise by more than it is worth
# The shares of each tolerance that are allowed for finite-size effects before a check fails.
# A slope carries the corrections of the smallest size, and extrapolation has removed those.
_RATE_ALLOWANCE, _LIMIT_ALLOWANCE = 0.5, 0.25


def plan_stages(max_batch_count: int) -> list[int]:
    """Return cumulative batch counts that double, up to `max_batch_count`."""
    stages = [FIRST_STAGE_BATCHES]
    while stages[-1] < max_batch_count:
        stages.append(min(_STAGE_GROWTH * stages[-1], max_batch_count))
    return stages


def compute_errors(batches: np.ndarray, limit: float | None) -> np.ndarray:
    """Return each batch's mean distance at each size from `limit`, or else from its own mean."""
    centres = batches.mean(axis=-1, keepdims=True) if limit is None else limit
    errors = np.abs(batches - centres).mean(axis=-1)
    return np.where(errors > _ROUNDING_ERROR * np.abs(batches).mean(axis=-1), errors, 0.0)


def _compute_extrapolation_weights(sizes: Sequence[int], exponent: float) -> np.ndarray:
    """Row k evaluates at 0 the polynomial in n^`exponent` through the last k + 1 `sizes`."""
    nodes = (np.array(sizes) / sizes[0]) ** exponent
    weights = np.zeros((min(len(nodes), _MAX_EXTRAPOLATED_SIZES), len(nodes)))
    for count, row in enumerate(weights, start=1):
        row[-count:] = np.linalg.inv(np.vander(nodes[-count:], increasing=True))[0]
    return weights


@dataclass(frozen=True)
class ConvergenceTest:
    """Sequential tests on the batches that `sample` returns at the increasing `sizes`."""

    sample: BatchSampler
    sizes: Sequence[int]
    stages: Sequence[int]
    budget: ErrorBudget

    def check_rate(self, limit: float | None, rate: float, tolerance: float) -> CheckResult:
        """Test that the error is O(n^`rate`). A pass rules out the exponent `rate + tolerance`."""

        def sample_exponents(indices: range) -> list[np.ndarray]:
            errors = compute_errors(np.array(self.sample(indices)), limit)
            slopes = fit_log_log_slopes(self.sizes, np.maximum(errors, np.finfo(float).tiny))
            return list(np.where(errors[:, -1] == 0, -math.inf, slopes))

        name = "exponent of the spread" if limit is None else "exponent of the error"
        band = Band(name, _RATE_ALLOWANCE * tolerance, tolerance, centre=rate, upper_only=True)
        [result] = run_sequential_test(sample_exponents, [band], self.budget, self.stages)
        return replace(result, id="rate", replicates=BATCH_SIZE * (result.replicates or 0))

    def check_limit(self, limit: float, tolerance: float, rate: float | None) -> CheckResult:
        """Test the limit of the median, by Richardson extrapolation in powers of n^`rate`.

        An extrapolation is trusted only where the next order agrees, so each verdict needs two
        consecutive orders.
        """
        exponent = _BIAS_EXPONENT if rate is None else rate
        weights = _compute_extrapolation_weights(self.sizes, exponent)
        batches: list[np.ndarray] = []
        for batch_count in self.stages:
            batches += self.sample(range(len(batches), batch_count))
            estimates = weights @ np.mean(batches, axis=-1).T
            result = self._classify_limit(estimates, limit, tolerance)
            if result.verdict != "inconclusive":
                break
        if result.verdict != "fail" or rate is not None:
            return result
        # No rate was stated, so a bias that decays slowly towards `limit` does not refute it.
        slow_weights = _compute_extrapolation_weights(self.sizes, SLOWEST_RATE)[1]
        slow_estimate = np.median(slow_weights @ np.mean(batches, axis=-1).T)
        if (slow_estimate - limit) * (np.median(estimates[1]) - limit) > 0:
            return result
        summary = f"{result.summary}, unless the bias decays more slowly than n^{exponent:g}"
        return replace(result, verdict="inconclusive", summary=f"{summary}; state the rate")

    def _classify_limit(self, estimates: np.ndarray, limit: float, tolerance: float) -> CheckResult:
        """`estimates` has a row for each order of extrapolation, and a column for each batch."""
        false_alarm = self.budget.split(2 * len(self.stages)).false_alarm
        miss = self.budget.miss / len(self.stages) / (len(estimates) - 1)
        strict = np.array([compute_median_interval(row, false_alarm) for row in estimates[-2:]])
        intervals = np.array([compute_median_interval(row, miss) for row in estimates])
        is_inside = np.abs(intervals - limit).max(axis=1) < tolerance
        allowed = _LIMIT_ALLOWANCE * tolerance
        verdict: Verdict
        if (strict > limit + allowed).all() or (strict < limit - allowed).all():
            verdict, remark = "fail", f"differs from limit={limit:g}"
        elif (is_inside[:-1] & is_inside[1:]).any():
            verdict, remark = "pass", f"rules out {limit:g} +-{tolerance:.3g}"
        else:
            verdict, remark = "inconclusive", f"cannot rule out {limit:g} +-{tolerance:.3g}"
        # The first order is part of every verdict.
        estimate, (lower, upper) = compute_nanmedian(estimates[1]), intervals[1].tolist()
        summary = f"extrapolated limit {estimate:.5g} [{lower:.5g}, {upper:.5g}]; {remark}"
        replicate_count = BATCH_SIZE * estimates.shape[1]
        return CheckResult(
            "limit", verdict, summary, estimate, (lower, upper), tolerance, replicate_count
        )

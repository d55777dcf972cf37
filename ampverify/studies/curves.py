"""One statistic as a function of n: its rate, its verdict, and its series in a plot."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ampverify.report.document import Series
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.rates import PowerLaw, fit_log_log_slopes, fit_power_law
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
from ampverify.studies.estimates import (
    MOMENT_ORDERS,
    THEORETICAL_EXPONENTS,
    Points,
    compute_batch_statistics,
    estimate_statistic,
)

SMOOTH_CURVE_POINT_COUNT = 9  # enough for a nearly straight line on logarithmic axes
_MIN_FIT_POINT_COUNT = 3  # two parameters, and one residual
_MIN_DECAY_RATE = 0.1  # extrapolating a slower decay gives no useful n
_MAX_BATCH_COUNT = 128  # enough for the sign test; further replicates make larger batches
_REFERENCE_MARGIN = 8  # standard errors of a shared prediction that a failure must survive
_MIN_BATCH_SIZE = 4  # a central fourth moment needs several replicates


class RequiredSize(NamedTuple):
    """The n at which a statistic reaches a target; infinite if it is not shown to decay."""

    n: float
    is_upper_bound: bool = False
    is_extrapolated: bool = False

    def format(self, distance: float) -> str:
        if not math.isfinite(self.n):
            return "no decay is shown"
        rounded = float(f"{max(self.n, 1):.2g}")
        number = f"{rounded:,.0f}" if rounded < 1e9 else f"{rounded:.1e}"
        text = f"within {distance:g} at n {'<=' if self.is_upper_bound else '='} {number}"
        return f"{text}, extrapolated" if self.is_extrapolated else text


@dataclass(frozen=True)
class Curve:
    """One statistic under one law. `tables` holds the replicates of each size.

    `reference_errors` holds the standard error of a prediction that a size's replicates share.
    """

    statistic: str
    sizes: np.ndarray
    tables: list[np.ndarray]
    reference_errors: Any = 0.0

    @cached_property
    def points(self) -> Points:
        points = estimate_statistic(self.statistic, self.tables)
        if self.statistic != "bias":
            return points
        return Points(points.values, np.hypot(points.errors, self.reference_errors))

    @cached_property
    def fit(self) -> PowerLaw | None:
        """The power law through the points that differ significantly from 0, if enough do."""
        mask = self.points.is_significant
        if mask.sum() < _MIN_FIT_POINT_COUNT:
            return None
        columns = self.sizes[mask], self.points.values[mask], self.points.errors[mask]
        fit = fit_power_law(*columns)
        if self.statistic == "bias" and -1 < fit.interval[0] < fit.interval[1] < -_MIN_DECAY_RATE:
            # After a bias of order n^(-1/2), the next term is of order 1/n.
            return fit_power_law(*columns, correction_power=0.5)
        return fit

    def estimate_required_size(self, distance: float) -> RequiredSize:
        """Return the n at which the statistic's root is within `distance` of state evolution."""
        target, fit = distance ** MOMENT_ORDERS[self.statistic], self.fit
        exponent = THEORETICAL_EXPONENTS[self.statistic]
        if fit and fit.interval[1] < -_MIN_DECAY_RATE:
            n, is_upper_bound = fit.solve_for_size(target), False
        elif fit and fit.interval[0] > exponent:
            return RequiredSize(math.inf)
        else:  # from the last upper bound, at the slowest rate that theory allows
            n = self.sizes[-1] * (self.points.upper_bounds[-1] / target) ** (-1 / exponent)
            is_upper_bound = True
        return RequiredSize(n, is_upper_bound, not self.sizes[0] <= n <= self.sizes[-1])

    def _compute_batch_slopes(self, margin: float = 0) -> np.ndarray:
        """Return independent estimates of the exponent, from the smallest and largest sizes.

        The shared prediction is moved by `margin` standard errors, in favour of a faster decay.
        """
        end_tables = self.tables[0], self.tables[-1]
        replicate_count = min(map(len, end_tables))
        batch_count = min(_MAX_BATCH_COUNT, replicate_count // _MIN_BATCH_SIZE)
        batch_size = replicate_count // batch_count
        values = []
        for table in end_tables:
            # The size with more replicates gives the median of several batches. With an odd
            # `group_size`, a batch of the same law exceeds it with probability exactly 1/2.
            group_size = len(table) // (batch_count * batch_size)
            group_size -= 1 - group_size % 2
            batches = compute_batch_statistics(
                self.statistic, table, group_size * batch_count, batch_size
            )
            values.append(np.median(np.abs(batches).reshape(group_size, batch_count), axis=0))
        if self.statistic == "bias":
            shifts = margin * np.broadcast_to(self.reference_errors, len(self.tables))
            smallest_positive = np.finfo(float).tiny
            values[0] = values[0] + shifts[0]
            values[1] = np.maximum(values[1] - shifts[-1], smallest_positive)
        return fit_log_log_slopes(self.sizes[[0, -1]].tolist(), np.transpose(values))

    def check_rate(self, band: Band, budget: ErrorBudget, distance: float) -> CheckResult:
        """Test the exponent against `band` by a sign test. The fit only describes the curve."""
        result, lenient = (
            band.classify_median(slopes, budget.false_alarm / 2, budget.miss)
            for slopes in map(self._compute_batch_slopes, (0, _REFERENCE_MARGIN))
        )
        if result.verdict == "fail" and lenient.verdict != "fail":
            result = replace(result, verdict="inconclusive")
        fit, required = self.fit, self.estimate_required_size(distance)
        if result.verdict == "pass" and band.upper_only and required.n == math.inf:
            # Sampling noise, which does decay, can hide a constant bias from small batches.
            result = replace(result, verdict="inconclusive")
        rate = "lost in sampling noise, so only bounded"
        if fit:
            rate = "exponent {:.2f} [{:.2f}, {:.2f}]".format(fit.limit, *fit.interval)
        theory = f"theory {band.centre:g}"
        if band.upper_only:
            theory += " or faster"
        clauses = [rate, theory, required.format(distance)]
        if result.verdict == "inconclusive":
            clauses.append("more rounds are needed for a verdict")
        return replace(
            result,
            summary="; ".join(clauses),
            estimate=fit.limit if fit else None,
            interval=fit.interval if fit else None,
            replicates=sum(map(len, self.tables)),
            values={
                "theory": band.centre,
                "n_needed": required.n,
                "extrapolated": required.is_extrapolated,
            },
        )

    def build_series(self, label: str) -> list[Series]:
        """Return the significant points, the bounds and the fit, omitting those that are empty."""
        points, mask = self.points, self.points.is_significant
        estimates = points.values[mask], points.lower_bounds[mask], points.upper_bounds[mask]
        columns: dict[Any, tuple[np.ndarray, ...]] = {
            "points": (self.sizes[mask], *estimates),
            "bounds": (self.sizes[~mask], points.upper_bounds[~mask]),
        }
        if self.fit:
            x = np.geomspace(self.sizes[mask][0], self.sizes[mask][-1], SMOOTH_CURVE_POINT_COUNT)
            columns["fit"] = (x, *self.fit.compute_confidence_band(x))
        return [
            Series(label, style, *(array.tolist() for array in arrays))
            for style, arrays in columns.items()
            if arrays[0].size
        ]


def make_rate_band(statistic: str) -> Band:
    """Return the one-sided margins of an exponent, since a bound C n^theory allows faster decay.

    The finite-size margin is a quarter of the theoretical rate, plus 1/8 so that the bias gets
    1/4. A pass rules out half the theoretical rate; for the bias, it rules out no decay.
    """
    theory = THEORETICAL_EXPONENTS[statistic]
    return Band(statistic, -theory / 4 + 1 / 8, max(0.5, -theory / 2), theory, upper_only=True)

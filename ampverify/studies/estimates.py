"""Estimate a statistic, with its standard error, from a table of replicates.

A table has one row a replicate. Its columns are the observable, the value that state evolution
predicts, and two control variates whose mean is exactly 0.
"""

from dataclasses import dataclass

import numpy as np

COLUMN_COUNT = 4
THEORETICAL_EXPONENTS = {"bias": -0.5, "variance": -1.0, "fourth-moment": -2.0}
MOMENT_ORDERS = {"bias": 1, "variance": 2, "fourth-moment": 4}
_POOLING_COUNT = 1000  # replicates with which a size's own deviation gets half the weight
_MIN_STANDARD_SCORE = 3  # an estimate within this many standard errors of 0 is only a bound


@dataclass(frozen=True)
class Points:
    """The estimate of a statistic at each size, and its standard error."""

    values: np.ndarray
    errors: np.ndarray

    @property
    def is_significant(self) -> np.ndarray:
        return self.values > _MIN_STANDARD_SCORE * self.errors

    @property
    def upper_bounds(self) -> np.ndarray:
        """The upper ends of the 95% intervals."""
        return self.values + 2 * self.errors

    @property
    def lower_bounds(self) -> np.ndarray:
        return self.values - 2 * self.errors


def _estimate_bias(table: np.ndarray) -> tuple[float, float]:
    """Regress on the control variates. They have mean 0, so the intercept is the bias."""
    design = np.column_stack([np.ones(len(table)), table[:, 2:]])
    differences = table[:, 0] - table[:, 1]
    inverse = np.linalg.pinv(design)
    residuals = differences - design @ (inverse @ differences)
    variance = residuals @ residuals / (len(table) - design.shape[1]) * inverse[0] @ inverse[0]
    return abs(inverse[0] @ differences), variance**0.5


def estimate_statistic(statistic: str, tables: list[np.ndarray]) -> Points:
    """Estimate `statistic` from the table of each size."""
    if statistic == "bias":
        return Points(*np.transpose([_estimate_bias(table) for table in tables]))
    order, counts = MOMENT_ORDERS[statistic], np.array(list(map(len, tables)))
    powers = [np.square(table[:, 0] - table[:, 0].mean()) ** (order // 2) for table in tables]
    values = np.array([sample.mean() for sample in powers]) * (counts / (counts - 1)) ** (order / 2)
    # A small sample's deviation is low exactly when its estimate is, so it is shrunk towards that
    # of all sizes. A large sample keeps its own, since small sizes have heavier tails.
    relative_variances = np.array([np.var(sample / (sample.mean() or 1)) for sample in powers])
    shares = counts / (counts + _POOLING_COUNT)
    pooled = np.exp(np.log(relative_variances + np.finfo(float).tiny).mean())
    relative_variances = shares * relative_variances + (1 - shares) * pooled
    return Points(values, values * np.sqrt(relative_variances / counts))


def compute_batch_statistics(
    statistic: str, table: np.ndarray, batch_count: int, batch_size: int
) -> np.ndarray:
    """Compute `statistic` on disjoint batches, which are independent samples for a sign test."""
    rows = table[: batch_count * batch_size].reshape(batch_count, batch_size, -1)
    if statistic == "bias":
        return np.mean(rows[..., 0] - rows[..., 1], axis=1)
    centred = rows[..., 0] - rows[..., 0].mean(axis=1, keepdims=True)
    return np.mean(centred ** MOMENT_ORDERS[statistic], axis=1)

"""How many replicates a round of a rate study spends on each size."""

from collections.abc import Sequence

import numpy as np

from ampverify.studies.estimates import estimate_statistic

ROUND_SIZE = 32  # a round costs as much as this many replicates at every size
_MIN_COUNT, _MAX_COUNT, _MAX_BATCHED_COUNT = 12, 96, 192  # at one size, in one round
_MAX_RELATIVE_ERROR = 0.5  # a noisier point is only a bound, so it attracts no more replicates
# The cost of a replicate, in units of about a microsecond: a fixed part, plus n over the first
# size, plus the square of n over the second. Measured times would differ between runs.
_FIXED_COST, _BATCHED_FIXED_COST = 250, 1
_LINEAR_COST_SIZE, _QUADRATIC_COST_SIZE = 8, 64


def _compute_leverages(sizes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return each point's weight in the slope, with a 1/n correction if there are enough."""
    design = np.column_stack([np.log(sizes), np.ones(len(sizes)), sizes[0] / sizes])
    return np.abs(np.linalg.pinv(design[:, : len(sizes) - 1] / errors[:, None])[0] / errors)


def allocate_replicates(
    sizes: Sequence[int],
    statistics: Sequence[str],
    is_batched: bool,
    first_round: list[np.ndarray],
) -> list[int]:
    """Apply Neyman's rule for a slope: leverage times relative error, over the root of the cost."""
    n = np.array(sizes)
    fixed_cost = _BATCHED_FIXED_COST if is_batched else _FIXED_COST
    costs = fixed_cost + n / _LINEAR_COST_SIZE + (n / _QUADRATIC_COST_SIZE) ** 2
    variances = np.full(len(n), 1e-24)  # positive even without any noise
    for statistic in statistics:
        points = estimate_statistic(statistic, first_round)
        relative_errors = points.errors / (points.values + np.finfo(float).tiny)
        variances += np.minimum(relative_errors, _MAX_RELATIVE_ERROR) ** 2
    weights = _compute_leverages(n, costs**0.25) * np.sqrt(variances / costs)
    counts = weights * ROUND_SIZE * costs.sum() / (weights @ costs)
    maximum = _MAX_BATCHED_COUNT if is_batched else _MAX_COUNT
    return np.clip(counts, _MIN_COUNT, maximum).astype(int).tolist()

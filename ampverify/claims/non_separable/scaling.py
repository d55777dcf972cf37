"""Test that positive quantities do not grow as a power of n, and plot the first of them."""

from collections.abc import Sequence

import numpy as np

from ampverify.claims.claim import Context, summarise_bands
from ampverify.stats.rates import fit_log_log_slopes
from ampverify.stats.results import CheckResult, Decay
from ampverify.stats.runner import Replicate
from ampverify.stats.staged import Band, run_sequential_test

_STAGES = (14, 22, 38, 64, 110, 190, 330, 570, 1000)  # a sign test can first fail with 38


def check_exponents(
    sample: Replicate[tuple[np.ndarray, np.ndarray]],
    sizes: Sequence[int],
    exponent_bands: Sequence[Band],
    context: Context,
    quantity: str,
    steps: int,
    other_bands: Sequence[Band] = (),
) -> CheckResult:
    """Test the exponents of n, and any further statistics of the same replicates.

    `sample` returns a table with a row for each size and a column for each of `exponent_bands`,
    and a value for each of `other_bands`. `quantity` names the table's first column.
    """
    tables, bands = [], [*exponent_bands, *other_bands]

    def sample_statistics(indices: range) -> list[np.ndarray]:
        replicates = context.runner.map(sample, context.stream, indices)
        tables.extend([table for table, _ in replicates])
        return [np.append(fit_log_log_slopes(sizes, table.T), rest) for table, rest in replicates]

    results = run_sequential_test(sample_statistics, bands, context.budget, _STAGES)
    decay = Decay(quantity, sizes, np.median(tables, axis=0)[:, 0].tolist(), exponent=0)
    return summarise_bands(results, bands, scope={"n": list(sizes), "steps": steps}, decay=decay)

"""Example 3.5 and Figure 2: AMP that thresholds singular values follows state evolution."""

from functools import cache, partial

import numpy as np

from ampverify.amp import StateEvolution
from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable.sensing import (
    ERROR_BANDS,
    FORMULAS,
    Experiment,
    Sensing,
    check_runs,
)
from ampverify.functions import SoftThreshold, Spectral
from ampverify.signals import sample_low_rank
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
from ampverify.stats.streams import GeneratorBatch, Stream

FULL_ROWS = 100


@cache
def build_figure_2_experiment(rows: int = FULL_ROWS) -> Experiment:
    signal = sample_low_rank(
        (rows, 3 * rows // 2), rows // 5, Stream(0, "figure 2").create_generator()
    )
    denoiser = Spectral(SoftThreshold(0.05), rows)
    return Experiment(signal.ravel(order="F"), denoiser, ratio=1, noise=0.05)


def _sample_errors(
    case: Sensing, rows: int, predicted: StateEvolution, rng: GeneratorBatch
) -> np.ndarray:
    figure = build_figure_2_experiment(rows)
    estimates = figure.sample_estimates(case, rng)
    noise = predicted.covariance[-1, -1] ** 0.5 * rng.standard_normal(figure.signal.size)
    actual, expected = (
        np.linalg.svdvals(x.reshape(len(rng), -1, rows))
        for x in (estimates[:, -1], figure.denoiser(figure.signal + noise))
    )
    distances = np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)
    return np.column_stack([figure.compute_mse(estimates) / predicted.mse - 1, distances])


def check_case(case: Sensing, context: Context) -> CheckResult:
    """The errors at every step, and the last estimate's singular values, are as predicted."""
    rows = FULL_ROWS if context.profile.name == "deep" else FULL_ROWS * 3 // 5
    values = Band("relative distance of the singular values", 0.05, 0.1, upper_only=True)
    figure = build_figure_2_experiment(rows)
    sample = partial(_sample_errors, case, rows, figure.prediction)
    return check_runs(sample, [*ERROR_BANDS, values], figure.signal.size, context)


CLAIM = Claim(
    id="matrix-sensing",
    source="Example 3.5, Figure 2",
    statement="Sensing a low-rank matrix with m = n and singular-value thresholding, the errors "
    "and singular values follow state evolution under Gaussian and Rademacher matrices.",
    formulas=FORMULAS,
    case_type=Sensing,
    check=check_case,
    explicit_examples=lambda _: [Sensing("gaussian"), Sensing("rademacher")],
    controls={
        "no Onsager term": Sensing("gaussian", onsager=False),
        "variance 1.01/m": Sensing("gaussian", variance=1.01),
    },
    cpu_seconds=4,
)

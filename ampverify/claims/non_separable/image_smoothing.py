"""Example 3.4 and Figure 1: AMP that smooths a 150 x 150 image follows state evolution."""

from functools import cache, partial

import numpy as np

from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable.sensing import (
    ERROR_BANDS,
    FORMULAS,
    Experiment,
    Sensing,
    check_runs,
)
from ampverify.functions import Local, Square
from ampverify.signals import load_photograph
from ampverify.stats.results import CheckResult
from ampverify.stats.streams import GeneratorBatch


@cache
def build_figure_1_experiment() -> Experiment:
    return Experiment(
        load_photograph().ravel(order="F"), Local(Square(radius=1)), ratio=0.95, noise=0.1
    )


def _sample_errors(case: Sensing, predicted_mse: np.ndarray, rng: GeneratorBatch) -> np.ndarray:
    figure = build_figure_1_experiment()
    return figure.compute_mse(figure.sample_estimates(case, rng)) / predicted_mse - 1


def check_case(case: Sensing, context: Context) -> CheckResult:
    """The mean squared error is as predicted at every step."""
    figure = build_figure_1_experiment()
    sample = partial(_sample_errors, case, figure.prediction.mse)
    return check_runs(sample, ERROR_BANDS, figure.signal.size, context)


CLAIM = Claim(
    id="image-smoothing",
    source="Example 3.4, Figure 1",
    statement="Sensing a 150 x 150 photograph with m = 0.95 n and a smoother of bandwidth 1, "
    "Gaussian and Rademacher matrices both follow state evolution.",
    formulas=FORMULAS,
    case_type=Sensing,
    check=check_case,
    explicit_examples=lambda _: [Sensing("gaussian"), Sensing("rademacher")],
    controls={
        "no Onsager term": Sensing("gaussian", onsager=False),
        "variance 1.04/m": Sensing("gaussian", variance=1.04),
    },
    cpu_seconds=4,
)

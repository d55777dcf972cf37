"""The standard report: every function class and law, and the papers' own experiments."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ampverify import functions as fn
from ampverify.amp.horizon import sample_horizon
from ampverify.claims.non_separable.image_smoothing import build_figure_1_experiment
from ampverify.claims.non_separable.matrix_sensing import FULL_ROWS, build_figure_2_experiment
from ampverify.claims.non_separable.non_universality import NonUniversalCase
from ampverify.claims.non_separable.sensing import STEPS, Experiment, Sensing
from ampverify.ensembles import LAWS
from ampverify.report.document import Document, Figure, Section, Series, encode_png
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.moments import compute_excess_kurtosis
from ampverify.stats.runner import Runner
from ampverify.stats.staged import Band
from ampverify.stats.streams import Stream
from ampverify.studies.curves import Curve
from ampverify.studies.figures import build_rate_figure
from ampverify.studies.observable import Observable
from ampverify.studies.pipeline import Pipeline, ProgressCallback, create_pipeline
from ampverify.studies.plan import create_rate_plan
from ampverify.studies.study import Study
from ampverify.tensors import Banded

ROUND_COUNT = 160
_TANH, _BAND = fn.Tanh(2.0), Banded((0.8, 0.6))
_FUNCTIONS = {
    "Separable": fn.Mixed(fn.Separable(_TANH), shift=0.5),
    "Local": fn.Mixed(fn.Local(fn.Square(), _TANH), shift=0.5),
    "Anisotropic": fn.Mixed(fn.Anisotropic(_BAND, _TANH, _BAND), shift=0.5),
    "Spectral": fn.Spectral(fn.SoftThreshold(0.5)),
}
# The exponent of Example 1.1 is 0, and a pass separates it from the universal rate of -1/2.
_NO_DECAY = Band("", allowed=0.15, detectable=0.3)
_EXAMPLE_BUDGET = ErrorBudget().split(1000)  # less than the share that `run_studies` leaves
_PLOTTED_ITERATE_COUNT = 6
_PHOTOGRAPH_ROW_COUNT = 150
_CHAIN_COUNT = 16  # makes the sampling error of state evolution a quarter of one run's
_SINGULAR_VALUE_COUNT = 40  # more than the rank of the signal in Figure 2
_HORIZON_SIZES = (64, 256, 1024, 4096)
_HORIZON_REPLICATE_COUNT = 64
_MAX_HORIZON = 20  # well above log2 of the largest size


@dataclass(frozen=True, kw_only=True)
class KurtosisGap(Observable):
    """The observable of Example 1.1, whose excess kurtosis is 0 under state evolution."""

    def measure(self, law: Any, n: int, rng: Any) -> np.ndarray:
        product = NonUniversalCase(law, fn.Tanh()).sample_matrix_product(law, n, rng)
        return np.multiply.outer(compute_excess_kurtosis(product), [1, 0, 0, 0])


def _add_example_1_1(document: Document, pipeline: Pipeline) -> None:
    study = Study(
        "Example 1.1",
        "Example 1.1",  # only names the checkpoint, since the sampler is given its observable
        laws=("sparse", "rademacher", "gaussian"),
        sizes=(256, 576, 1024, 2304),
        statistics=("bias",),
        rounds=ROUND_COUNT // 2,
        seed=document.seed,
    )
    tables, _ = pipeline.sample_plan(study, create_rate_plan(study, KurtosisGap()))
    curves = {
        law: Curve("bias", np.array(study.sizes), law_tables)
        for law, law_tables in zip(study.laws, tables, strict=True)
    }
    result = curves["sparse"].check_rate(_NO_DECAY, _EXAMPLE_BUDGET, study.distance)
    document.results.append(replace(result, id="Example 1.1 does not converge: bias, sparse"))
    text = (
        "A denoiser without the bounded composition property. The excess kurtosis of W theta_2 "
        "does not decay unless W is Gaussian."
    )
    figure = build_rate_figure("Bias against n", curves, 0)
    document.sections.append(Section(study.title, text, [figure], study.rounds))


def _build_estimate_figure(matrices: dict[str, np.ndarray], is_spectral: bool) -> Figure:
    if not is_spectral:
        pictures = {label: encode_png(matrix) for label, matrix in matrices.items()}
        return Figure("The last estimate", "", "", pictures=pictures)
    ranks, series = list(range(1, _SINGULAR_VALUE_COUNT + 1)), []
    for label, matrix in matrices.items():
        values = np.linalg.svdvals(matrix)[:_SINGULAR_VALUE_COUNT].tolist()
        series.append(Series(label, "guide" if label == "signal" else "points", ranks, values))
    return Figure("Singular values of the last estimate", "rank", "singular value", series)


def _build_sensing_section(
    title: str, experiment: Experiment, row_count: int, stream: Stream
) -> Section:
    rng = stream.create_generator()
    runs = {
        law: experiment.sample_estimates(Sensing(law), rng) for law in ("gaussian", "rademacher")
    }
    errors = {law: experiment.compute_mse(estimates) for law, estimates in runs.items()}
    steps, predicted = (
        list(range(1, STEPS + 1)),
        experiment.compute_prediction(rng, _CHAIN_COUNT).mse,
    )
    series = [Series(law, "points", steps, values.tolist()) for law, values in errors.items()]
    series.append(Series("state evolution", "guide", steps, predicted.tolist()))
    vectors = {"signal": experiment.signal} | {law: x[-1] for law, x in runs.items()}
    matrices = {label: x.reshape(row_count, -1, order="F") for label, x in vectors.items()}
    figures = [
        Figure("Error at each step", "step", "mean squared error", series, "y"),
        _build_estimate_figure(matrices, isinstance(experiment.denoiser, fn.Spectral)),
    ]
    deviation = max(np.abs(values / predicted - 1).max() for values in errors.values())
    n = experiment.signal.size
    text = f"One run for each law at n={n:,}, within {deviation:.1%} of state evolution."
    return Section(title, text, figures)


def _build_horizon_section(runner: Runner, stream: Stream) -> Section:
    sizes, series = list(_HORIZON_SIZES), []
    for degree in (2, 4):
        horizons = [
            runner.map(
                partial(sample_horizon, degree, "rademacher", n, _MAX_HORIZON),
                stream.child(degree, size_index),
                range(_HORIZON_REPLICATE_COUNT),
            )
            for size_index, n in enumerate(sizes)
        ]
        means = np.mean(horizons, axis=1)
        half_widths = 2 * np.std(horizons, axis=1) / math.sqrt(_HORIZON_REPLICATE_COUNT)
        columns = (y.tolist() for y in (means, means - half_widths, means + half_widths))
        series.append(Series(f"D = {degree}", "points", sizes, *columns))
    series.append(Series("log n / log 2", "guide", sizes, list(map(math.log2, sizes))))
    text = (
        "With f = x^D normalised: the mean step at which the second moment is off by a factor of 2."
    )
    figure = Figure("Horizon against n", "n", "step", series, "x")
    return Section("Iteration horizon", text, [figure])


def build_standard_report(
    *,
    seed: int = 0,
    runner: Runner | None = None,
    checkpoints: Path | None = None,
    progress: ProgressCallback = lambda *_: None,
) -> Document:
    """Run the studies of `ampverify report` without a study file, which takes minutes.

    Parameters
    ----------
    seed : int
        The seed that fixes the result.
    runner, checkpoints, progress
        As for `run_studies`.

    Returns
    -------
    Document
        The rates of each function class under each law, and the papers' experiments.

    Examples
    --------
    The progress callback names each study before it runs. This one stops at the first.

    >>> from ampverify.studies import build_standard_report
    >>> def stop(title, finished_round_count, round_count):
    ...     raise RuntimeError(f"{title}: {finished_round_count} of {round_count} rounds")
    >>> build_standard_report(progress=stop)
    Traceback (most recent call last):
    RuntimeError: Separable: 0 of 160 rounds
    """
    pipeline = create_pipeline(runner, checkpoints, progress)
    stream = Stream(seed, "standard")
    common: dict[str, Any] = {"rounds": ROUND_COUNT, "seed": seed}
    studies = [Study(name, f, laws=tuple(LAWS), **common) for name, f in _FUNCTIONS.items()]
    studies.append(Study("Exact curves", polynomials=((0, 1), (0, 0, 3**-0.5)), **common))
    document = replace(pipeline, plotted_iterate_count=_PLOTTED_ITERATE_COUNT).run(studies)
    document.title = "Convergence of AMP to state evolution"
    _add_example_1_1(document, pipeline)
    document.sections += [
        _build_sensing_section(
            "Figure 1: smoothing an image",
            build_figure_1_experiment(),
            _PHOTOGRAPH_ROW_COUNT,
            stream.child(1),
        ),
        _build_sensing_section(
            "Figure 2: matrix sensing", build_figure_2_experiment(), FULL_ROWS, stream.child(2)
        ),
        _build_horizon_section(pipeline.runner, stream),
    ]
    return document

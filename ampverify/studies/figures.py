"""The figures of a rate study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from ampverify.report.document import Figure, Series
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
from ampverify.studies.curves import SMOOTH_CURVE_POINT_COUNT, Curve
from ampverify.studies.moments import QUANTILE_PROBABILITIES, EntrywiseMoment, IterateMoment
from ampverify.studies.observable import Observable
from ampverify.studies.study import Study

_RUN_COUNT = 40  # the fewest that have a 2.5% quantile
_PATH_COUNT = 64  # makes the sampling error of state evolution an eighth of one run's
_GUIDE_OFFSET = 2  # draws the theoretical slope above the data
_STREAM_LABEL = "snapshot"  # part of a seed


def build_rate_figure(
    title: str, curves: dict[str, Curve], exponent: float, exact_series: Sequence[Series] = ()
) -> Figure:
    """Plot the curve of each law, with a guide line of the theoretical `exponent`."""
    series = [line for label, curve in curves.items() for line in curve.build_series(label)]
    first_curve = next(iter(curves.values()))
    x = first_curve.sizes[[0, -1]]
    start = _GUIDE_OFFSET * max(curve.points.upper_bounds[0] for curve in curves.values())
    y = start * (x / x[0]) ** exponent
    guide = Series(f"slope {exponent:g}", "guide", x.tolist(), y.tolist())
    y_label = first_curve.statistic.replace("-", " ")
    return Figure(title, "n", y_label, [*series, *exact_series, guide], log="xy")


def build_exact_series(study: Study, observable: EntrywiseMoment, statistic: str) -> list[Series]:
    """Return each law's exact curve, if it is tractable and can be drawn on logarithmic axes."""
    sizes = np.geomspace(study.sizes[0], study.sizes[-1], SMOOTH_CURVE_POINT_COUNT).round()
    curves = {str(law): observable.compute_exact(statistic, law, sizes) for law in study.laws}
    return [
        Series(law, "exact", sizes.tolist(), y) for law, y in curves.items() if y and min(y) > 0
    ]


def _sample_runs(
    study: Study, observable: Observable, method_name: str, runner: Runner
) -> dict[str, np.ndarray]:
    """Return the rows of some further runs at the largest size, for each law."""
    n, stream = study.sizes[-1], Stream(study.seed, _STREAM_LABEL)
    calls = [(law, n, stream.child(law), range(_RUN_COUNT), method_name) for law in study.laws]
    return dict(zip(map(str, study.laws), runner.map_calls(observable.sample, calls), strict=True))


def _build_step_series(runs: dict[str, np.ndarray], predicted: np.ndarray) -> list[Series]:
    """Return each law's mean and the band of 95% of its runs, with state evolution."""
    steps, series = list(range(1, len(predicted) + 1)), []
    for law, table in runs.items():
        values = table[:, : len(steps)]
        low, high = np.quantile(values, [0.025, 0.975], axis=0).tolist()
        series.append(Series(law, "runs", steps, values.mean(axis=0).tolist(), low, high))
    return [*series, Series("state evolution", "guide", steps, predicted.tolist())]


def build_iterate_figures(
    study: Study, observable: IterateMoment, runner: Runner, min_step_count: int
) -> list[Figure]:
    """Compare runs at the largest size with state evolution, for `min_step_count` steps or more."""
    step = observable.step_count  # the Q-Q plot shows the iterate that the rates measure
    if not isinstance(observable, EntrywiseMoment):
        step_count = max(step, min_step_count)
        observable = replace(observable, step_count=step_count, quantile_index=step - 1)
    n, rng = study.sizes[-1], Stream(study.seed, _STREAM_LABEL).create_generator()
    variances = observable.call(type(observable).predict_variances, n, _PATH_COUNT, rng)
    runs = _sample_runs(study, observable, "summarize_run", runner)
    gaussian_quantiles = ndtri(QUANTILE_PROBABILITIES).tolist()
    quantiles = [Series("Gaussian", "guide", gaussian_quantiles, gaussian_quantiles)]
    for law, table in runs.items():
        standardized = table[:, len(variances) :].mean(axis=0) / (variances[step - 1] ** 0.5 or 1)
        quantiles.append(Series(law, "points", gaussian_quantiles, standardized.tolist()))
    title = f"Q-Q plot of iterate {step}, n={n:,}"
    squares = _build_step_series(runs, variances)
    return [
        Figure(title, "Gaussian quantile", "mean quantile", quantiles),
        Figure(f"Iterates against state evolution, n={n:,}", "step", "mean square", squares),
    ]


def build_error_figure(
    study: Study, observable: Any, predicted: np.ndarray, runner: Runner
) -> Figure:
    """Compare a solver's or a denoiser's error at the largest size with the `predicted` one."""
    observable = replace(observable, step_count=len(predicted))
    series = _build_step_series(
        _sample_runs(study, observable, "measure_errors", runner), predicted
    )
    title = f"Error against step, n={study.sizes[-1]:,}"
    return Figure(title, "step", "mean squared error", series, "y")

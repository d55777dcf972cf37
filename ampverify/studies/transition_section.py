"""The section of a report on a denoiser's phase transition."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ampverify.amp import PhaseTransition
from ampverify.report.document import Figure, Section, Series
from ampverify.studies.checkpoints import Tables
from ampverify.studies.denoiser_amp import DenoiserAmp
from ampverify.studies.plan import Plan
from ampverify.studies.study import Study
from ampverify.studies.transition import (
    MAX_STEP_COUNT,
    RUN_COUNT,
    SUCCESS_ERROR,
    Condition,
    RecoveryTrials,
    TransitionFit,
    count_successes,
    fit_transition,
)

_BOUNDARY_SPARSITIES = (0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_MIN_SUPPORT_SIZE = 5  # the diagram omits runs with fewer non-zero entries
_MIN_BOUNDARY_POINT_COUNT = 4  # beyond these, the boundary ends at its first ratio above 1
# Coordinates for the predicted transition: at the study's sparsity, and on the boundary.
_SAMPLE_COUNT, _BOUNDARY_SAMPLE_COUNT = 2**18, 2**15
_MAX_RATIO = 4  # as in the gate; a larger transition is of no use in compressed sensing
_DIAGRAM_LAW = "rademacher"  # its products are the fastest
_MIN_PLOTTED_RUN_COUNT = 3  # a success rate of fewer runs is mostly noise
_REPLICATES_PER_ROUND = 2
_TRANSITION_LABEL, _DIAGRAM_LABEL = "transition", "diagram"  # parts of seeds and checkpoint names

type Fits = dict[str, dict[int, TransitionFit]]  # by law and size


def _build_fit_series(fits: Fits, name: str) -> list[Series]:
    """Return each law's `centre` or `width` against n."""
    series = []
    for law, by_size in fits.items():
        values = np.array([getattr(fit, name) for fit in by_size.values()])
        errors = np.array([getattr(fit, f"{name}_error") for fit in by_size.values()])
        low, high = values - 2 * errors, values + 2 * errors
        if name == "width":  # a scale, whose interval is symmetric on a logarithmic axis
            low, high = values * np.exp(-2 * errors / values), values * np.exp(2 * errors / values)
        if by_size:
            columns = values.tolist(), low.tolist(), high.tolist()
            series.append(Series(law, "points", list(by_size), *columns))
    return series


def _build_size_figures(fits: Fits, sizes: list[int], predicted: float) -> list[Figure]:
    centres, widths = _build_fit_series(fits, "centre"), _build_fit_series(fits, "width")
    if not centres:
        return []
    ends = [sizes[0], sizes[-1]]
    centres.append(Series("state evolution", "guide", ends, [predicted] * 2))
    scale = np.median([y * x**0.5 for s in widths for x, y in zip(s.x, s.y, strict=True)])
    widths.append(Series("slope -0.5", "guide", ends, [float(scale / n**0.5) for n in ends]))
    return [
        Figure("The ratio of 50% success against n", "n", "m/n", centres, "x"),
        Figure("The width of the transition against n", "n", "width in m/n", widths, "xy"),
    ]


def _build_table(fits: Fits, sizes: list[int]) -> list[list[str]]:
    rows = [["law", *(f"50% success at n={n:,}" for n in sizes)]]
    for law, by_size in fits.items():
        texts = {n: f"{fit.centre:.3f} +- {2 * fit.centre_error:.3f}" for n, fit in by_size.items()}
        rows.append([law, *(texts.get(n, "too few runs") for n in sizes)])
    return rows


def _build_diagram(
    boundary: Mapping[float, float], conditions: list[Condition], tables: Tables, n: int
) -> Figure:
    x, y, rates = [], [], []
    for condition, [table] in zip(conditions, tables, strict=True):
        for ratio, run_count, success_count in zip(*count_successes(table), strict=True):
            if run_count >= min(_MIN_PLOTTED_RUN_COUNT, len(table)):
                x.append(condition.sparsity)
                y.append(float(ratio))
                rates.append(float(success_count / run_count))
    series = [
        Series("success rate", "rates", x, y, values=rates),
        Series("state evolution", "guide", list(boundary), list(boundary.values())),
    ]
    return Figure(f"Phase diagram, n={n:,}", "sparsity", "m/n", series)


def _predict_boundary(amp: DenoiserAmp) -> dict[float, float]:
    """Return the transition at increasing sparsities."""
    boundary = {}
    for sparsity in _BOUNDARY_SPARSITIES:
        ratio = amp.call(DenoiserAmp.predict_transition, sparsity, _BOUNDARY_SAMPLE_COUNT).ratio
        if 0 < ratio <= _MAX_RATIO:
            boundary[sparsity] = ratio
        if ratio > 1 and len(boundary) >= _MIN_BOUNDARY_POINT_COUNT:
            break
    return boundary


def build_transition_section(
    study: Study, amp: DenoiserAmp, sample_plan: Callable[[Plan], Tables]
) -> Section:
    """Predict the transition, and simulate near it with `sample_plan`."""
    sparsity, title = amp.model.sparsity, "Phase transition"
    transition: PhaseTransition = amp.call(DenoiserAmp.predict_transition, sparsity, _SAMPLE_COUNT)
    if not 0 < transition.ratio <= _MAX_RATIO:
        return Section(title, f"{transition!r}, so recovery is not simulated.")
    boundary = {}
    if amp.call(DenoiserAmp.has_sparsity):
        amp = amp.prepare([sparsity, *_BOUNDARY_SPARSITIES])
        boundary = _predict_boundary(amp)
    trials = RecoveryTrials(
        amp=replace(amp, isolation=None),
        predicted_ratios=boundary | {sparsity: transition.ratio},
        isolation=amp.isolation,
    )

    conditions = [Condition(law, sparsity) for law in study.laws]
    plan = Plan(
        trials,
        conditions,
        study.transition_sizes,
        2 * RUN_COUNT,
        _REPLICATES_PER_ROUND,
        _TRANSITION_LABEL,
    )
    sizes, fits = list(map(amp.model.round_size, plan.sizes)), {}
    for law, tables in zip(study.laws, sample_plan(plan), strict=True):
        law_fits = zip(sizes, map(fit_transition, map(count_successes, tables)), strict=True)
        fits[str(law)] = {n: fit for n, fit in law_fits if fit}
    figures = _build_size_figures(fits, sizes, transition.ratio)

    middle = len(sizes) // 2  # at the largest size, the transition is too narrow to see
    n = sizes[middle]
    conditions = [Condition(_DIAGRAM_LAW, s) for s in boundary if s * n >= _MIN_SUPPORT_SIZE]
    if conditions:
        plan = replace(plan, laws=conditions, sizes=[plan.sizes[middle]], label=_DIAGRAM_LABEL)
        figures.insert(0, _build_diagram(boundary, conditions, sample_plan(plan), n))
    text = (
        f"State evolution recovers the noiseless signal from m/n = {transition.ratio:.4f} +- "
        f"{2 * transition.error:.4f}. A run succeeds if its squared error falls to "
        f"{SUCCESS_ERROR:g} times the signal's energy within {MAX_STEP_COUNT:,} steps. The "
        "width is the distance from 10% to 90% success."
    )
    return Section(title, text, figures, table=_build_table(fits, sizes))

"""Measure one recorded run: find its sites, fit each, and compare it with the reaction."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple

import numpy as np

from ampverify.worker.recording.conventions import DampingConventions
from ampverify.worker.recording.damped import DampingWeights, fit_damped_sites
from ampverify.worker.recording.dependencies import find_dependencies
from ampverify.worker.recording.extrinsic_readings import list_extrinsic_readings
from ampverify.worker.recording.first_coefficient import fit_first_coefficient, is_first_coefficient
from ampverify.worker.recording.fixed_point import read_fixed_point
from ampverify.worker.recording.jacobians import include_jumps
from ampverify.worker.recording.lineage import COLUMNS, ROWS
from ampverify.worker.recording.outliers import replace_outliers
from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.reactions import (
    IndependentEntryReactions,
    LinearStepReactions,
    Reactions,
    create_flat_probe_sampler,
)
from ampverify.worker.recording.readings import DIVERGENCE, LINEAR_STEP, Reading
from ampverify.worker.recording.recorded_run import Ensemble, RecordedRun
from ampverify.worker.recording.site_readings import RunFit, list_readings
from ampverify.worker.recording.sites import (
    Site,
    find_chain_sites,
    find_nonlinear_sites,
    guess_alternating_sites,
    multiplies_estimates,
    number_steps,
)
from ampverify.worker.recording.step_size import find_jump_steps
from ampverify.worker.recording.tape import Responses
from ampverify.worker.recording.undamped import fit_undamped_sites

# Undamped AMP converges to 0.1% in about 40 steps. Each of two damped sides slows that down.
_UNDAMPED_STEP_COUNT, _MAX_FIXED_POINT_STEP_COUNT = 40, 400
# The trace of a jump is a density, which the gate and the solver each smooth in their own way.
_JUMP_TOLERANCE = 0.15
# Read one site at a time, a k x k coefficient is fitted along one noisy direction only.
_SINGLE_DIRECTION_TOLERANCE = 0.1
_MIN_NOISY_CHANGE = 0.03  # one pair of probes adds about this much noise to a trace
_MAX_EXTRINSIC_ERROR = 0.2  # a plain estimate keeps its whole divergence, an error of about 1


class Plan(NamedTuple):
    """What the first run learns about a solver, and later runs reuse."""

    step_size: float
    jump_steps: dict[str, float] | None
    consumers: dict[str, list]
    needs_fixed_point: bool = True
    converts_matrix: bool = False  # whether products are seen only if `np.array` is intercepted
    needs_precise_traces: bool = True  # false if the solver's own coefficients are far noisier


class Measurement(NamedTuple):
    """`unidentifiable` lists the steps with a coefficient for which every value is valid."""

    readings: list[Reading]
    unidentifiable: list[int]
    damping: dict[str, float]
    pseudo_data: list[tuple[int, np.ndarray, float]]
    plan: Plan
    is_separable: bool = True


class _Measurer:
    def __init__(
        self,
        get_entries: Callable[[], np.ndarray | None],
        ensemble: Ensemble,
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.plan, self._ensemble, self._rng = plan, ensemble, rng
        self._sample_flat_probe = create_flat_probe_sampler(get_entries, rng)

    def is_rotational(self, run: RecordedRun) -> bool:
        is_factored = not all(product.is_plain for product in run.products)
        return is_factored or self._ensemble.is_rotationally_invariant

    def find_sites(self, run: RecordedRun, is_cached: bool) -> list[Site]:
        is_rotational = self.is_rotational(run)
        if is_cached and not is_rotational and guess_alternating_sites(run):
            return number_steps(run, guess_alternating_sites(run), False)
        cache = self.plan.consumers if is_cached else None
        dependencies = find_dependencies(run, self.plan.step_size, self._rng, cache)
        find = find_nonlinear_sites if is_rotational else find_chain_sites
        return number_steps(run, find(run, dependencies), is_rotational)

    def create_prober(self, run: RecordedRun, sites: list[Site]) -> tuple[Prober, Reactions]:
        plan = self.plan
        prober = Prober(
            run, sites, self._ensemble, plan.step_size, self._rng, plan.needs_precise_traces
        )
        if self.is_rotational(run):
            return prober, LinearStepReactions(prober, self._sample_flat_probe)
        return prober, IndependentEntryReactions(prober)

    def fit_run(self, run: RecordedRun, sites: list[Site]) -> RunFit:
        prober, reactions = self.create_prober(run, sites)
        is_rotational = self.is_rotational(run)
        fits = fit_undamped_sites(prober, reactions)
        if fits:
            weights, groups = dict.fromkeys(sites, DampingWeights()), [sites]
        else:
            fits, weights = fit_damped_sites(prober, reactions)
            groups = [[site] for site in sites if not fits[site].is_linear]
        coefficients = {site: fit.coefficient for site, fit in fits.items()}

        def cancel_memory(site: Site, _responses: Responses) -> np.ndarray | None:
            return coefficients[site]

        jump_steps = self.plan.jump_steps
        if jump_steps is None:
            jump_steps = find_jump_steps(prober, groups, cancel_memory)
            self.plan = self.plan._replace(jump_steps=jump_steps)
        jacobians = include_jumps(prober, fits, groups, cancel_memory, jump_steps)
        tolerance = self._ensemble.tolerance + (_JUMP_TOLERANCE if jump_steps else 0)
        if len(groups) > 1 and prober.get_query(sites[0].query).shape[1] > 1:
            tolerance += _SINGLE_DIRECTION_TOLERANCE
        expected = reactions.compute(jacobians)
        magnitudes = {site: get_magnitude(reaction) for site, reaction in expected.items()}
        conventions = DampingConventions(prober, fits, weights, magnitudes)
        for site in sites:
            if site in expected and not is_rotational and is_first_coefficient(prober, site, fits):
                is_damped = conventions.min_weights[site] < 1
                first = fit_first_coefficient(prober, site, fits, expected[site], is_damped)
                fits[site] = fits[site]._replace(coefficient=first)
        return RunFit(
            prober,
            fits,
            jacobians,
            expected,
            weights,
            conventions,
            reactions.gains,
            tolerance,
        )


def _has_discarded_steps(fit: RunFit) -> bool:
    """A result reaches no query if it is only logged, or if adaptive damping discards its step."""
    slopes = [each.slope for each in fit.fits.values()]
    return any(not slope and later for slope, later in zip(slopes, slopes[2:]))


def _is_damped(fit: RunFit) -> bool:
    return min(fit.conventions.min_weights.values()) < 1


def _list_step_readings(fit: RunFit) -> tuple[list[Reading], list[int]]:
    if fit.linear_step_gains is None:
        return list_readings(fit)
    return list_extrinsic_readings(fit, _is_damped(fit))


def _has_noisy_coefficients(readings: list[Reading]) -> bool:
    """Whether an error jumps from step to step, as a Monte Carlo divergence makes it."""
    series: dict[tuple[str, str], list[float]] = {}
    for reading in readings:
        series.setdefault((reading.quantity, reading.part), []).append(reading.error)
    changes = [np.abs(np.diff(errors)) for errors in series.values() if len(errors) > 1]
    return any(np.median(np.nan_to_num(each)) > _MIN_NOISY_CHANGE for each in changes)


def _has_onsager_form(fit: RunFit, readings: list[Reading]) -> bool:
    """Whether a solver with a factored A multiplies its estimate, and may correct the product.

    AMP on the Gram matrix and unitary AMP do so, and VAMP's conditions do not apply to them. Unlike
    a VAMP that merely omits the extrinsic step, they have memory in the linear step.
    """

    def is_violated(quantity: str) -> bool:
        errors = [abs(reading.error) for reading in readings if reading.quantity == quantity]
        return bool(errors) and not np.median(np.nan_to_num(errors, nan=1)) < _MAX_EXTRINSIC_ERROR

    has_memory = _is_damped(fit) or is_violated(LINEAR_STEP)
    run, sites = fit.prober.run, fit.prober.sites
    return has_memory and is_violated(DIVERGENCE) and multiplies_estimates(run, sites)


def _summarize_damping(fit: RunFit) -> dict[str, float]:
    """Return the median weight of the new value, for each value that can be damped."""
    series: dict[str, list[float]] = {}
    for site, weights in fit.weights.items():
        is_signal_side = site.space == COLUMNS
        # The input weight of a denoiser also holds the change of its noise variance.
        previous, input_weight = fit.prober.get_previous(site), weights.input
        if is_signal_side and previous in fit.reactions and previous and site in fit.reactions:
            old, new = (get_magnitude(fit.reactions[each]) for each in (previous, site))
            input_weight *= old / np.float64(new)
        values = {
            "estimates" if is_signal_side else "scores": 1 - weights.query,
            "pseudo-data" if is_signal_side else "predicted outputs": 1 - input_weight,
        }
        if fit.linear_step_gains is None:
            values["fed-back estimates" if is_signal_side else "fed-back scores"] = (
                1 - weights.hidden
            )
            values["residuals"] = fit.conventions.gains[site]
        for name, value in values.items():
            if math.isfinite(value) and fit.fits[site].coefficient is not None:
                series.setdefault(name, []).append(value)
    return {name: float(np.median(values[len(values) // 2 :])) for name, values in series.items()}


def _read_converged_run(
    measurer: _Measurer, fit: RunFit, record: Callable[[int], RecordedRun | None]
) -> list[Reading]:
    run, late_sites = fit.prober.run, fit.prober.sites[len(fit.prober.sites) // 2 :]
    weights = {}
    for space in {site.space for site in late_sites}:
        last = fit.weights[[site for site in late_sites if site.space == space][-1]]
        weights[space] = (1 - last.query) * (1 - last.input)
    slowest = min(*weights.values(), *_summarize_damping(fit).values(), 1.0)
    step_count = min(_UNDAMPED_STEP_COUNT / max(slowest, 1e-2) ** 2, _MAX_FIXED_POINT_STEP_COUNT)
    sites = fit.prober.sites
    longer = record(math.ceil(step_count)) if step_count > run.iterations else None
    longer_sites = measurer.find_sites(longer, True) if longer else []
    if longer and longer_sites:  # a solver with a fixed schedule cannot run longer
        run, sites = longer, longer_sites
    return read_fixed_point(*measurer.create_prober(run, sites), weights)


def _list_pseudo_data(fit: RunFit) -> list[tuple[int, np.ndarray, float]]:
    """Return the denoiser's input and its predicted noise variance, at the first three steps."""
    prober, items = fit.prober, []
    for site in prober.sites:
        source, estimates = prober.get_source(site), prober.run.estimates
        if not (2 <= site.step <= min(4, len(estimates)) and site.memory is not None):
            continue
        if not (source and source.space == ROWS and fit.fits[source].is_linear):
            continue
        memory, estimate = prober.get_query(site.memory).ravel(), estimates[site.step - 2]
        factor = np.vdot(memory, estimate).real / (np.vdot(memory, memory).real or 1)
        if fit.reactions[site].size == 1 and np.allclose(factor * memory, estimate, atol=1e-5):
            product, weight = prober.run.products[site.result], -factor / fit.reactions[site].item()
            energy = np.vdot(product.query, product.query).real * prober.ensemble.variances.item()
            items.append(
                (site.step, estimate + weight * product.result.ravel(), weight**2 * energy)
            )
    return items


def measure_solver(
    run: RecordedRun,
    record: Callable[[int], RecordedRun | None],
    get_entries: Callable[[], np.ndarray | None],
    ensemble: Ensemble,
    plan: Plan,
    rng: np.random.Generator,
) -> Measurement | None:
    """Return None if the products do not form an AMP recursion.

    `record(iterations)` records the solver on the same problem for another number of steps.
    """
    measurer = _Measurer(get_entries, ensemble, plan, rng)
    sites = measurer.find_sites(run, True)
    if len(sites) < 2:
        return None
    fit = measurer.fit_run(run, sites)
    if fit.linear_step_gains is None and _has_discarded_steps(fit):
        other_sites = measurer.find_sites(run, False)
        if len(other_sites) > 1 and other_sites != sites:
            fit = measurer.fit_run(run, other_sites)
    is_damped = _is_damped(fit)
    damping = _summarize_damping(fit) if is_damped else {}
    readings, unidentifiable = _list_step_readings(fit)
    if not is_damped:
        readings = replace_outliers(
            readings, lambda: _list_step_readings(measurer.fit_run(run, fit.prober.sites))[0]
        )
    is_first_run = plan.jump_steps is None
    if is_first_run and ensemble.variances.size == 1 and _has_noisy_coefficients(readings):
        measurer.plan = measurer.plan._replace(needs_precise_traces=False)
    is_separable = all(each.is_separable for each in fit.fits.values())
    if fit.linear_step_gains is not None:
        if _has_onsager_form(fit, readings):
            return None
        return Measurement(readings, unidentifiable, damping, [], measurer.plan, is_separable)
    # The static response to a small perturbation would omit the jumps of a function.
    if is_damped and plan.needs_fixed_point and not measurer.plan.jump_steps:
        readings += _read_converged_run(measurer, fit, record)
    pseudo_data = [] if is_damped else _list_pseudo_data(fit)
    return Measurement(readings, unidentifiable, damping, pseudo_data, measurer.plan, is_separable)

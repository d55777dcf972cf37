"""Read a damped solver at its fixed point, where no convention of damping matters.

One replay adds a constant perturbation to the last results, and multiplies each change of a query
by the real matrix. Whatever old values the solver mixes in, the changes at a site obey

    weight * query change = J (result change - coefficient * query change) + transient.

J is the one-step Jacobian, and `weight` that of the new value. The transient is a combination of
the differences between successive steps, so a regression removes it and the replay need not
converge. In a correct solver, each coefficient is the reaction to the other side's J / weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ampverify.worker.recording.jacobians import (
    average_jacobians,
    fit_jacobian,
    fit_linear_map,
    sample_scalar_responses,
)
from ampverify.worker.recording.lineage import COLUMNS
from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.reactions import Reactions
from ampverify.worker.recording.readings import (
    DAMPING_WEIGHT,
    FIXED_POINT,
    MIN_LOOP_GAIN,
    ONSAGER,
    Reading,
    SiteFit,
    create_reading,
    get_error_scale,
    get_quantity,
    is_plain_residual,
)
from ampverify.worker.recording.regression import compute_norm, fit_weights
from ampverify.worker.recording.sites import Site
from ampverify.worker.recording.tape import Responses
from ampverify.worker.recording.undamped import MAX_MISFIT

EARLIER = "earlier"  # ends the part of a reading made before the last, which shows the drift
# That reading is made where the solver still moves this much faster, but not before this fraction.
_EARLIER_CHANGE_RATIO, _EARLIER_FRACTION = 2, 0.75
# Relative change of a query per undamped step. Beyond it, adaptive damping acts on rounding.
_CONVERGENCE_TOLERANCE = 1e-4
_MIN_STEP_COUNT = 12
# The two regressors are collinear for a projection, and the measured weight then replaces the fit.
_MIN_SINE = 0.05
_PERTURBED_STEP_COUNT = 16  # a longer replay of an oscillating solver leaves the linear regime
_DIFFERENCE_ORDER = 2  # removes the transient of two damped values on one side exactly
_MAX_DISCARDED_STEP_COUNT = 8  # in a row, by adaptive damping
_LINEAR_ITERATION_COUNT = 200  # of the continued fraction that couples two linear sides


class _StaticSite(NamedTuple):
    """`transfer` maps the result change of a linear site to its query change."""

    fit: SiteFit
    result_change: np.ndarray
    query_change: np.ndarray
    nuisances: list[np.ndarray]
    transfer: np.ndarray | None


def _compute_step_changes(prober: Prober) -> dict[int, float]:
    """Return the largest relative change of a query in each step."""
    changes: dict[int, float] = {}
    for site in prober.sites:
        if site.memory is not None and site.query != prober.run.final_index:
            query = prober.get_query(site.query)
            change = compute_norm(query - prober.get_query(site.memory)) / (
                compute_norm(query) or 1
            )
            changes[site.step] = max(changes.get(site.step, 0.0), change)
    return changes


class _StaticResponse:
    """The response at the sites of one step, whose Jacobians `one_step_fits` holds."""

    def __init__(
        self,
        prober: Prober,
        reactions: Reactions,
        weights: dict[str, float],
        one_step_fits: dict[Site, SiteFit],
    ) -> None:
        self._prober, self._reactions, self._weights = prober, reactions, weights
        self._one_step_fits, step = one_step_fits, next(iter(one_step_fits)).step
        self._sites = [s for s in prober.sites if 0 <= step - s.step < _PERTURBED_STEP_COUNT]
        probes = {site.space: prober.sample_probe(site) for site in self._sites[-2:]}
        probes_by_result = {site.result: probes[site.space] for site in self._sites}
        self._result_changes: Responses = [None] * len(prober.run.products)

        def multiply(index: int, responses: Responses) -> np.ndarray | None:
            change = prober.run.products[index].apply(prober.get_response(responses, index))
            self._result_changes[index] = change + probes_by_result.get(index, 0)
            return self._result_changes[index]

        self._query_changes = prober.run.replay(
            multiply, self._sites[0].result, self._sites[-1].query
        )

    def _list_differences(self, site: Site) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the changes of the result and of the query, each followed by its differences."""
        prober = self._prober
        window = [s for s in self._sites if s.space == site.space][-_DIFFERENCE_ORDER - 1 :]
        queries = [prober.get_response(self._query_changes, each.query) for each in window]
        results = [
            np.nan * query if change is None else change
            for query, change in zip(queries, (self._result_changes[s.result] for s in window))
        ]
        result_terms, query_terms = (
            [np.diff(series, order, axis=0)[-1] for order in range(len(window))]
            for series in (results, queries)
        )
        return result_terms, query_terms

    def _measure_site(self, site: Site) -> _StaticSite:
        prober, fit = self._prober, self._one_step_fits[site]
        (result_change, *result_terms), (query_change, *query_terms) = self._list_differences(site)
        if fit.is_linear:
            transient = result_terms + query_terms
            transfer = fit_linear_map(prober, site, query_change, result_change, transient)[0]
            return _StaticSite(fit, result_change, query_change, [], transfer)
        nuisances = prober.list_nuisances(site)
        for origin in filter(None, (site, prober.get_previous(site))):
            nuisances += sample_scalar_responses(prober, origin, [site]).values()
        nuisances.append(prober.apply_jacobian(site, prober.get_query(site.query)))
        averages = average_jacobians(prober, {site: nuisances}, None)
        fit = fit._replace(jacobian=averages.values[site])
        images = [prober.apply_jacobian(site, term) for term in result_terms + query_terms]
        return _StaticSite(fit, result_change, query_change, nuisances + query_terms + images, None)

    def _fit_static_weights(
        self, site: Site, static: _StaticSite, reaction: np.ndarray
    ) -> tuple[float, float] | None:
        """Return the weight of the new value and the coefficient over `reaction`, or None."""
        prober, change, nuisances = self._prober, static.query_change, static.nuisances
        term = prober.apply_coefficient(site, reaction, change)
        image, term_image = (
            prober.apply_jacobian(site, x) for x in (static.result_change - term, term)
        )
        separate_norm = fit_weights(term_image, [image], nuisances).residual_norm
        if separate_norm > _MIN_SINE * compute_norm(term_image):
            fit = fit_weights(change, [image, term_image], nuisances)
            weight, excess = 1 / fit.weights[0], fit.weights[1] / fit.weights[0]
        elif prober.is_coarse:  # the transient's weight rests on a few coordinates near a kink
            return None
        else:
            weight = self._weights[site.space]
            fit = fit_weights(weight * change - image, [term_image], nuisances)
            excess = fit.weights[0]
        if not fit.residual_norm < MAX_MISFIT * compute_norm(change):
            return np.nan, np.nan
        return weight, 1 - excess

    def _solve_linear_sites(
        self, statics: dict[Site, _StaticSite], jacobians: dict[Site, np.ndarray]
    ) -> dict[Site, np.ndarray]:
        """Close the loop of each linear site with its reaction, and return every reaction."""
        sites = list(statics)
        for _ in range(
            _LINEAR_ITERATION_COUNT if all(s.fit.is_linear for s in statics.values()) else 1
        ):
            reactions = self._compute_reactions(sites, jacobians)
            for site, static in statics.items():
                if static.transfer is not None:
                    loop = np.eye(static.transfer.shape[1]) - reactions[site] @ static.transfer
                    jacobians[site] = static.transfer @ np.linalg.pinv(np.nan_to_num(loop))
        return self._compute_reactions(sites, jacobians)

    def _compute_reactions(
        self, sites: list[Site], jacobians: dict[Site, np.ndarray]
    ) -> dict[Site, np.ndarray]:
        """At a fixed point, each site has the Jacobian of its space, whatever its step."""
        by_space = {site.space: jacobians[site] for site in sites}
        sources = filter(None, map(self._prober.get_source, sites))
        return self._reactions.compute(
            {s: by_space[s.space] for s in sources if s.space in by_space}
        )

    def _read_linear_sides(self, statics: dict[Site, _StaticSite]) -> list[Reading]:
        """With both sides linear, any coefficient is right for some weights of damping.

        The weight of a plain residual is known to be 1, which leaves one right coefficient.
        Otherwise the implied weights must not exceed 1.
        """
        jacobians = {site: static.fit.jacobian for site, static in statics.items()}
        for site, static in statics.items():
            if is_plain_residual(site, static.fit):
                assert static.transfer is not None
                slope = get_magnitude(static.fit.jacobian)
                undamped = {**statics, site: static._replace(transfer=None)}
                reaction = get_magnitude(self._solve_linear_sites(undamped, jacobians)[site])
                actual = 1 - slope / np.float64(get_magnitude(static.transfer))
                expected = -slope * reaction
                scale = max(abs(expected), MIN_LOOP_GAIN)
                return [create_reading(FIXED_POINT, ONSAGER, actual, expected, scale)]
        self._solve_linear_sites(statics, jacobians)
        return [_read_implied_weight(site, statics[site].fit, jacobians[site]) for site in statics]

    def read(self) -> list[Reading]:
        sites = list(self._one_step_fits)
        statics = {site: self._measure_site(site) for site in sites}
        jacobians = {site: static.fit.jacobian for site, static in statics.items()}
        one_step = self._compute_reactions(sites, jacobians)
        nonlinear = [site for site in sites if statics[site].transfer is None]
        if any(site not in one_step for site in sites):
            return [create_reading(FIXED_POINT, ONSAGER, np.nan, 0, 1)]
        if not nonlinear:
            return self._read_linear_sides(statics)
        coefficients = {}
        for site in nonlinear:
            reaction = one_step[site] if one_step[site].any() else np.ones_like(one_step[site])
            static_weights = self._fit_static_weights(site, statics[site], reaction)
            if static_weights is None:
                return []
            weight, factor = static_weights
            coefficients[site] = factor * get_magnitude(reaction)
            jacobians[site] = jacobians[site] / weight
        reactions = self._solve_linear_sites(statics, jacobians)
        linear = [site for site in sites if statics[site].transfer is not None]
        if linear:  # the one condition that remains is that on the Onsager term
            coefficient = coefficients[nonlinear[0]]
            expected = abs(coefficient * get_magnitude(reactions[linear[0]]))
            actual = expected + 1 - coefficient / np.float64(get_magnitude(reactions[nonlinear[0]]))
            return [
                create_reading(FIXED_POINT, ONSAGER, actual, expected, max(expected, MIN_LOOP_GAIN))
            ]
        return [
            self._compare(site, statics[site], coefficients[site], reactions) for site in nonlinear
        ]

    def _compare(
        self, site: Site, static: _StaticSite, coefficient: float, reactions: dict[Site, np.ndarray]
    ) -> Reading:
        reaction, quantity = get_magnitude(reactions[site]), get_quantity(self._prober, site)
        sign, scale = np.sign(reaction) or 1, get_error_scale(reaction, static.fit)
        return create_reading(FIXED_POINT, quantity, sign * coefficient, sign * reaction, scale)


def _read_implied_weight(site: Site, fit: SiteFit, static_jacobian: np.ndarray) -> Reading:
    weight = float(get_magnitude(fit.jacobian) / np.float64(get_magnitude(static_jacobian)))
    part = "estimate" if site.space == COLUMNS else "residual"
    return Reading(FIXED_POINT, DAMPING_WEIGHT, part, weight, 1.0, 1.0, 0.0, 1.0)


def _read_step(
    prober: Prober, reactions: Reactions, weights: dict[str, float], last_step: int
) -> list[Reading]:
    """Read the last step up to `last_step` whose results the solver does not discard."""
    for step in range(last_step, last_step - _MAX_DISCARDED_STEP_COUNT, -1):
        probes = {site: prober.sample_probe(site) for site in prober.sites if site.step == step}
        fits = {
            site: fit_jacobian(prober, site, probe, prober.apply_jacobian(site, probe))
            for site, probe in probes.items()
        }
        if fits and all(fit.slope for fit in fits.values()):
            return _StaticResponse(prober, reactions, weights, fits).read()
    return []


def read_fixed_point(
    prober: Prober, reactions: Reactions, weights: dict[str, float]
) -> list[Reading]:
    """Return the readings at convergence, or at the run's end, each with an earlier one.

    `weights` holds the weight of the new value in each space, as measured before convergence.
    """
    changes, last_step = _compute_step_changes(prober), prober.sites[-1].step - 1

    def find_last_step_above(limit: float, default: int) -> int:
        steps = [step for step, change in changes.items() if change > limit]
        return max([default, *steps])

    tolerance = _CONVERGENCE_TOLERANCE * min(weights.values())
    converged_step = find_last_step_above(tolerance, _MIN_STEP_COUNT - 1) + 1
    if converged_step <= last_step:
        readings = earlier = _read_step(prober, reactions, weights, converged_step)
    else:
        limit = _EARLIER_CHANGE_RATIO * changes.get(last_step, np.inf)
        earlier_step = find_last_step_above(limit, round(_EARLIER_FRACTION * last_step))
        readings, earlier = (
            _read_step(prober, reactions, weights, step)
            for step in (last_step, min(earlier_step, last_step - 1))
        )
    return readings + [each._replace(part=f"{each.part} {EARLIER}".strip()) for each in earlier]

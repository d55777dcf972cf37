"""Read every site of an undamped solver from five replays, however many steps it has.

With the reactions fed back, a correct solver forgets a perturbation after one step. So one replay
can perturb every third site, and what the next site still receives is the error of its coefficient.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ampverify.worker.recording.jacobians import (
    average_jacobians,
    combine_probes,
    fit_jacobian,
    fit_linear_map,
    sample_scalar_responses,
    summarize_response,
)
from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.reactions import Reactions
from ampverify.worker.recording.readings import SiteFit, get_error_scale, has_linear_source
from ampverify.worker.recording.regression import (
    SIGNIFICANCE,
    compute_norm,
    fit_weights,
    is_saturated,
)
from ampverify.worker.recording.sites import Site
from ampverify.worker.recording.tape import Responses

# The slots after an impulse: its response, the response of the memory term, and one that is empty.
_STRIDE = 3
# Averages such as a threshold leave about n^-1/2 of a response unexplained.
MAX_MISFIT = 0.3
MIN_DAMPING = 0.002  # a weight within this distance of 1 is no damping
_LEAKAGE = 0.2  # of a wrong coefficient into the test for damping
# Damping is certain at one site if it is this strong and explains this much of the misfit. Weaker
# signs of it, which a kink or a changed count can cause, must last for several steps.
_CLEAR_DAMPING, _CLEAR_MISFIT_RATIO, _PERSISTENT_STEP_COUNT = 0.02, 0.1, 3
# A short window may hold one burst of the solver's averages, which a long replay would amplify.
_MAX_AMPLIFICATION, _WINDOW_AMPLIFICATION_FACTOR = 100, 30
_MAX_EMPTY_SLOT_RATIO = 0.5
_WINDOW_STEP_COUNT = 5
_MAX_UNREAD_COUNT = 2  # with more, each site gets replays of its own
_WINDOW_OVERLAP = 4  # sites: those that the tests of the first site of a window refer to


class _Residual(NamedTuple):
    """The part of the feedback that the solver does not cancel."""

    coefficient: np.ndarray
    standard_error: float
    is_explained: bool
    is_clearly_damped: bool = False
    is_suspect: bool = False  # an old value has a significant weight, however small


class _Responses:
    """The three replays with an impulse at every third site, and the feedback that they used."""

    def __init__(self, prober: Prober, coefficients: dict[Site, np.ndarray]) -> None:
        self.prober, self.coefficients = prober, coefficients
        self.probes = {site: prober.sample_probe(site) for site in prober.sites}
        self._phases = {site: index % _STRIDE for index, site in enumerate(prober.sites)}
        self._replays = [
            prober.respond(
                {s: self.probes[s] for s in prober.sites[phase::_STRIDE]}, self.feed_back
            )
            for phase in range(_STRIDE)
        ]

    def feed_back(self, site: Site, _responses: Responses) -> np.ndarray | None:
        return self.coefficients.get(site)

    def get(self, perturbed: Site, observed: Site) -> np.ndarray:
        return self.prober.get_response(self._replays[self._phases[perturbed]], observed.query)

    def list_other_responses(self, site: Site, *excluded: Site | None) -> list[np.ndarray]:
        """Return the responses at `site` in the replays that perturb neither it nor `excluded`."""
        phases = {self._phases[other] for other in (site, *excluded) if other}
        responses = [self._replays[k][site.query] for k in range(_STRIDE) if k not in phases]
        return [response for response in responses if response is not None]

    def list_nuisances(self, site: Site, previous: Site) -> list[np.ndarray]:
        """The empty slot shows how the solver's averages, such as a variance, move the query."""
        responses = self.list_other_responses(site, previous)
        if not responses:  # no impulse precedes the first sites
            responses = list(
                sample_scalar_responses(self.prober, previous, [site], self.feed_back).values()
            )
        return self.prober.list_nuisances(site) + responses

    def is_disturbed(self, site: Site, previous: Site) -> bool:
        """Whether changed averages dominate the replays, as when a count or a clip changes."""
        others = self.list_other_responses(site, previous) + self.list_other_responses(previous)
        own = min(compute_norm(self.get(each, each)) for each in (site, previous))
        return any(compute_norm(response) > _MAX_EMPTY_SLOT_RATIO * own for response in others)


def _apply_jacobians(
    responses: _Responses, memories: dict[Site, np.ndarray]
) -> dict[Site, list[np.ndarray]]:
    """Return the response to each column of a site's memory, entered in each column in turn."""
    prober = responses.prober
    images: dict[Site, list[np.ndarray]] = {site: [] for site in memories}
    if not memories:
        return images
    column_count = next(iter(memories.values())).shape[1]
    sizes = {s: compute_norm(memories[s]) / compute_norm(responses.probes[s]) for s in memories}
    for unit in np.eye(column_count**2).reshape(-1, column_count, column_count):
        impulses = {site: memory.dot(unit / sizes[site]) for site, memory in memories.items()}
        replay = prober.respond(impulses, responses.feed_back)
        for site in memories:
            images[site].append(sizes[site] * prober.get_distinct_response(replay, site.query))
    return images


def _fit_linear_residual(
    responses: _Responses, site: Site, previous: Site, fit: SiteFit
) -> _Residual:
    memory, response = responses.get(previous, previous), responses.get(previous, site)
    matrix, misfit = fit_linear_map(responses.prober, site, response, memory)
    image_norm = fit.slope * compute_norm(memory)
    scale = get_error_scale(get_magnitude(responses.coefficients[site]), fit)
    standard_error = misfit / image_norm / memory.size**0.5
    is_explained = bool(misfit < MAX_MISFIT * scale * image_norm)
    return _Residual(matrix @ fit.invert_jacobian(), standard_error, is_explained)


def _fit_residual(
    responses: _Responses,
    site: Site,
    fit: SiteFit,
    images: list[np.ndarray],
    all_nuisances: list[np.ndarray],
) -> _Residual:
    previous = responses.prober.get_previous(site)
    assert previous
    memory, response = responses.get(previous, previous), responses.get(previous, site)
    scale = get_error_scale(get_magnitude(responses.coefficients[site]), fit)
    column_count = memory.shape[1]
    # What a damped input would pass on, as far as the diagonal of the Jacobian shows it.
    old_input = responses.get(site, site) / responses.probes[site] * responses.probes[previous]
    fits, old_weight, is_clearly_damped = [], 0.0, False
    for block in responses.prober.get_blocks(site):
        features = [image[block] for image in images]
        nuisances = [nuisance[block] for nuisance in all_nuisances]
        # A combination of columns that the response cannot identify counts as right.
        prior = dict.fromkeys(range(len(features)), 0.0) if len(features) > 1 else None
        plain = fit_weights(response[block], features, nuisances, prior, scale)
        fits.append(plain)
        if plain.residual_norm < MIN_DAMPING / 10 * compute_norm(memory[block]):
            continue  # nothing is left for damping to explain
        leakage = _LEAKAGE * np.abs(plain.weights).max() * fit.slope
        leakage += responses.prober.ensemble.tolerance
        if column_count > 1:  # a changed k x k average has more directions than the nuisances
            leakage += _CLEAR_DAMPING
        for old_value in (memory, old_input):
            damped = fit_weights(response[block], [old_value[block]], features + nuisances)
            if damped.is_significant(0, MIN_DAMPING + leakage):
                old_weight = max(old_weight, abs(damped.weights[0]) - leakage)
                is_clearly_damped |= (
                    damped.weights[0] > _CLEAR_DAMPING
                    and damped.residual_norm < _CLEAR_MISFIT_RATIO * plain.residual_norm
                )
    misfit = np.linalg.norm([each.residual_norm for each in fits])
    limit = MAX_MISFIT * scale * max(map(compute_norm, images)) * column_count
    return _Residual(
        np.array([each.weights.reshape(column_count, column_count) for each in fits]),
        max(each.standard_errors.max() for each in fits),
        bool(misfit < limit and old_weight < _CLEAR_DAMPING),
        bool(is_clearly_damped),
        old_weight > 0,
    )


def _measure_late_response(
    responses: _Responses, site: Site, fits: dict[Site, SiteFit], gains: dict[Site, float]
) -> float:
    """Return the weight with which an impulse reaches a query that it should not reach, or 0."""
    prober, probe = responses.prober, responses.probes[site]
    start = prober.sites.index(site)
    same_side = [
        other for other in prober.sites[start + 1 : start + 5] if other.space == site.space
    ]
    leakage = 0.0
    for other in same_side[:2]:
        if prober.get_previous(other) == site:
            leakage = gains.get(other, 0.0)
            continue
        minimum = (
            MIN_DAMPING + prober.ensemble.tolerance + _STRIDE * leakage * gains.get(other, 0.0)
        )
        unit = max(abs(get_magnitude(fits[site].jacobian)), _LEAKAGE * fits[site].slope)
        minimum *= unit
        response = responses.get(site, other)
        if abs(np.vdot(probe, response)) < minimum * compute_norm(probe) ** 2:
            continue
        # The probe is the regressor, since a few steep coordinates can dominate a response.
        nuisances = prober.list_nuisances(other) + responses.list_other_responses(other, site)
        fit = fit_weights(response, [probe], nuisances)
        if fit.is_significant(0, minimum):
            return (abs(fit.weights[0]) - minimum) / unit
    return 0.0


def _group_nonlinear_sites(fits: dict[Site, SiteFit]) -> list[list[Site]]:
    """Return the responsive nonlinear sites of each space that has any."""
    sites = [site for site, fit in fits.items() if fit.slope and not fit.is_linear]
    spaces = sorted({site.space for site in sites})
    return [[site for site in sites if site.space == space] for space in spaces]


def _refine_jacobians(
    responses: _Responses,
    fits: dict[Site, SiteFit],
    first_probes: dict[Site, np.ndarray],
    first_replay: Responses,
    average_images: dict[Site, list[np.ndarray]],
) -> dict[Site, SiteFit]:
    """Pair each nonlinear site's probe with that of the first replay, and add more if needed."""
    prober, refined = responses.prober, dict(fits)

    def cancel_memory(site: Site, _responses: Responses) -> np.ndarray | None:
        """The fitted coefficient passes on less of the previous probe than the rough reaction."""
        is_read = fits[site].coefficient is not None and not fits[site].is_unread
        return fits[site].coefficient if is_read else responses.coefficients.get(site)

    for sites in _group_nonlinear_sites(fits):
        nuisances = {s: prober.list_nuisances(s) + responses.list_other_responses(s) for s in sites}
        for site in sites:
            nuisances[site] += average_images.get(site, [])
        known = {}
        if fits[sites[0]].jacobian.shape[1] == 1 and not prober.run.tape.is_complex:
            for site in sites:
                probes = responses.probes[site], first_probes[site]
                changes = responses.get(site, site), prober.get_response(first_replay, site.query)
                known[site] = combine_probes(prober, site, probes, changes, nuisances[site])
        averages = average_jacobians(prober, nuisances, cancel_memory, known=known)
        for site, jacobian in averages.values.items():
            refined[site] = fits[site]._replace(
                jacobian=jacobian, is_separable=averages.is_separable
            )
    return refined


def _is_persistent(sites: list[Site], suspects: set[Site]) -> bool:
    """Whether `suspects` holds several consecutive sites of one space, or all of a short run."""
    for space in {site.space for site in suspects}:
        flags = [site in suspects for site in sites if site.space == space]
        count = min(_PERSISTENT_STEP_COUNT, max(len(flags) - 2, 1))
        if any(all(flags[start : start + count]) for start in range(len(flags) - count + 1)):
            return True
    return False


def _find_residual_damping(
    prober: Prober, fits: dict[Site, SiteFit], reactions: dict[Site, np.ndarray]
) -> dict[Site, float]:
    """Damping of a linear residual looks like its Onsager term, and shows on the other side."""
    deviations = {}
    for site, fit in fits.items():
        if (
            fit.coefficient is not None
            and not fit.is_unread
            and has_linear_source(prober, site, fits)
        ):
            expected = np.float64(get_magnitude(reactions[site]))
            deviation = abs(get_magnitude(fit.coefficient) - expected)
            if deviation > max(
                (MIN_DAMPING + prober.ensemble.tolerance) * abs(expected),
                SIGNIFICANCE * fit.standard_error,
            ):
                deviations[site] = float(deviation / abs(expected))
    return deviations


def _fit_rough_jacobian(
    prober: Prober, site: Site, probe: np.ndarray, replay: Responses
) -> SiteFit:
    """With its memory as a regressor, a linear site is exact even if every site is perturbed."""
    memory = None if site.memory is None else replay[site.memory]
    response = prober.get_response(replay, site.query)
    return fit_jacobian(prober, site, probe, response, [] if memory is None else [memory])


def _fit_window(
    prober: Prober, reactions: Reactions, max_change: float, errors: dict[str, np.ndarray]
) -> dict[Site, SiteFit] | None:
    """`max_change` is the relative change of a query beyond which the feedback has diverged.

    `errors` holds the solver's usual error in each space, which is fed back with the reactions.
    """
    first_probes = {site: prober.sample_probe(site) for site in prober.sites}
    estimate_reaction = reactions.create_feedback(first_probes)

    def estimate_coefficient(site: Site, responses: Responses) -> np.ndarray | None:
        reaction = estimate_reaction(site, responses)
        return None if reaction is None else reaction + errors.get(site.space, 0)

    first_replay = prober.respond(first_probes, estimate_coefficient)
    fits = {
        s: _fit_rough_jacobian(prober, s, probe, first_replay) for s, probe in first_probes.items()
    }
    rough = reactions.compute({site: fit.jacobian for site, fit in fits.items()})
    feedback = {
        site: reaction + errors.get(site.space, 0)
        for site, reaction in rough.items()
        if site in fits and np.isfinite(reaction).all()
    }
    responses = _Responses(prober, feedback)
    for site in prober.sites:
        replays = responses.get(site, site), prober.get_response(first_replay, site.query)
        limit = max_change * compute_norm(prober.get_query(site.query))
        if not all(compute_norm(response) <= limit for response in replays):
            return None
        if not fits[site].is_linear:
            fits[site] = summarize_response(
                prober, site, responses.probes[site], responses.get(site, site)
            )
    pairs = [(site, prober.get_previous(site)) for site in feedback if fits[site].slope]
    previous_sites = {
        site: previous for site, previous in pairs if previous and fits[previous].slope
    }
    memories = {
        site: prober.remove_nuisances(previous, responses.get(previous, previous))
        for site, previous in previous_sites.items()
        if not fits[site].is_linear
    }
    images, gains, suspects = _apply_jacobians(responses, memories), {}, set()
    # A changed k x k average, such as a Gram matrix, moves the input along the memory's columns.
    iterates = {s: prober.get_query(previous_sites[s].query) for s in memories}
    average_images = _apply_jacobians(
        responses, {site: iterate for site, iterate in iterates.items() if iterate.shape[1] > 1}
    )
    for site, previous in previous_sites.items():
        fit = fits[site]
        if fit.is_linear:
            residual = _fit_linear_residual(responses, site, previous, fit)
        elif not any(image.any() for image in images[site]):
            continue
        else:
            nuisances = responses.list_nuisances(site, previous) + average_images.get(site, [])
            residual = _fit_residual(responses, site, fit, images[site], nuisances)
        gains[site] = float(np.abs(residual.coefficient).max()) * fit.slope
        if residual.is_explained:
            coefficient = feedback[site] - residual.coefficient
            fits[site] = fit._replace(
                coefficient=coefficient, standard_error=residual.standard_error
            )
            if residual.is_suspect:
                suspects.add(site)
        elif not responses.is_disturbed(site, previous) and (
            fits[previous].is_saturated or any(map(is_saturated, images.get(site, [])[:1]))
        ):
            fits[site] = fit._replace(is_saturated=True)
        elif residual.is_clearly_damped:
            return None
        else:
            fits[site] = fit._replace(coefficient=np.nan * feedback[site])
            if responses.is_disturbed(site, previous):
                continue
            suspects.add(site)
    active = [site for site, fit in fits.items() if fit.slope and not fit.is_saturated]
    late_weights = {site: _measure_late_response(responses, site, fits, gains) for site in active}
    late = {site for site, weight in late_weights.items() if weight}
    deviations = _find_residual_damping(
        prober, fits, reactions.compute({s: f.jacobian for s, f in fits.items()})
    )
    if any(_is_persistent(prober.sites, each) for each in (suspects | set(deviations), late)):
        return None
    if max((*deviations.values(), *late_weights.values()), default=0) > _CLEAR_DAMPING:
        return None
    return _refine_jacobians(responses, fits, first_probes, first_replay, average_images)


def _estimate_usual_errors(
    fits: dict[Site, SiteFit], reactions: Reactions
) -> dict[str, np.ndarray]:
    """Return the median of the coefficient less the reaction, in each space."""
    errors: dict[str, list[np.ndarray]] = {}
    for site, reaction in reactions.compute({s: fit.jacobian for s, fit in fits.items()}).items():
        coefficient = fits[site].coefficient if site in fits else None
        if coefficient is not None:
            errors.setdefault(site.space, []).append((coefficient - reaction).real)
    return {space: np.median(values, axis=0) for space, values in errors.items()}


def fit_undamped_sites(prober: Prober, reactions: Reactions) -> dict[Site, SiteFit] | None:
    """Return the fit at each site, or None if the solver has memory beyond its Onsager term.

    A change of the solver's averages, or what a wrong coefficient passes on, can grow from step to
    step in a replay. If that hides some sites, the run is read again in short windows.
    """
    max_change = _MAX_AMPLIFICATION * prober.step_size
    sites, fits = prober.sites, _fit_window(prober, reactions, max_change, {})
    if fits and not any(fit.is_unread for fit in fits.values()):
        return fits
    length = _WINDOW_STEP_COUNT * len({site.space for site in sites})
    merged = {site: fit for site, fit in (fits or {}).items() if not fit.is_unread}
    for start in range(0, len(sites), length):
        missing = [site for site in sites[start : start + length] if site not in merged]
        if missing:
            window = prober.restrict(sites[max(start - _WINDOW_OVERLAP, 0) : start + length])
            earlier_fits = {site: merged[site] for site in sites[:start] if site in merged}
            errors = _estimate_usual_errors(earlier_fits, reactions)
            window_fits = _fit_window(
                window, reactions, _WINDOW_AMPLIFICATION_FACTOR * max_change, errors
            )
            if window_fits is None:
                return None
            merged.update({site: window_fits[site] for site in missing})
    if sum(fit.is_unread for fit in merged.values()) > _MAX_UNREAD_COUNT:
        return None
    return {site: merged[site] for site in sites}

"""Read the sites of a solver that has memory beyond its Onsager term, one replay at a time.

The form fitted at each site covers the usual ways to damp:

    input = result - coefficient * (memory + hidden * older memory) + input_weight * last input
    query = f(input) + query_weight * last query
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
from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.reactions import Reactions
from ampverify.worker.recording.readings import SiteFit, get_error_scale, is_plain_residual
from ampverify.worker.recording.regression import (
    Fit,
    compute_norm,
    compute_rms,
    fit_weights,
    is_saturated,
)
from ampverify.worker.recording.sites import Site
from ampverify.worker.recording.undamped import MAX_MISFIT, MIN_DAMPING

# How far a damping weight is taken to move in one step, where the responses cannot identify it.
_WEIGHT_DRIFT = 0.05
_MAX_HIDDEN_WEIGHT = 0.98
_MIN_LOCAL_FRACTION = 0.8  # of a response; a smooth average takes only about n^-1/2 of it
_MAX_VAMP_MISFIT = 1.0  # VAMP's variances respond about as strongly as its iterates do


class DampingWeights(NamedTuple):
    """The weights of old values at one site. All are 0 for an undamped solver."""

    query: float = 0.0
    input: float = 0.0
    hidden: float = 0.0
    # The weight of the last result outside the function, as in VAMP with a damped estimate.
    direct: float = 0.0


class _Impulse(NamedTuple):
    """A perturbation of one site's result, and the responses of its query and of the next two."""

    probe: np.ndarray
    responses: dict[Site, np.ndarray]


def _apply_impulses(prober: Prober) -> dict[Site, _Impulse]:
    """Each space has one probe, so each Jacobian is known on its neighbours' probe too."""
    impulses, signs = {}, {}
    for index, site in enumerate(prober.sites):
        if site.space not in signs:
            signs[site.space] = prober.sample_probe(site) / prober.get_amplitude(site)
        probe = prober.get_amplitude(site) * signs[site.space]
        observed = [other for other in prober.sites[index:] if other.space == site.space][:3]
        replay = prober.respond({site: probe}, last_index=observed[-1].query)
        responses = {other: prober.get_response(replay, other.query) for other in observed}
        impulses[site] = _Impulse(probe, responses)
    return impulses


class _SiteReader:
    def __init__(self, prober: Prober, is_rotational: bool) -> None:
        self.prober, self._is_rotational = prober, is_rotational
        self.impulses = _apply_impulses(prober)
        self.fits = {
            site: fit_jacobian(prober, site, impulse.probe, impulse.responses[site])
            for site, impulse in self.impulses.items()
        }
        self.weights: dict[Site, DampingWeights] = {}
        self._nuisances = {site: prober.list_nuisances(site) for site in prober.sites}
        for site, fit in self.fits.items():
            if fit.slope > 0 and not fit.is_linear:
                observed = list(self.impulses[site].responses)
                for other, response in sample_scalar_responses(prober, site, observed).items():
                    self._nuisances[other].append(response)
                if is_rotational:  # VAMP's divergence is judged exactly, even under damping
                    averages = average_jacobians(prober, {site: self._nuisances[site]}, None)
                    self.fits[site] = fit._replace(
                        jacobian=averages.values[site], is_separable=averages.is_separable
                    )

    def _is_dominated_by_scalar(self, site: Site) -> bool:
        """Whether a scalar, such as a probed divergence at a kink, dominates a site's response."""
        response = self.impulses[site].responses[site]
        remainder = self.prober.remove_nuisances(site, response)
        return bool(compute_norm(remainder) < _MIN_LOCAL_FRACTION * compute_norm(response))

    def _get_probe_image(self, site: Site, origin: Site) -> np.ndarray:
        """Return the Jacobian of `site` applied to the probe of `origin`."""
        ratio = self.prober.get_amplitude(origin) / self.prober.get_amplitude(site)
        return ratio * self.impulses[site].responses[site]

    def _fit_with_damping(
        self, site: Site, origin: Site, adjacent: Site, images: list[np.ndarray]
    ) -> tuple[Fit, DampingWeights]:
        """Fit the response to an impulse at `origin`. `adjacent` precedes `site` in its space."""
        impulse, carried = self.impulses[origin], self.weights.get(adjacent, DampingWeights())
        features = [impulse.responses[adjacent], self._get_probe_image(site, origin)]
        prior = {0: carried.query, 1: carried.input if origin == adjacent else carried.input**2}
        if self._is_rotational:
            features.append(impulse.probe * self.fits[site].slope)
            prior[2] = carried.direct
        count = len(features)
        nuisances = self._nuisances[site]
        fit = fit_weights(
            impulse.responses[site], features + images, nuisances, prior, _WEIGHT_DRIFT
        )
        # A weight is dropped unless it is significant now, or was when it could be identified.
        kept = [k for k in range(count) if prior[k] or fit.is_significant(k, MIN_DAMPING)]
        joint = fit_weights(impulse.responses[site], features[:1] + images, nuisances)
        if not kept and joint.is_significant(0, MIN_DAMPING):
            kept = [0]
        if len(kept) < count:
            reduced = {position: prior[k] for position, k in enumerate(kept)}
            chosen = [features[k] for k in kept] + images
            fit = fit_weights(impulse.responses[site], chosen, nuisances, reduced, _WEIGHT_DRIFT)
        values = dict(zip(kept, fit.weights))
        weights = DampingWeights(values.get(0, 0.0), values.get(1, 0.0), 0.0, values.get(2, 0.0))
        return fit, weights

    def _fit_hidden_weight(
        self, site: Site, previous: Site, coefficient: np.ndarray, unit: np.ndarray
    ) -> float:
        """Fit what remains of the response two steps after an impulse, as a multiple of `unit`."""
        prober, older = self.prober, self.prober.get_previous(previous)
        earlier_coefficient = self.fits[previous].coefficient
        if older is None or earlier_coefficient is None or not self.fits[older].slope:
            return 0.0
        impulse, weights = self.impulses[older], self.weights[site]
        first, second = impulse.responses[older], impulse.responses[previous]
        earlier_input = self.weights[previous].input * impulse.probe
        earlier_input -= prober.apply_coefficient(site, earlier_coefficient, first)
        change = weights.input * earlier_input - prober.apply_coefficient(site, coefficient, second)
        remainder = impulse.responses[site] - prober.apply_jacobian(site, change)
        remainder -= weights.query * second + weights.direct * self.fits[site].slope * earlier_input
        image = prober.apply_jacobian(site, -prober.apply_coefficient(site, unit, first))
        fit = fit_weights(remainder, [image], self._nuisances[site])
        if not fit.is_significant(0, 2 * MIN_DAMPING):
            return 0.0
        weight = float(fit.weights[0])
        return weight if self._is_rotational else min(max(weight, 0), _MAX_HIDDEN_WEIGHT)

    def read_site(self, site: Site, adjacent: Site | None, reaction: np.ndarray | None) -> None:
        prober, fit, previous = self.prober, self.fits[site], self.prober.get_previous(site)
        self.weights[site] = self.weights.get(adjacent or site, DampingWeights())
        if adjacent is None or not (fit.slope > 0 and self.fits[adjacent].slope > 0):
            return
        if is_saturated(self.impulses[adjacent].responses[adjacent]):
            self.fits[site] = fit._replace(is_saturated=True)
            return
        if self._is_rotational and reaction is not None and self._is_dominated_by_scalar(adjacent):
            self.fits[site] = fit._replace(coefficient=np.nan * reaction)
            return
        if adjacent != previous and not fit.is_linear:  # a symmetric iteration
            self.weights[site] = self._fit_with_damping(site, adjacent, adjacent, [])[1]
        if previous is None or reaction is None or not self.fits[previous].slope > 0:
            return
        memory, response = (self.impulses[previous].responses[s] for s in (previous, site))
        magnitude = get_magnitude(reaction)
        scale = get_error_scale(magnitude, fit)
        if fit.is_linear:
            matrix, misfit = fit_linear_map(prober, site, response, memory)
            coefficient = -matrix @ fit.invert_jacobian()
            standard_error = 0.0
            image_norm = fit.slope * compute_norm(memory)
            source = prober.get_source(site)
            if source and is_plain_residual(source, self.fits[source]):
                # The residual is undamped, so the excess is the weight of the old estimate.
                old_weight = get_magnitude((reaction - coefficient) @ fit.jacobian)
                coefficient, self.weights[site] = reaction, DampingWeights(query=old_weight)
        else:
            direction = reaction / magnitude if reaction.size > 1 else np.ones_like(reaction)
            image = prober.apply_jacobian(site, prober.apply_coefficient(site, direction, memory))
            if not image.any():
                return
            joint, weights = self._fit_with_damping(site, previous, adjacent, [image])
            coefficient, image_norm = -joint.weights[-1] * direction, compute_norm(image)
            misfit, standard_error = (
                joint.residual_norm,
                joint.residual_norm / image_norm / memory.size**0.5,
            )
            if adjacent == previous:
                self.weights[site] = weights
                unit = reaction if self._is_rotational else coefficient
                hidden = self._fit_hidden_weight(site, previous, coefficient, unit)
                self.weights[site] = weights._replace(hidden=hidden)
        max_misfit = _MAX_VAMP_MISFIT if self._is_rotational else MAX_MISFIT
        if not misfit < max_misfit * max(scale * image_norm, compute_rms(response)):
            coefficient = np.nan * coefficient
            self.weights[site] = self.weights[adjacent]
        self.fits[site] = fit._replace(coefficient=coefficient, standard_error=standard_error)


def fit_damped_sites(
    prober: Prober, reactions: Reactions
) -> tuple[dict[Site, SiteFit], dict[Site, DampingWeights]]:
    """Return the fit and the damping weights at each site."""
    reader = _SiteReader(prober, reactions.gains is not None)
    expected = reactions.compute({site: fit.jacobian for site, fit in reader.fits.items()})
    latest: dict[str, Site] = {}
    for site in prober.sites:
        reader.read_site(site, latest.get(site.space), expected.get(site))
        latest[site.space] = site
    return reader.fits, reader.weights

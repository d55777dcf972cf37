"""The range of coefficients that a damped solver may use before it converges.

Damping a variance along with the iterates changes the coefficients during the transient, and
packages differ in which variances they damp. Each convention mixes the current reaction with older
values, by the measured weights. All of them agree at the fixed point.
"""

from __future__ import annotations

import math

from ampverify.worker.recording.damped import DampingWeights
from ampverify.worker.recording.first_coefficient import is_first_coefficient
from ampverify.worker.recording.lineage import COLUMNS
from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.readings import SiteFit, has_linear_source
from ampverify.worker.recording.regression import SIGNIFICANCE, compute_norm
from ampverify.worker.recording.sites import Site
from ampverify.worker.recording.undamped import MIN_DAMPING

MIN_WEIGHT = 0.02  # heavier damping is treated as this weight


def _clip_weight(weight: float) -> float:
    if not abs(weight - 1) >= MIN_DAMPING:
        return 1.0
    return max(min(weight, 1 / weight) if weight > 0 else 0.0, MIN_WEIGHT)


class DampingConventions:
    """Weights are those of the new value, so 1 means undamped."""

    def __init__(
        self,
        prober: Prober,
        fits: dict[Site, SiteFit],
        weights: dict[Site, DampingWeights],
        reactions: dict[Site, float],
    ) -> None:
        self._prober, self._fits, self._weights, self._reactions = prober, fits, weights, reactions
        self.gains = {site: self._compute_gain(site) for site in fits}
        # Old values persist, so the heaviest damping so far bounds the effect on a coefficient.
        self.min_weights: dict[Site, float] = {}
        sites, own = prober.sites, [self._compute_min_weight(site) for site in prober.sites]
        for site in sites:
            # Damping is first seen one or two steps after it first acts.
            horizon = max(site.step + 1, 4)
            self.min_weights[site] = min(w for s, w in zip(sites, own) if s.step <= horizon)

    def _get_coefficient(self, site: Site | None) -> float:
        coefficient = None if site is None else self._fits[site].coefficient
        return math.nan if coefficient is None else get_magnitude(coefficient)

    def _compute_gain(self, site: Site) -> float:
        """Return the weight of the new residual, or NaN if `site` does not measure one."""
        coefficient = self._get_coefficient(site)
        if not has_linear_source(self._prober, site, self._fits) or not coefficient:
            return math.nan
        reaction = self._reactions[site] * (1 - self._weights[site].hidden)
        if abs(reaction - coefficient) < SIGNIFICANCE * self._fits[site].standard_error:
            return 1.0
        return reaction / coefficient

    def _compute_min_weight(self, site: Site) -> float:
        weights = self._weights[site]
        candidates = (
            (1 - weights.query) * (1 - weights.input),
            1 - weights.hidden,
            1 - abs(weights.direct),
            self.gains[site],
        )
        return min(map(_clip_weight, candidates))

    def _get_energy_ratio(self, site: Site) -> float:
        """Return the factor by which the scale of the memory can have changed in one step."""
        previous = self._prober.get_previous(site)
        if previous is None or previous.memory is None:
            return math.inf
        new, old = (
            compute_norm(self._prober.get_query(k)) for k in (previous.query, previous.memory)
        )
        return max(new / old, old / new) ** 2 if new and old else math.inf

    def _get_residual_weight(self, site: Site) -> float:
        """Return the least weight that the new residual can have at the linear `site`."""
        nearby = [other for other in self._fits if abs(other.step - site.step) <= 2]
        measured = [
            min(_clip_weight(self.gains[other]), _clip_weight(1 - self._weights[other].hidden))
            for other in nearby
        ]
        return 1.0 if min(measured) == 1 else self.min_weights[site]

    def get_bounds(self, site: Site) -> tuple[float, float]:
        """Return the range of valid coefficients at `site`, for a matrix of independent entries."""
        reaction, weight = self._reactions[site], self.min_weights[site]
        if weight == 1:
            return reaction, reaction
        previous, fit = self._prober.get_previous(site), self._fits[site]
        old = abs(self._get_coefficient(previous))
        largest_old = old * self._get_energy_ratio(site) if old > 0 else math.inf
        size = abs(reaction)
        if fit.is_linear and site.space != COLUMNS:
            lower, upper = self._get_linear_bounds(site, largest_old)
        else:
            # A precision may be damped as a variance, whose old value can be arbitrarily large.
            smallest_old = old / self._get_energy_ratio(site) if old > 0 else 0.0
            harmonic = size * smallest_old / (weight * smallest_old + (1 - weight) * size or 1)
            lower = weight * min(size, harmonic) if reaction < 0 else weight * size
            upper = (size + (1 - weight) * largest_old) / weight
        return (lower, upper) if reaction >= 0 else (-upper, -lower)

    def _get_linear_bounds(self, site: Site, largest_old: float) -> tuple[float, float]:
        """The coefficient of a linear site also holds the damping of its residual."""
        previous, weight = self._prober.get_previous(site), self.min_weights[site]
        size, slope = abs(self._reactions[site]), self._fits[site].slope
        residual_weight = self._get_residual_weight(site)
        # A variance is at most the total variance, which is the inverse of the slope.
        earlier_slope = (self._fits[previous].slope if previous else 0) or slope
        largest_old = max(largest_old, 1 / earlier_slope)
        upper = max(size / weight, size + (1 - weight) * largest_old)
        upper += (1 - residual_weight) / min(slope, earlier_slope)
        lower = size * residual_weight
        if is_first_coefficient(self._prober, site, self._fits):
            lower *= weight  # a damped Onsager term carries part of it into the next step's y
        if any(gain > 1 + MIN_DAMPING for gain in self.gains.values()):  # over-relaxation
            lower -= (1 / residual_weight - 1) / min(slope, earlier_slope)
        return lower, upper

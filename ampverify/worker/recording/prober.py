"""Perturb the results at chosen sites of a recording, and return the responses."""

from __future__ import annotations

import copy
from typing import Any, Callable, Optional, Sequence

import numpy as np

from ampverify.worker.recording.recorded_run import Ensemble, RecordedRun
from ampverify.worker.recording.regression import compute_norm, compute_residual, compute_rms
from ampverify.worker.recording.sites import Site
from ampverify.worker.recording.tape import Responses

# (site, responses so far) -> the coefficient by which the change of its memory is fed back.
Feedback = Callable[[Site, Responses], Optional[np.ndarray]]

_MIN_SECANT_LENGTH = 1e-5  # relative; a shorter one may be float32 rounding
_FINE_ROUNDING, _COARSE_ROUNDING = 1e-13, 1e-6  # a safe multiple of float64 and float32 epsilon


def get_magnitude(coefficient: np.ndarray) -> float:
    """Return the mean diagonal entry of a coefficient of shape (block count, k, k)."""
    return float(np.einsum("bkk->", coefficient).real) / len(coefficient) / coefficient.shape[1]


def _compute_scales(run: RecordedRun, sites: Sequence[Site]) -> dict[Site, float]:
    """Return the change of each result that changes its query by about the query's size.

    A result such as A x is far larger than the residual that is computed from it. A perturbation
    in proportion to it would disturb the solver's averages, and so the other side's responses.
    """
    scales = {}
    for space in {site.space for site in sites}:
        same_side = [site for site in sites if site.space == space]
        inverse_slopes = []
        for earlier, later in zip(same_side, same_side[1:]):
            result = run.products[later.result].result
            result_change = compute_norm(result - run.products[earlier.result].result)
            query_change = compute_norm(
                run.products[later.query].query - run.products[earlier.query].query
            )
            if query_change and result_change > _MIN_SECANT_LENGTH * compute_norm(result):
                inverse_slopes.append(result_change / query_change)
            else:
                inverse_slopes.append(inverse_slopes[-1] if inverse_slopes else np.inf)
        for site, inverse_slope in zip(
            same_side, (inverse_slopes or [np.inf])[:1] + inverse_slopes
        ):
            candidates = (
                compute_rms(run.products[site.result].result),
                compute_rms(run.products[site.query].query) * inverse_slope,
            )
            scales[site] = min(
                (scale for scale in candidates if 0 < scale < np.inf), default=compute_rms(run.y)
            )
    return scales


def _find_offsets(run: RecordedRun, sites: Sequence[Site]) -> list[np.ndarray]:
    """Return A'y if each linear step is a single product, as in `solve(A'A + c I, A'y + c x)`."""
    if not all(site.memory in (None, site.result) for site in sites):
        return []
    earlier = [p for p in run.products[: sites[0].result] if p.result_space == sites[0].space]
    return [product.result for product in earlier if product.query_space != product.result_space]


class Prober:
    """Coefficients and mean Jacobians have shape (block count, k, k), and act on rows."""

    def __init__(
        self,
        run: RecordedRun,
        sites: Sequence[Site],
        ensemble: Ensemble,
        step_size: float,
        rng: np.random.Generator,
        needs_precise_traces: bool,
    ) -> None:
        self.run, self.ensemble, self.rng = run, ensemble, rng
        self.step_size, self.needs_precise_traces = step_size, needs_precise_traces
        self._rounding = _COARSE_ROUNDING if self.is_coarse else _FINE_ROUNDING
        self._amplitudes = {
            site: max(
                step_size * scale,
                10 * self._rounding * compute_rms(run.products[site.result].result),
            )
            for site, scale in _compute_scales(run, sites).items()
        }
        self._offsets = _find_offsets(run, sites)
        self._set_sites(sites)

    def restrict(self, sites: Sequence[Site]) -> Prober:
        """Return a prober of consecutive `sites`, which knows no others."""
        restricted = copy.copy(self)
        restricted._set_sites(sites)
        return restricted

    def _set_sites(self, sites: Sequence[Site]) -> None:
        self.sites = list(sites)
        self._sites_by_result = {site.result: site for site in sites}
        self._sites_by_query: dict[int | None, Site] = {site.query: site for site in sites}

    def get_previous(self, site: Site) -> Site | None:
        """Return the site whose query is the memory of `site`."""
        return self._sites_by_query.get(site.memory)

    def get_source(self, site: Site) -> Site | None:
        """Return the site whose query was multiplied to give the result of `site`."""
        return self._sites_by_query.get(site.result)

    def get_query(self, index: int) -> np.ndarray:
        return self.run.products[index].query

    def get_blocks(self, site: Site) -> Sequence[Any]:
        return self.ensemble.blocks[site.space]

    def get_amplitude(self, site: Site) -> float:
        return self._amplitudes[site]

    def list_nuisances(self, site: Site) -> list[np.ndarray]:
        """Return the directions in which a change of the solver's scalars moves the query."""
        queries = [self.get_query(k) for k in (site.query, site.memory) if k is not None]
        return [*queries, self.run.products[site.result].result, *self._offsets]

    def remove_nuisances(self, site: Site, response: np.ndarray) -> np.ndarray:
        """Keep the part of `response` that is independent of the change in the solver's scalars.

        That change reaches the next site by other routes too, and would bias its coefficient.
        """
        return compute_residual(response, self.list_nuisances(site))

    @property
    def is_coarse(self) -> bool:
        """Whether perturbations are large enough to carry coordinates across kinks."""
        return self.step_size > _COARSE_ROUNDING

    def is_negligible(self, index: int, response: np.ndarray) -> bool:
        """Whether `response` is within the rounding of query `index`."""
        return compute_norm(response) <= self._rounding * compute_norm(self.get_query(index))

    def sample_signs(self, site: Site) -> np.ndarray:
        """Entries of equal modulus give the trace of a diagonal Jacobian exactly."""
        shape = self.run.products[site.result].result.shape
        amplitude = self.get_amplitude(site)
        return 2 * amplitude * self.rng.integers(2, size=shape, dtype=bool) - amplitude

    def sample_probe(self, site: Site) -> np.ndarray:
        """Return random signs, with random quarter turns if the data is complex."""
        signs = self.sample_signs(site)
        if not self.run.tape.is_complex:
            return signs
        return signs * np.where(self.rng.integers(2, size=signs.shape, dtype=bool), 1j, 1)

    def apply_coefficient(self, site: Site, coefficient: np.ndarray, x: np.ndarray) -> np.ndarray:
        if coefficient.size == 1:
            return coefficient.item() * x
        result = np.empty_like(x)
        for block, matrix in zip(self.get_blocks(site), coefficient):
            result[block] = x[block] @ matrix
        return result

    def to_coefficient(self, matrices: Sequence[np.ndarray]) -> np.ndarray:
        """The imaginary part of a complex scalar is probe noise: no denoiser rotates the phase."""
        coefficient = np.array(matrices)
        return coefficient.real if coefficient.shape[1] == 1 else coefficient

    def estimate_mean_jacobian(
        self, site: Site, probe: np.ndarray, change: np.ndarray
    ) -> np.ndarray:
        matrices = []
        for block in self.get_blocks(site):
            rows = probe[block]
            matrices.append(
                rows.conj().T @ change[block] * rows.shape[1] / np.vdot(rows, rows).real
            )
        return self.to_coefficient(matrices)

    def respond(
        self,
        impulses: dict[Site, np.ndarray],
        feedback: Feedback | None = None,
        last_index: int | None = None,
    ) -> Responses:
        """Replay with each impulse added to the result of its site.

        With `feedback`, a result also receives the reaction to the change of its memory, as it
        would from the real matrix. A correct solver cancels that reaction.
        """

        def perturb(index: int, responses: Responses) -> np.ndarray | None:
            site = self._sites_by_result.get(index)
            if site is None:
                return None
            impulse = impulses.get(site)
            if feedback is None or site.memory is None:
                return impulse
            coefficient = feedback(site, responses)
            if responses[site.memory] is None or coefficient is None:
                return impulse
            memory = self.get_response(responses, site.memory)
            reaction = self.apply_coefficient(site, coefficient, memory)
            return reaction if impulse is None else reaction + impulse

        first_index = min((site.result for site in impulses), default=0)
        return self.run.replay(perturb, first_index, last_index or self.sites[-1].query)

    def apply_jacobian(self, site: Site, direction: np.ndarray) -> np.ndarray:
        """Return the response of the query at `site` to its own result, from one replay."""
        size = compute_rms(direction) / self.get_amplitude(site)
        if not 0 < size < np.inf:
            return 0 * direction
        responses = self.respond({site: direction / size}, last_index=site.query)
        return size * self.get_distinct_response(responses, site.query)

    def get_distinct_response(self, responses: Responses, index: int) -> np.ndarray:
        """Return zeros for a response that cannot be told from rounding."""
        response = self.get_response(responses, index)
        return 0 * response if self.is_negligible(index, response) else response

    def get_response(self, responses: Responses, index: int) -> np.ndarray:
        """Return NaN for a query that the replay did not reach."""
        response = responses[index]
        if response is None:
            return np.full_like(self.get_query(index), np.nan)
        if self._offsets:  # a change of c rescales c x, and would outweigh the change of x
            return compute_residual(response, [self.get_query(index), *self._offsets])
        return response

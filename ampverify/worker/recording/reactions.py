"""The reaction at each site: the multiple of its memory that its result contains.

A correct solver subtracts exactly this multiple. That subtraction is its Onsager term.
"""

from __future__ import annotations

import functools
from typing import Callable, Protocol

import numpy as np

from ampverify.worker.recording.lineage import COLUMNS, ROWS
from ampverify.worker.recording.prober import Feedback, Prober
from ampverify.worker.recording.regression import compute_norm, compute_rms
from ampverify.worker.recording.sites import Site
from ampverify.worker.recording.tape import Responses

_RANK_TOLERANCE = 1e-13  # of an eigenvalue of the Gram matrix, relative to the largest


class Reactions(Protocol):
    """`gains` is None for independent entries, and otherwise as in `LinearStepReactions`."""

    @property
    def gains(self) -> dict[Site, float] | None: ...

    def compute(self, jacobians: dict[Site, np.ndarray]) -> dict[Site, np.ndarray]:
        """Return the reaction at each site, from the mean Jacobian at each site."""

    def create_feedback(self, probes: dict[Site, np.ndarray]) -> Feedback:
        """Estimate each reaction during a replay that has `probes` at every site."""


class IndependentEntryReactions:
    """For independent entries: the trace of the source's Jacobian, weighted by their variances."""

    gains = None

    def __init__(self, prober: Prober) -> None:
        self._prober = prober

    def _compute_reaction(self, site: Site, source: Site, jacobian: np.ndarray) -> np.ndarray:
        query = self._prober.get_query(source.query)
        sizes = [len(query[block]) for block in self._prober.get_blocks(source)]
        weights = self._prober.ensemble.get_variances(site.space) * sizes
        return np.einsum("rc,ckl->rkl", weights, jacobian)

    def compute(self, jacobians: dict[Site, np.ndarray]) -> dict[Site, np.ndarray]:
        reactions = {}
        for site in self._prober.sites:
            source = self._prober.get_source(site)
            if source in jacobians:
                reactions[site] = self._compute_reaction(site, source, jacobians[source])
        return reactions

    def create_feedback(self, probes: dict[Site, np.ndarray]) -> Feedback:
        def estimate_reaction(site: Site, responses: Responses) -> np.ndarray | None:
            source, response = self._prober.get_source(site), responses[site.result]
            if source not in probes or response is None:
                return None
            jacobian = self._prober.estimate_mean_jacobian(source, probes[source], response)
            return self._compute_reaction(site, source, jacobian)

        return estimate_reaction


def create_flat_probe_sampler(
    get_entries: Callable[[], np.ndarray | None], rng: np.random.Generator
) -> Callable[[str, np.ndarray], np.ndarray]:
    """Return `sample(space, signs)`, which gives equal energy to each singular direction of A.

    Such a probe gives the trace of any function of A'A exactly. An operator keeps its `signs`.
    """

    @functools.lru_cache(maxsize=None)
    def decompose() -> tuple[bool, np.ndarray, np.ndarray, np.ndarray] | None:
        entries = get_entries()
        if entries is None:
            return None
        is_wide = entries.shape[0] <= entries.shape[1]
        wide = entries if is_wide else entries.conj().T
        eigenvalues, vectors = np.linalg.eigh(wide @ wide.conj().T)
        is_nonzero = eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]
        return is_wide, wide, np.sqrt(eigenvalues[is_nonzero])[:, None], vectors[:, is_nonzero]

    def sample(space: str, signs: np.ndarray) -> np.ndarray:
        decomposition = decompose()
        if decomposition is None:
            return signs
        is_wide, wide, singular_values, vectors = decomposition
        coordinates = rng.choice([-1.0, 1.0], (len(singular_values), signs.shape[1]))
        if (space == ROWS) == is_wide:
            in_range, projection = vectors @ coordinates, vectors @ (vectors.conj().T @ signs)
        else:
            adjoint = wide.conj().T
            in_range = adjoint @ (vectors @ (coordinates / singular_values))
            projection = adjoint @ (
                vectors @ (vectors.conj().T @ (wide @ signs) / singular_values**2)
            )
        null_dimension = len(signs) - len(singular_values)
        if not null_dimension:
            return in_range
        in_null_space = signs - projection
        return in_range + in_null_space * (
            null_dimension**0.5 / np.linalg.norm(in_null_space, axis=0)
        )

    return sample


class LinearStepReactions:
    """For a rotationally invariant A: the mean slope of the linear step from memory to result.

    `gains` holds the scale of that step at each site, which makes a divergence dimensionless.
    """

    def __init__(
        self, prober: Prober, sample_flat_probe: Callable[[str, np.ndarray], np.ndarray]
    ) -> None:
        self._prober = prober
        self._reactions: dict[Site, np.ndarray] = {}
        self.gains: dict[Site, float] = {}
        for space in (COLUMNS, ROWS):
            sites = [site for site in prober.sites if site.space == space]
            if sites:
                signs = prober.sample_probe(sites[0]) / prober.get_amplitude(sites[0])
                size = min(compute_rms(prober.get_query(site.query)) for site in sites)
                self._measure(
                    space, prober.step_size * (size or 1) * sample_flat_probe(space, signs)
                )

    def _measure(self, space: str, probe: np.ndarray) -> None:
        """Add `probe` to each denoiser output in `space`, and run the linear steps on it."""
        prober, products = self._prober, self._prober.run.products
        sites_by_result = {site.result: site for site in prober.sites}
        denoiser_queries = {site.query for site in prober.sites}
        latest_outputs: dict[str, np.ndarray] = {}

        def perturb(index: int, responses: Responses) -> np.ndarray | None:
            product, change = products[index], responses[index]
            assert change is not None
            output = latest_outputs.get(product.query_space)
            if index in denoiser_queries:
                latest_outputs[product.query_space] = change
                if product.query_space != space:
                    return None
                change = probe
            elif product.query_space != space and output is not None and output.any():
                # A linear step that passes through the other denoiser's space picks up its output.
                change = change - output * (np.vdot(output, change) / np.vdot(output, output))
            result = product.apply(change) if change.any() else np.zeros_like(product.result)
            site = sites_by_result.get(index)
            if site is None:
                return result
            if site.space == space:
                self._store_reaction(site, probe, result)
                return None
            if site.memory is None:  # the first linear step may pass through the other space
                return result
            if site not in self._reactions:
                return None
            memory = prober.get_response(responses, site.memory)
            return result + prober.apply_coefficient(site, self._reactions[site], memory)

        prober.run.replay(perturb)

    def _store_reaction(self, site: Site, probe: np.ndarray, result: np.ndarray) -> None:
        if site.memory is None:
            return
        slope = np.vdot(probe, result).real / compute_norm(probe) ** 2
        self._reactions[site] = slope * np.eye(probe.shape[1])[None]
        self.gains[site] = min(
            abs(slope), compute_norm(result - slope * probe) / compute_norm(probe)
        )

    def compute(self, _jacobians: dict[Site, np.ndarray]) -> dict[Site, np.ndarray]:
        return self._reactions

    def create_feedback(self, _probes: dict[Site, np.ndarray]) -> Feedback:
        return lambda site, _responses: self._reactions.get(site)

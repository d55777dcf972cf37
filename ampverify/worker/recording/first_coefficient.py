"""Read the first Onsager coefficient, whose memory comes from y and not from any product."""

from __future__ import annotations

import numpy as np

from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.readings import SiteFit
from ampverify.worker.recording.regression import compute_norm, compute_rms, fit_matrix, fit_weights
from ampverify.worker.recording.sites import Site

# The first step is fitted exactly, so a larger relative misfit means that it has another form.
_MAX_MISFIT = 0.02
_MIN_SINE = 0.05  # between two regressors that can be told apart
# ||A q||^2 over its mean for an independent q. It is 4 or more for a top singular vector.
_MAX_INDEPENDENT_ENERGY = 2.0
_NEGLIGIBLE_RESPONSE = 0.1  # relative to the memory's; averages pass on about n^-1/2


def _get_next_site(prober: Prober, site: Site) -> Site | None:
    return next((other for other in prober.sites if other.memory == site.query), None)


def _recover_input(prober: Prober, site: Site, fit: SiteFit) -> np.ndarray:
    """Return the result less the input of the linear function: y plus the Onsager term."""
    inverse = fit.invert_jacobian()
    result = prober.run.products[site.result].result
    return result - prober.apply_coefficient(site, inverse, prober.get_query(site.query))


def _fit_linear_site(prober: Prober, site: Site, fits: dict[Site, SiteFit]) -> np.ndarray | None:
    """The next step reveals y as the solver uses it, which may be scaled or rounded."""
    following = _get_next_site(prober, site)
    if following is None or not fits[following].is_linear:
        return None
    coefficient = fits[following].coefficient
    if coefficient is None or not np.isfinite(coefficient).all():
        return None
    assert site.memory is not None
    onsager_term = prober.apply_coefficient(site, coefficient, prober.get_query(site.query))
    y = _recover_input(prober, following, fits[following]) - onsager_term
    term, memory = _recover_input(prober, site, fits[site]) - y, prober.get_query(site.memory)
    blocks = [fit_matrix(term[block], memory[block]) for block in prober.get_blocks(site)]
    if not np.linalg.norm([misfit for _, misfit in blocks]) < _MAX_MISFIT * compute_norm(y):
        return None
    return prober.to_coefficient([matrix for matrix, _ in blocks])


def _is_aligned_with_matrix(prober: Prober, index: int) -> bool:
    product = prober.run.products[index]
    variance = prober.ensemble.variances.mean()
    energy = compute_rms(product.result) ** 2 / (variance * compute_norm(product.query) ** 2)
    return bool(energy * product.query.shape[1] > _MAX_INDEPENDENT_ENERGY)


def _fit_from_start(
    prober: Prober, site: Site, fits: dict[Site, SiteFit], reaction: np.ndarray
) -> np.ndarray | None:
    """Perturb the start. A solver may also use it as side information, with any weight."""
    assert site.memory is not None
    y = prober.run.y.reshape(len(prober.run.y), -1)
    if y.shape != prober.get_query(site.memory).shape:
        return None
    probe = prober.sample_probe(site) * (
        prober.step_size * compute_rms(y) / prober.get_amplitude(site)
    )
    following = _get_next_site(prober, site)
    replay = prober.run.replay(lambda *_: None, 0, (following or site).query, probe)
    memory, response = (prober.get_response(replay, k) for k in (site.memory, site.query))
    if prober.is_negligible(site.memory, memory):
        return None
    column_count = memory.shape[1]
    units = np.eye(column_count**2).reshape(-1, column_count, column_count)
    images = [prober.apply_jacobian(site, memory @ unit) for unit in units]
    nuisances = prober.list_nuisances(site)
    if fit_matrix(memory, probe)[1] > _MIN_SINE * compute_norm(memory):
        nuisances += [prober.apply_jacobian(site, probe @ unit) for unit in units]
    elif _is_aligned_with_matrix(prober, site.memory):
        return None  # a spectral start has a special first term
    elif following is None or _uses_start(prober, following, fits[following], replay, memory):
        return None
    fit = fit_weights(response, images, nuisances)
    scale = max(abs(get_magnitude(reaction)), 1 / fits[site].slope) * max(map(compute_norm, images))
    if not fit.residual_norm < _NEGLIGIBLE_RESPONSE * scale:
        return None
    return -fit.weights.reshape(1, column_count, column_count) * np.ones_like(reaction)


def _uses_start(prober: Prober, site: Site, fit: SiteFit, replay: list, start: np.ndarray) -> bool:
    """Whether the query at `site` responds to the start beyond what its memory term passes on."""
    if fit.coefficient is None or site.memory is None:
        return True
    memory = prober.get_response(replay, site.memory)
    explained = prober.apply_jacobian(
        site, -prober.apply_coefficient(site, fit.coefficient, memory)
    )
    remainder = prober.get_response(replay, site.query) - explained
    return fit_weights(remainder, [start], prober.list_nuisances(site)).is_significant(0, 1e-3)


def is_first_coefficient(prober: Prober, site: Site, fits: dict[Site, SiteFit]) -> bool:
    """Whether the memory of `site` comes from y.

    A solver may query y - A @ 0 and yet keep y itself as its first residual, so a product with
    zeros does not reach the memory of a linear site reliably.
    """
    if site.memory is None or not prober.get_query(site.memory).any():
        return False
    previous = prober.get_previous(site)
    return previous is None or (
        fits[site].is_linear and not prober.get_query(previous.result).any()
    )


def fit_first_coefficient(
    prober: Prober, site: Site, fits: dict[Site, SiteFit], reaction: np.ndarray, is_damped: bool
) -> np.ndarray | None:
    """Return the coefficient at `site`, or None if every value is valid for some function."""
    if fits[site].is_linear:
        return _fit_linear_site(prober, site, fits)
    if is_damped or not fits[site].slope > 0:
        return None
    return _fit_from_start(prober, site, fits, reaction)

"""Mean Jacobians: whether a site is linear, and more probes where one is not enough."""

from __future__ import annotations

import itertools
from typing import Iterable, NamedTuple, Sequence

import numpy as np

from ampverify.worker.recording.prober import Feedback, Prober
from ampverify.worker.recording.readings import SiteFit
from ampverify.worker.recording.regression import (
    compute_norm,
    compute_rms,
    fit_columns,
    fit_matrix,
    is_saturated,
)
from ampverify.worker.recording.sites import Site
from ampverify.worker.recording.strided_probes import create_strided_masks, remove_global_changes

# Treating a site as linear biases its coefficient by the square of this relative misfit.
_MAX_LINEAR_MISFIT = 0.03
# Two probes whose responses match this closely show a Jacobian that acts on each row separately.
_MAX_SEPARABLE_MISFIT = 0.1
_MAX_MISMATCH_RATIO, _NEIGHBOUR_COUNT = 10, 2
_PAIR_RIDGE = 1e-7  # a nuisance on few coordinates cannot be told from its copy with the signs
_MAX_NUISANCE_RATIO = 20  # a larger nuisance cannot be removed accurately
# The number of further probes for any other Jacobian. One block of a variance profile may hold only
# a few responsive sections of a sparse code, so it needs more.
_STRIDE, _PROFILE_STRIDE = 8, 16
_JUMP_PAIR_COUNT = 3  # each probe carries only a few coordinates across a jump


class ProbePair(NamedTuple):
    """The mean Jacobian from two probes, and the mismatch of their responses.

    `misfit` is relative to the first response, and `mismatch` to the probe.
    """

    jacobian: np.ndarray
    misfit: float
    mismatch: float


class MeanJacobians(NamedTuple):
    values: dict[Site, np.ndarray]
    is_separable: bool


def fit_linear_map(
    prober: Prober,
    site: Site,
    response: np.ndarray,
    feature: np.ndarray,
    nuisances: Sequence[np.ndarray] = (),
) -> tuple[np.ndarray, float]:
    """Fit a k x k matrix from `feature` to `response` in each block, and return the misfit too."""
    nuisances = [*prober.list_nuisances(site), *nuisances]
    fits = [
        fit_matrix(response[block], feature[block], [nuisance[block] for nuisance in nuisances])
        for block in prober.get_blocks(site)
    ]
    misfit = float(np.linalg.norm([residual_norm for _, residual_norm in fits]))
    return prober.to_coefficient([matrix for matrix, _ in fits]), misfit


def summarize_response(
    prober: Prober, site: Site, probe: np.ndarray, response: np.ndarray
) -> SiteFit:
    """Summarise the response of a nonlinear site to `probe` in its own result."""
    if prober.is_negligible(site.query, response):
        return SiteFit(0 * prober.estimate_mean_jacobian(site, probe, probe), 0.0, False, True)
    jacobian = prober.estimate_mean_jacobian(site, probe, response)
    return SiteFit(
        jacobian, compute_norm(response) / compute_norm(probe), False, is_saturated(response)
    )


def fit_jacobian(
    prober: Prober,
    site: Site,
    probe: np.ndarray,
    response: np.ndarray,
    nuisances: Sequence[np.ndarray] = (),
) -> SiteFit:
    """Fit a linear map to the response at `site`, or summarise the response if none fits."""
    matrix, misfit = fit_linear_map(prober, site, response, probe, nuisances)
    explained_norm = compute_norm(prober.apply_coefficient(site, matrix, probe))
    if misfit < max(
        _MAX_LINEAR_MISFIT, prober.ensemble.tolerance**0.5
    ) * explained_norm and not prober.is_negligible(site.query, response):
        return SiteFit(matrix, explained_norm / compute_norm(probe), True)
    return summarize_response(prober, site, probe, response)


def sample_scalar_responses(
    prober: Prober, site: Site, observed: Sequence[Site], feedback: Feedback | None = None
) -> dict[Site, np.ndarray]:
    """Scale the result at `site`, which moves the solver's averages far more than signs do."""
    result = prober.run.products[site.result].result
    if not result.any():
        return {}
    impulse = result * (prober.get_amplitude(site) / compute_rms(result))
    replay = prober.respond({site: impulse}, feedback, observed[-1].query)
    responses = {other: replay[other.query] for other in observed}
    return {other: response for other, response in responses.items() if response is not None}


def combine_probes(
    prober: Prober,
    site: Site,
    probes: Sequence[np.ndarray],
    responses: Sequence[np.ndarray],
    nuisances: Sequence[np.ndarray],
) -> ProbePair:
    """Combine two probes that differ only in the sign of each row.

    A separable function responds to both alike, up to those signs. The rest of the difference
    passes through the solver's averages, along `nuisances`, and is removed from both responses.
    """
    signs = np.sign((probes[0].conj() * probes[1]).real.sum(axis=1, keepdims=True))
    basis = np.hstack(nuisances)
    weights, misfit = fit_columns(
        responses[0] - signs * responses[1], [basis, -signs * basis], _PAIR_RIDGE
    )
    cleaned = [response - basis @ part for response, part in zip(responses, np.split(weights, 2))]
    first, second = (prober.estimate_mean_jacobian(site, *pair) for pair in zip(probes, cleaned))
    norm = min(map(compute_norm, cleaned))
    if max(map(compute_norm, responses)) > _MAX_NUISANCE_RATIO * norm:
        return ProbePair(np.nan * first, np.inf, np.inf)
    return ProbePair((first + second) / 2, misfit / (norm or 1), misfit / compute_norm(probes[0]))


def is_separable(pairs: Iterable[ProbePair]) -> bool:
    misfits = [pair.misfit for pair in pairs if np.isfinite(pair.misfit)]
    return not misfits or bool(np.median(misfits) < _MAX_SEPARABLE_MISFIT)


def _list_units(prober: Prober, site: Site) -> np.ndarray:
    """Return the unit vector of each real coordinate of a row."""
    phases = (1, 1j) if prober.run.tape.is_complex else (1,)
    return np.kron(np.eye(prober.get_query(site.query).shape[1]), np.array(phases)[:, None])


def _probe_all_entries(
    prober: Prober,
    nuisances: dict[Site, list[np.ndarray]],
    feedback: Feedback | None,
    factor: float,
) -> dict[Site, ProbePair]:
    """Probe each real coordinate of a row twice, which is exact for a separable function."""
    signs = [
        {site: factor * prober.sample_signs(site)[:, :1] for site in nuisances} for _ in range(2)
    ]
    last_index = max(site.query for site in nuisances)
    pairs: dict[Site, list[ProbePair]] = {site: [] for site in nuisances}
    for unit in _list_units(prober, next(iter(nuisances))):
        probes = [{site: sign * unit for site, sign in each.items()} for each in signs]
        replays = [prober.respond(each, feedback, last_index) for each in probes]
        for site, directions in nuisances.items():
            responses = [prober.get_response(replay, site.query) for replay in replays]
            pair = combine_probes(
                prober, site, [each[site] for each in probes], responses, directions
            )
            pairs[site].append(pair)
    return {site: _average_pairs(items) for site, items in pairs.items()}


def _average_pairs(pairs: Sequence[ProbePair]) -> ProbePair:
    jacobian = sum(pair.jacobian for pair in pairs) / len(pairs)
    return ProbePair(np.asarray(jacobian), *np.max([pair[1:] for pair in pairs], axis=0))


def _summarize_strided_responses(
    prober: Prober,
    site: Site,
    probe: np.ndarray,
    responses: np.ndarray,
    nuisances: Sequence[np.ndarray],
) -> list[ProbePair]:
    """Response k is to the rows of `probe` in mask k. Any other row that moves is a mismatch."""
    masks, cleaned = create_strided_masks(len(probe), len(responses)), responses.copy()
    if np.isfinite(responses).all():
        for block in prober.get_blocks(site):
            cleaned[:, block] = remove_global_changes(
                responses[:, block], masks[:, block], [nuisance[block] for nuisance in nuisances]
            )
    pairs, total_norm = [], compute_norm(cleaned)
    for mask, response, remainder in zip(masks[..., None], responses, cleaned):
        jacobian = prober.estimate_mean_jacobian(site, mask * probe, remainder)
        misfit = compute_norm(~mask * remainder)
        if compute_norm(response) > _MAX_NUISANCE_RATIO * total_norm:
            misfit = np.inf
        pairs.append(ProbePair(jacobian, misfit / (total_norm or 1), misfit / compute_norm(probe)))
    return pairs


def _probe_with_stride(
    prober: Prober,
    nuisances: dict[Site, list[np.ndarray]],
    feedback: Feedback | None,
) -> dict[Site, list[ProbePair]]:
    """Return the mean Jacobian over each of several interleaved sets of rows."""
    stride = _STRIDE if prober.ensemble.variances.size == 1 else _PROFILE_STRIDE
    signs = {site: prober.sample_signs(site)[:, :1] for site in nuisances}
    first, last_index = next(iter(nuisances)), max(site.query for site in nuisances)
    masks = create_strided_masks(len(signs[first]), stride)[..., None]
    pairs: dict[Site, list[list[ProbePair]]] = {site: [] for site in nuisances}
    for unit in _list_units(prober, first):
        probes = {site: sign * unit for site, sign in signs.items()}
        replays = [
            prober.respond({s: mask * probe for s, probe in probes.items()}, feedback, last_index)
            for mask in masks
        ]
        for site, probe in probes.items():
            responses = np.array([prober.get_response(replay, site.query) for replay in replays])
            pairs[site].append(
                _summarize_strided_responses(prober, site, probe, responses, nuisances[site])
            )
    return {site: list(map(_average_pairs, zip(*units))) for site, units in pairs.items()}


def average_jacobians(
    prober: Prober,
    nuisances: dict[Site, list[np.ndarray]],
    feedback: Feedback | None,
    factor: float = 1.0,
    known: dict[Site, ProbePair] | None = None,
    pair_count: int = 1,
) -> MeanJacobians:
    """Estimate the mean Jacobian at the sites of `nuisances`, with as many probes as it needs.

    Pairs of probes are `factor` times the usual size. `known` holds a pair that was made before.
    A `pair_count` above 1 averages that many independent pairs, whatever the function.
    """
    first_pairs = known or _probe_all_entries(prober, nuisances, feedback, factor)
    separable = is_separable(first_pairs.values())
    if pair_count == 1 and prober.needs_precise_traces and not separable:
        all_pairs = _probe_with_stride(prober, nuisances, feedback)
    else:
        rounds = [first_pairs] + [
            _probe_all_entries(prober, nuisances, feedback, factor) for _ in range(pair_count - 1)
        ]
        all_pairs = {site: [each[site] for each in rounds] for site in nuisances}
    # A changed average can dominate the responses of one replay at a few sites.
    # The scale of a Jacobian may change over the steps, so a site is compared with its neighbours.
    sites, jacobians = list(nuisances), {}
    for index, site in enumerate(sites):
        neighbours = sites[max(index - _NEIGHBOUR_COUNT, 0) : index + _NEIGHBOUR_COUNT + 1]
        nearby = [first_pairs[other][1:] for other in neighbours]
        misfit, mismatch = (sorted(column)[len(nearby) // 2] for column in zip(*nearby))
        limit = mismatch * max(_MAX_MISMATCH_RATIO, 2 * _MAX_SEPARABLE_MISFIT / (misfit or 1))
        pairs = all_pairs[site]
        finite = [pair for pair in pairs if np.isfinite(pair.mismatch)]
        usable = [p for p in finite if not p.mismatch > limit or p.misfit < _MAX_LINEAR_MISFIT**2]
        jacobians[site] = _average_pairs(usable).jacobian if usable else np.nan * pairs[0].jacobian
    return MeanJacobians(jacobians, separable)


def include_jumps(
    prober: Prober,
    fits: dict[Site, SiteFit],
    groups: Sequence[Sequence[Site]],
    feedback: Feedback,
    jump_steps: dict[str, float],
) -> dict[Site, np.ndarray]:
    """Return the mean Jacobians, remeasured with a large step in the spaces of `jump_steps`."""
    jacobians = {site: fit.jacobian for site, fit in fits.items()}
    for group, (space, step_size) in itertools.product(groups, jump_steps.items()):
        nuisances = {site: prober.list_nuisances(site) for site in group if site.space == space}
        if nuisances:
            factor = step_size / prober.step_size
            averages = average_jacobians(
                prober, nuisances, feedback, factor, pair_count=_JUMP_PAIR_COUNT
            )
            jacobians.update(averages.values)
    return jacobians

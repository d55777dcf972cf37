"""Find the sites of a recording: where the solver applies a function to a product's result."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ampverify.worker.recording.dependencies import Dependency
from ampverify.worker.recording.lineage import COLUMNS, SPECTRUM
from ampverify.worker.recording.recorded_run import RecordedRun
from ampverify.worker.recording.regression import compute_norm

_COLLINEARITY_TOLERANCE = 1e-10  # of 1 - cosine; a float32 copy is within 1e-13
# A solver may compute a step that it does not return, at its start or at its end.
_MAX_EXTRA_STEP_COUNT = 2


class Site(NamedTuple):
    """Query `query` is a function of result `result`, whose reaction multiplies query `memory`.

    All three are product indices, and the vectors lie in `space`. `step` is the number of the first
    estimate that the site affects.
    """

    result: int
    query: int
    memory: int | None
    space: str
    step: int = 0


def _link_chain(run: RecordedRun, chain: list[int]) -> list[Site]:
    """In `chain`, the query of each product is a function of the result of the one before."""
    return [
        Site(
            chain[k], chain[k + 1], chain[k - 1] if k else None, run.products[chain[k]].result_space
        )
        for k in range(len(chain) - 1)
    ]


def guess_alternating_sites(run: RecordedRun) -> list[Site]:
    """Return the sites if each query is in the space of the result before it, or else none."""
    products = run.products
    chain = list(range(run.final_index))
    if any(products[k].result_space != products[k + 1].query_space for k in chain[:-1]):
        return []
    if len(products) > len(chain) and products[-2].result_space == COLUMNS:
        chain.append(run.final_index)
    return _link_chain(run, chain)


def find_chain_sites(run: RecordedRun, dependencies: dict[int, list[Dependency]]) -> list[Site]:
    """Follow the latest dependencies back from the end, past monitors and rejected trials."""
    chain = [max(dependencies)] if dependencies else []
    while chain and chain[-1] in dependencies:
        chain.append(dependencies[chain[-1]][-1].result)
    return _link_chain(run, chain[::-1])


def find_nonlinear_sites(run: RecordedRun, dependencies: dict[int, list[Dependency]]) -> list[Site]:
    """Return the denoising steps of a solver whose linear steps take several products each."""
    used_results = {edge.result for edges in dependencies.values() for edge in edges}
    sites: list[Site] = []
    latest_queries: dict[str, int] = {}
    for query, edges in sorted(dependencies.items()):
        space, edge = run.products[query].query_space, edges[-1]
        if space == SPECTRUM or not edge.is_nonlinear:
            continue
        is_new_result = all(site.result != edge.result for site in sites)
        if query == run.final_index and not is_new_result:
            continue
        if query != run.final_index and query not in used_results:
            continue
        memory = latest_queries.get(space)
        recent_edges = [other for other in edges if other.result >= (memory or run.final_index)]
        if not is_new_result or len(recent_edges) > 1:
            return []  # one denoiser has several inputs or outputs, as with an inner solver
        sites.append(Site(edge.result, query, memory, space))
        latest_queries[space] = query
    return sites


def _is_collinear(first: np.ndarray, second: np.ndarray) -> bool:
    norms = compute_norm(first) * compute_norm(second)
    return bool(abs(np.vdot(first, second)) > (1 - _COLLINEARITY_TOLERANCE) * norms)


def multiplies_estimates(run: RecordedRun, sites: list[Site]) -> bool:
    """Whether the denoiser's output is multiplied as it is, and not as an extrinsic estimate."""
    queries = [run.products[site.query].query for site in sites if site.space == COLUMNS]
    query = queries[len(queries) // 2] if queries else np.empty(0)
    return any(query.size == each.size and _is_collinear(query, each) for each in run.estimates)


def _find_step_offset(run: RecordedRun, sites: list[Site]) -> int | None:
    """Return the number of the estimate that is a query, less the rank of that query's site."""
    if len(run.estimates) < 2:  # the last estimate alone, which may equal many queries
        return None
    queries = [sites[0].result] + [site.query for site in sites if site.space == COLUMNS]
    for step, estimate in enumerate(run.estimates[:2], start=1):
        for rank, index in enumerate(queries):
            query = run.products[index].query
            is_candidate = index != run.final_index and query.size == estimate.size
            if is_candidate and _is_collinear(query, estimate):
                return step - rank
    return None


def number_steps(run: RecordedRun, sites: list[Site], is_rotational: bool) -> list[Site]:
    """Give each site its step. Return no sites if they do not correspond to the estimates."""
    if not sites:
        return []
    offset = _find_step_offset(run, sites)
    if offset is None and not is_rotational and sites[-1].query == run.final_index:
        sites = sites[:-1]  # the estimates are not the iterates, so the last one is no query
    if offset is None or offset >= -1:
        offset = max(offset or 0, 0)
    numbered, step = [], offset + 1
    for site in sites:
        # After a power iteration, the first Onsager terms are those of a spectral start.
        memory = None if offset < 0 and step <= 2 else site.memory
        if step >= 1:
            numbered.append(site._replace(step=step, memory=memory))
        if site.space == COLUMNS:
            step += 1
    if step - 1 > run.iterations + _MAX_EXTRA_STEP_COUNT:
        return []
    # Steps that a solver discards are in no site, but their products were still recorded.
    spaces = (
        [site.space for site in sites] if is_rotational else [p.result_space for p in run.products]
    )
    moves = (not np.array_equal(old, new) for old, new in zip(run.estimates, run.estimates[1:]))
    if spaces.count(COLUMNS) + _MAX_EXTRA_STEP_COUNT <= sum(moves):
        return []
    return [site for site in numbered if site.step <= run.iterations]

"""Find which queries are functions of which results, by perturbing one result at a time."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ampverify.worker.recording.lineage import COLUMNS
from ampverify.worker.recording.recorded_run import RecordedRun
from ampverify.worker.recording.regression import compute_norm, compute_residual, compute_rms
from ampverify.worker.recording.tape import Responses

_LOOKBEHIND, _LOOKAHEAD = 3, 8  # products; the longest step seen in published code has six
_FIRST_INDEX = 8  # past the first steps, whose Jacobians may vanish, and before convergence
_CORRELATION_Z_SCORE = 6.0
# A response that passes only through averages spreads evenly over both halves of the coordinates.
_LOCAL_ENERGY = 0.95
_LINEAR_SQUARED_COSINE = 0.9
_FIXED_SQUARED_COSINE = 0.95
_MIN_REMAINDER = 1e-3  # of a response, once rescaling is removed; the rest is rounding


class Dependency(NamedTuple):
    """`is_nonlinear` is true for a denoiser, and false for a linear step or a copy."""

    result: int
    is_nonlinear: bool


def _describe_product(run: RecordedRun, index: int) -> str:
    if not 0 <= index < len(run.products):
        return "-"
    product = run.products[index]
    repeats = [
        lag
        for lag in range(1, min(index, _LOOKBEHIND) + 1)
        if np.array_equal(product.query, run.products[index - lag].query)
    ]
    return f"{product.query_space}>{product.result_space}{int(product.is_plain)}{repeats}"


def _find_consumers(
    run: RecordedRun, index: int, step_size: float, rng: np.random.Generator
) -> list[tuple[int, bool]]:
    """Return the lag of each query that depends on result `index`, and whether it is nonlinear."""
    product = run.products[index]
    half, last_index = len(product.result) // 2, min(index + _LOOKAHEAD, len(run.products) - 1)

    def respond() -> tuple[np.ndarray, Responses]:
        probe = np.zeros_like(product.result)
        probe[:half] = rng.choice([-1.0, 1.0], probe[:half].shape)
        probe *= step_size * (compute_rms(product.result) or compute_rms(run.y))
        return probe, run.replay(lambda k, _: probe if k == index else None, index, last_index)

    (probe, responses), respond_again = respond(), functools.lru_cache(maxsize=None)(respond)
    consumers = []
    for query in range(index + 1, last_index + 1):
        response = responses[query]
        if response is None or run.products[query].query_space != product.result_space:
            continue
        if response.shape != probe.shape or not compute_norm(response) > 0:
            continue
        # A changed scalar rescales whole iterates, which can outweigh the change of each entry.
        iterates = run.products[query].query, product.result
        full_norm = compute_norm(response)
        response = compute_residual(response, iterates)
        if compute_norm(response) < _MIN_REMAINDER * full_norm:
            continue
        squared_cosine = _compute_squared_cosine(probe, response)
        is_correlated = squared_cosine * half > _CORRELATION_Z_SCORE**2
        is_local = compute_norm(response[:half]) ** 2 > _LOCAL_ENERGY * compute_norm(response) ** 2
        is_denoiser = is_local or (is_correlated and product.result_space == COLUMNS)
        if not (is_local or is_correlated) and product.result_space == COLUMNS:
            # An extrinsic, non-local denoiser shows neither sign. An average has a fixed direction.
            other = respond_again()[1][query]
            other = None if other is None else compute_residual(other, iterates)
            is_denoiser = (
                other is not None
                and _compute_squared_cosine(other, response) < _FIXED_SQUARED_COSINE
            )
        if is_denoiser or is_correlated:
            consumers.append(
                (query - index, bool(is_denoiser and squared_cosine < _LINEAR_SQUARED_COSINE))
            )
    return consumers


def _compute_squared_cosine(first: np.ndarray, second: np.ndarray) -> float:
    return abs(np.vdot(first, second) / compute_norm(first) / compute_norm(second)) ** 2


def find_dependencies(
    run: RecordedRun, step_size: float, rng: np.random.Generator, cache: dict[str, list] | None
) -> dict[int, list[Dependency]]:
    """Return, for each query, the results that it is a function of, in ascending order.

    Products with the same neighbours have the same role, so `cache` keeps the consumers of each
    context. Without it, every product is perturbed.
    """
    indices = range(-_LOOKBEHIND, len(run.products) + _LOOKAHEAD)
    descriptions = [_describe_product(run, index) for index in indices]
    dependencies: dict[int, list[Dependency]] = {}
    for index in sorted(range(run.final_index), key=lambda index: index < _FIRST_INDEX):
        context = " ".join(descriptions[index : index + _LOOKBEHIND + _LOOKAHEAD + 1])
        if cache is not None and context in cache:
            consumers = cache[context]
        else:
            consumers = _find_consumers(run, index, step_size, rng)
        if cache is not None:
            cache[context] = consumers
        for lag, is_nonlinear in consumers:
            dependencies.setdefault(index + lag, []).append(Dependency(index, is_nonlinear))
    return {query: sorted(edges) for query, edges in dependencies.items()}

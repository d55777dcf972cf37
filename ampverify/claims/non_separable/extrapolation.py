"""Test that errors vanish as n grows, from batch means that are extrapolated in n.

The bias of a mean is a/sqrt(n) + b/n + O(n^(-3/2)). The first term is proportional to the third
moment of the entries, so it changes sign with W, and the second does not. A weighted sum over W
and -W at sizes n and 4 n cancels both, and keeps the limit under W alone.

Where quadrature does not apply, each batch samples its own state evolution. Batches are then
independent, and the sign test covers that Monte Carlo error too.
"""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from ampverify.claims.claim import Context, Profile, combine_results, summarise_bands
from ampverify.claims.non_separable.iterate_errors import ONSAGER_STATISTIC
from ampverify.ensembles.matrices import as_laws
from ampverify.ensembles.operator import Operator
from ampverify.stats.results import CheckResult, Decay
from ampverify.stats.staged import Band, run_sequential_test
from ampverify.stats.streams import GeneratorBatch, Stream
from ampverify.tensors import GaussianVector

# The relative errors that explicit examples rule out: in the quick profile, and in the others.
TOLERANCE, FINE_TOLERANCE = 0.04, 0.015
# Squares, for images, and multiples of 6, for periodic vectors. The last is used only after a
# failure that the bias at the first two could explain.
SIZES = (144, 576, 2304)

_ALLOWED_FRACTION = 0.35  # of the tolerance, for the bias that extrapolation leaves
# A case with no tolerance gets one in proportion to each statistic's noise, at which a pass takes
# about 20 batches. It is never below the minimum, since the bias does not fall with the noise.
_TOLERANCE_PER_NOISE, _MIN_DEFAULT_TOLERANCE = 0.033, 0.1
_BATCH_COORDINATES = 6912  # for a weight of 1; enough to repay the fixed cost of a batch
# Cumulative batch counts. A sign test can first pass with 15, and first fail with 38.
_STAGES = (15, 20, 28, 38, 54, 80, 120, 180, 300, 500, 900, 2000)
_PILOT_RUN_COUNT = 128
_ONE_SIGMA_QUANTILES = (0.16, 0.84)
_MAX_SYMMETRIC_THIRD_MOMENT = 1e-9  # rounding error

# For the smaller and the larger size, the weight of the mean under each sign of W.
_SYMMETRIC_WEIGHTS = {1: -1 / 3}, {1: 4 / 3}
_SKEWED_WEIGHTS = {1: -2 / 3, -1: 1 / 3}, {1: 5 / 3, -1: -1 / 3}


class ErrorSample(NamedTuple):
    errors: np.ndarray  # one row for each replicate, and one column for each statistic
    inputs: Sequence[np.ndarray]  # the vectors that W multiplies; each has shape (R, T, n)


class LimitCase(Hashable, Protocol):
    """An iteration whose errors tend to 0 as n grows."""

    @property
    def law(self) -> Any: ...

    @property
    def steps(self) -> int: ...

    @property
    def tolerance(self) -> float | None: ...

    def build_reference(self) -> LimitCase:
        """Return the correct iteration on a Gaussian matrix."""

    def list_statistic_names(self) -> list[str]: ...

    def compute_evolution(self, n: int, paths: int, rng: np.random.Generator) -> Any:
        """Return the limit, from that many Gaussian `paths` if it has to be sampled."""

    def sample_errors(self, n: int, evolution: Any, sign: int, rng: GeneratorBatch) -> ErrorSample:
        """Run the iteration on `sign` times W."""


class Pilot(NamedTuple):
    noise: np.ndarray  # the standard deviation of each statistic, times sqrt(n)
    input_kurtosis: float  # the largest of any input


class ScaledMatrix(Operator):
    """A multiple of a batch of matrices, which is still multiplied in chunks."""

    def __init__(self, matrix: Operator, factor: float) -> None:
        super().__init__(matrix.shape, matrix.symmetric)
        self._matrix, self._factor = matrix, factor

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        return self._factor * self._matrix.multiply_rows(x, transposed)

    def split_batch(self) -> Iterator[tuple[slice, Operator]]:
        for replicates, chunk in self._matrix.split_batch():
            yield replicates, ScaledMatrix(chunk, self._factor)


def get_example_tolerance(profile: Profile) -> float:
    return TOLERANCE if profile.name == "quick" else FINE_TOLERANCE


def spawn_batch(rng: np.random.Generator, count: int) -> GeneratorBatch:
    """Return `count` generators that are seeded from `rng`."""
    return Stream(int(rng.integers(2**63))).create_batch(range(count))


@lru_cache(maxsize=1024)
def run_pilot(reference: LimitCase) -> Pilot:
    """Measure `reference` on a fixed stream, so that the bands do not depend on the seed."""
    n, rng = SIZES[0], Stream(0, "pilot").create_generator()
    evolution = reference.compute_evolution(n, _PILOT_RUN_COUNT // 2, rng)
    errors, inputs = reference.sample_errors(n, evolution, 1, spawn_batch(rng, _PILOT_RUN_COUNT))
    low, high = np.quantile(errors, _ONE_SIGMA_QUANTILES, axis=0)
    squares = [u * u for u in inputs]
    kurtoses = [np.mean(x * x, axis=(0, 2)) / np.mean(x, axis=(0, 2)) ** 2 for x in squares]
    return Pilot((high - low) / 2 * n**0.5, float(np.max(np.concatenate([[0], *kurtoses]))))


def get_weights(law: Any) -> Sequence[dict[int, float]]:
    """Return, for sizes n and 4 n, the weight of each sign of W in the extrapolated mean."""
    third_moment = max(abs(entry_law.moment(3)) for entry_law in as_laws(law))
    return _SKEWED_WEIGHTS if third_moment > _MAX_SYMMETRIC_THIRD_MOMENT else _SYMMETRIC_WEIGHTS


def compute_tolerances(case: LimitCase) -> np.ndarray:
    """Return the relative error that a pass rules out, for each statistic."""
    if case.tolerance is not None:
        return np.full(len(case.list_statistic_names()), case.tolerance)
    total_weight = sum(abs(w) for weights in get_weights(case.law) for w in weights.values())
    noise = run_pilot(case.build_reference()).noise * total_weight**0.5
    return np.maximum(_MIN_DEFAULT_TOLERANCE, _TOLERANCE_PER_NOISE * noise)


def _build_bands(case: LimitCase) -> list[Band]:
    widths = compute_tolerances(case)
    return [
        Band(name, _ALLOWED_FRACTION * width, width)
        for name, width in zip(case.list_statistic_names(), widths.tolist(), strict=True)
    ]


def _relabel_gaussian_vectors(value: Any, offset: int) -> Any:
    """Return a recipe with new Gaussian vectors, which are equal where the old ones were."""
    if isinstance(value, GaussianVector):
        return GaussianVector(value.label + offset)
    if isinstance(value, tuple):
        return tuple(_relabel_gaussian_vectors(item, offset) for item in value)
    if not hasattr(value, "__replace__"):
        return value
    changes = {name: _relabel_gaussian_vectors(item, offset) for name, item in vars(value).items()}
    return copy.replace(value, **changes)


def redraw_gaussian_vectors[Case](case: Case, rng: np.random.Generator) -> Case:
    """Return `case` with new Gaussian vectors. Fixed ones would make the bias irregular in n."""
    return _relabel_gaussian_vectors(case, int(rng.integers(2**62)))


def _sample_batch(case: LimitCase, sizes: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Return the means under W at each size, and then the extrapolated means."""
    coordinates = _BATCH_COORDINATES * max(1, TOLERANCE / (case.tolerance or TOLERANCE)) ** 2
    case = redraw_gaussian_vectors(case, rng)
    rows, limits = [], np.zeros(1)
    for n, weights in zip(sizes, get_weights(case.law), strict=True):
        # Sample sizes in proportion to the weights give the least variance for their total.
        counts = {sign: max(1, round(abs(w) * coordinates / n)) for sign, w in weights.items()}
        evolution, means = case.compute_evolution(n, counts[1], rng), {}
        for sign, count in counts.items():
            sample = case.sample_errors(n, evolution, sign, spawn_batch(rng, count))
            means[sign] = sample.errors.mean(axis=0)
            limits = limits + weights[sign] * means[sign]
        rows.append(means[1])
    return np.array([*rows, limits])


def _test_at_sizes(
    case: LimitCase, sizes: Sequence[int], bands: Sequence[Band], context: Context
) -> tuple[list[CheckResult], np.ndarray]:
    """Return a result for each band, and the median errors under W with one row for each size."""
    batches: list[np.ndarray] = []
    stream, pair_count = context.stream.child(*sizes), len(SIZES) - 1
    # Either pair of sizes can return either verdict.
    budget = replace(context.budget.split(pair_count), miss=context.budget.miss / pair_count)

    def sample_limits(indices: range) -> list[np.ndarray]:
        batches.extend(context.runner.map(partial(_sample_batch, case, sizes), stream, indices))
        return [batch[-1] for batch in batches[indices.start :]]

    results = run_sequential_test(sample_limits, bands, budget, _STAGES)
    return results, np.median(batches, axis=0)[:-1]


def check_limit(case: LimitCase, context: Context) -> CheckResult:
    """Test that every statistic of `case` tends to 0."""
    bands = _build_bands(case)
    for sizes in pairwise(SIZES):
        results, errors = _test_at_sizes(case, sizes, bands, context)
        # A false statement leaves an error that is about the same at both sizes.
        limits = np.array([result.estimate for result in results])
        is_stable = np.abs(errors[1] - errors[0]) < np.abs(limits)
        is_failing = np.array([result.verdict == "fail" for result in results])
        if all(result.verdict == "pass" for result in results) or (is_failing & is_stable).any():
            break
    fields = {
        "scope": {"n": list(SIZES), "steps": case.steps},
        "decay": Decay("largest error", sizes, np.abs(errors).max(axis=1).tolist(), exponent=-0.5),
    }
    if bands[-1].name != ONSAGER_STATISTIC:
        return summarise_bands(results, bands, **fields)
    # The Onsager term's error is relative to that term, so its band is not comparable.
    parts = [
        summarise_bands(results[:-1], bands[:-1]),
        summarise_bands(results[-1:], bands[-1:], weakness=0),
    ]
    return combine_results(parts, **fields)

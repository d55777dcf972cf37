"""The assertion that a property calls, for a statistic of your own or for a claim of the papers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ampverify.errors import InputError, require_count, require_known
from ampverify.stats import convergence
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult, combine_verdicts
from ampverify.stats.runner import Runner, limit_to_one_thread
from ampverify.stats.streams import Stream
lazy from ampverify import claims

__all__ = ["InconclusiveError", "assert_converges"]

type Statistic = Callable[[int, np.random.Generator], float]

_DEFAULT_SIZES = (64, 256, 1024)
_DEFAULT_RELATIVE_TOLERANCE = 0.02
_DEFAULT_RATE_TOLERANCE = 0.1
_DEFAULT_FALSE_ALARM = 1e-8  # 1e-6 over the 100 examples that Hypothesis draws by default
_DEFAULT_MAX_REPLICATES = 2**15
# A limit of 0 has no scale, so its tolerance is a share of the error at the smallest size. At the
# default sizes, extrapolation in n^-1/2 leaves 1/8 of an error of order 1/n, which must pass.
_ZERO_LIMIT_TOLERANCE = 0.15


class InconclusiveError(AssertionError):
    """The samples neither support nor refute a statement, so its test must not pass.

    Parameters
    ----------
    message : str
        What was measured, and what it could not rule out.

    Examples
    --------
    >>> from ampverify.testing import InconclusiveError, assert_converges
    >>> try:
    ...     assert_converges(lambda n, rng: rng.normal(1, 1000 / n**0.5), 1, max_replicates=128)
    ... except InconclusiveError as error:
    ...     print(str(error).splitlines()[0])
    inconclusive: statistic -> 1
    """


class _BatchCache:
    """The batches of a statistic, each sampled once however many tests read it."""

    def __init__(self, statistic: Statistic, sizes: Sequence[int], seed: int, jobs: int) -> None:
        self._sample_batch = partial(_sample_batch, statistic, sizes)
        self._stream, self._runner = Stream(seed, "assert_converges"), Runner(jobs)
        self.batches: list[np.ndarray] = []

    def get_batches(self, indices: range) -> list[np.ndarray]:
        if missing := range(len(self.batches), indices.stop):
            self.batches += self._runner.map(self._sample_batch, self._stream, missing)
        return self.batches[indices.start : indices.stop]


def _sample_value(statistic: Statistic, n: int, rng: np.random.Generator) -> float:
    value = statistic(n, rng)
    try:
        number = float(value)
    except TypeError, ValueError:
        raise InputError(f"statistic({n}, rng)={value!r:.80} must be one real number") from None
    if not math.isfinite(number):
        raise AssertionError(f"fail: statistic({n}, rng)={number} is not finite")
    return number


def _sample_batch(
    statistic: Statistic, sizes: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    replicates = range(convergence.BATCH_SIZE)
    return np.array([[_sample_value(statistic, n, rng) for _ in replicates] for n in sizes])


def _require_between(name: str, value: Any, minimum: float, maximum: float) -> None:
    if value is not None and not (isinstance(value, Real) and minimum < float(value) < maximum):
        raise InputError(f"{name}={value!r} must be a number in ({minimum:g}, {maximum:g})")


def _validate_sizes(sizes: Any) -> list[int]:
    distinct = {require_count("a size", n) for n in sizes} if np.iterable(sizes) else set()
    if len(distinct) < 2:
        raise InputError(f"sizes={sizes!r} must hold at least two different sizes")
    return sorted(distinct)


def _choose_tolerance(limit: float, batches: Sequence[np.ndarray]) -> float:
    if limit:
        return _DEFAULT_RELATIVE_TOLERANCE * abs(limit)
    errors = convergence.compute_errors(np.array(batches), limit)
    return _ZERO_LIMIT_TOLERANCE * float(np.median(errors[:, 0]))


def _describe_statement(limit: float | None, rate: float | None) -> str:
    if limit is None:
        return f"the spread of statistic is O(n^{rate:g})"
    return f"statistic -> {limit:g}" + ("" if rate is None else f", with error O(n^{rate:g})")


def _describe_samples(batches: np.ndarray, sizes: Sequence[int], limit: float | None) -> list[str]:
    means, errors = batches.mean(axis=(0, 2)), convergence.compute_errors(batches, limit).mean(0)
    error_name = "spread" if limit is None else "mean |error|"
    return [
        f"n={n}: mean {mean:.5g}, {error_name} {error:.3g}"
        for n, mean, error in zip(sizes, means, errors, strict=True)
    ]


def _check_statistic(
    statistic: Statistic,
    seed: int,
    jobs: int,
    limit: float | None = None,
    rate: float | None = None,
    sizes: Sequence[int] = _DEFAULT_SIZES,
    tolerance: float | None = None,
    rate_tolerance: float = _DEFAULT_RATE_TOLERANCE,
    false_alarm: float = _DEFAULT_FALSE_ALARM,
    max_replicates: int = _DEFAULT_MAX_REPLICATES,
) -> CheckResult:
    if limit is None and rate is None:
        raise InputError("limit=None and rate=None leave nothing to check; give one or both")
    if limit is None and tolerance is not None:
        raise InputError(f"tolerance={tolerance!r} needs a limit; a rate has rate_tolerance")
    _require_between("limit", limit, -math.inf, math.inf)
    _require_between("rate", rate, -math.inf, 0)
    _require_between("tolerance", tolerance, 0, math.inf)
    tested_rate = convergence.SLOWEST_RATE if rate is None else float(rate)
    _require_between("rate_tolerance", rate_tolerance, 0, math.inf)
    _require_between("false_alarm", false_alarm, 0, 1)
    min_replicates = convergence.FIRST_STAGE_BATCHES * convergence.BATCH_SIZE
    require_count("max_replicates", max_replicates, min_replicates)
    sizes, limit = _validate_sizes(sizes), None if limit is None else float(limit)

    cache = _BatchCache(statistic, sizes, seed, jobs)
    stages = convergence.plan_stages(max_replicates // convergence.BATCH_SIZE)
    budget = ErrorBudget(false_alarm).split(2)  # the limit and the rate
    test = convergence.ConvergenceTest(cache.get_batches, sizes, stages, budget)
    # A pass must rule out an error that does not shrink, however slow the rate.
    parts = [test.check_rate(limit, tested_rate, min(rate_tolerance, -tested_rate))]
    if limit is not None and (tolerance := tolerance or _choose_tolerance(limit, cache.batches)):
        if parts[0].verdict == "fail":  # further samples could not change the verdict
            test = replace(test, stages=[s for s in stages if s <= len(cache.batches)])
        parts.append(test.check_limit(limit, tolerance, rate))

    verdict, replicate_count = combine_verdicts(parts), convergence.BATCH_SIZE * len(cache.batches)
    lines = [
        _describe_statement(limit, None if rate is None else tested_rate),
        *(f"{part.id} ({part.verdict}): {part.summary}" for part in parts),
        *_describe_samples(np.array(cache.batches), sizes, limit),
        f"{replicate_count} replicates at each size, seed={seed}",
    ]
    if verdict == "inconclusive":
        lines.append("To reach a verdict, raise sizes, max_replicates or the tolerance.")
    summary = "\n  ".join(lines)
    return CheckResult(
        "convergence", verdict, summary, replicates=replicate_count, seed=seed, parts=tuple(parts)
    )


def _check_claim(
    claim: claims.Claim, seed: int, jobs: int, case: Any = None, profile: str = "quick"
) -> CheckResult:
    require_known([profile], list(claims.PROFILES), "a profile")
    context = claims.Context(Stream(seed), claims.PROFILES[profile], Runner(jobs))
    with limit_to_one_thread():
        result = claims.check_with_confirmation(claim, case, context)
    lines = [f"{claim.id} ({claim.source})", result.summary, f"replay: {result.replay}"]
    return replace(result, summary="\n  ".join(lines))


def assert_converges(
    statement: Statistic | claims.Claim,
    limit: float | None = None,
    *,
    rate: float | None = None,
    sizes: Sequence[int] | None = None,
    tolerance: float | None = None,
    rate_tolerance: float | None = None,
    false_alarm: float | None = None,
    max_replicates: int | None = None,
    case: Any = None,
    profile: str | None = None,
    seed: int = 0,
    jobs: int = 1,
) -> CheckResult:
    """Assert that a statistic converges in probability as n grows, or that a claim holds.

    Replicates are added until there is a verdict. The function returns only if the samples rule
    out an error of the stated tolerance.

    Parameters
    ----------
    statement : callable or Claim
        ``statement(n, rng)`` runs one experiment of size n, with all its randomness from the
        NumPy generator `rng`, and returns one real number. A `Claim` brings its own check, and
        takes only `case`, `profile`, `seed` and `jobs`.
    limit : float, optional
        The value that the statistic tends to.
    rate : float, optional
        The negative exponent in ``|statistic - limit| = O(n**rate)``. Faster decay passes.
        Without `limit`, it bounds the spread of the statistic. Without `rate`, the error must
        still shrink.
    sizes : sequence of int, optional
        At least two values of n. The default is 64, 256 and 1024.
    tolerance : float, optional
        A pass rules out a limit that differs from `limit` by this much. The default is 2% of
        `limit`. For a limit of 0, it is 15% of the typical error at the smallest size.
    rate_tolerance : float, optional
        A pass rules out the exponent ``rate + rate_tolerance``. The default is 0.1.
    false_alarm : float, optional
        The largest probability that this call fails a true statement. The default is 1e-8.
    max_replicates : int, optional
        The number of replicates at each size after which the verdict is inconclusive. The
        default is 32,768.
    case : object, optional
        The case of a `Claim` to check.
    profile : {"quick", "ci", "deep"}, optional
        The sizes at which a `Claim` is checked. The default is "quick".
    seed : int, optional
        Fixes the result, so that Hypothesis can shrink a failure.
    jobs : int, optional
        The number of processes, which changes no result.

    Returns
    -------
    CheckResult
        The pass. Its `summary` says what was measured and what was ruled out.

    Raises
    ------
    AssertionError
        If the samples refute the statement, or the statistic is not finite.
    InconclusiveError
        If they neither refute nor support it. This is a subclass of `AssertionError`.

    Notes
    -----
    The limit is extrapolated from `sizes`, on the assumption that the bias is a series in
    ``n**rate``, or without `rate` in n^-1/2. The bound `false_alarm` holds if what remains is
    under a quarter of `tolerance`, and if the exponent at these sizes is within half of
    `rate_tolerance` of its limit.

    Examples
    --------
    >>> from ampverify.testing import assert_converges
    >>> def sample_mean_square(n, rng):
    ...     return (rng.standard_normal(n) ** 2).mean()
    >>> assert_converges(sample_mean_square, limit=1, rate=-0.5).verdict
    'pass'
    >>> try:
    ...     assert_converges(sample_mean_square, limit=1, rate=-1)
    ... except AssertionError as error:
    ...     print(str(error).splitlines()[0])
    fail: statistic -> 1, with error O(n^-1)
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    statistic_options = {
        "limit": limit,
        "rate": rate,
        "sizes": sizes,
        "tolerance": tolerance,
        "rate_tolerance": rate_tolerance,
        "false_alarm": false_alarm,
        "max_replicates": max_replicates,
    }
    claim_options = {"case": case, "profile": profile}
    if callable(statement):
        options = _select_options(statistic_options, claim_options, "a statistic")
        result = _check_statistic(statement, seed, jobs, **options)
    elif isinstance(statement, claims.Claim):
        options = _select_options(claim_options, statistic_options, "a Claim")
        result = _check_claim(statement, seed, jobs, **options)
    else:
        raise InputError(f"statement={statement!r:.80} must be a function of (n, rng), or a Claim")
    if result.verdict == "inconclusive":
        raise InconclusiveError(f"inconclusive: {result.summary}")
    if result.verdict == "fail":
        raise AssertionError(f"fail: {result.summary}")
    return result


def _select_options(
    applicable: dict[str, Any], inapplicable: dict[str, Any], subject: str
) -> dict[str, Any]:
    """Return the `applicable` options that were given, and refuse any of the others."""
    for name, value in inapplicable.items():
        if value is not None:
            raise InputError(f"{name}={value!r} does not apply to {subject}")
    return {name: value for name, value in applicable.items() if value is not None}

"""What a claim consists of, and what its check may use."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy

from ampverify.claims.registry import count_claims
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult, Verdict, select_worst_result
from ampverify.stats.runner import Replicate, Runner
from ampverify.stats.staged import Band, run_sequential_test
from ampverify.stats.streams import Stream

NON_SEPARABLE = "On Universality of Non-Separable Approximate Message Passing Algorithms"
TREE_PAIRINGS = "Universality of AMP via Tree Pairings"


@dataclass(frozen=True)
class Profile:
    """The sizes and the number of cases of a run of `verify`.

    Each size is a perfect square, so that a vector also holds a square image or matrix.

    Parameters
    ----------
    name : str
        The value of ``--profile``.
    example_multiplier : int
        The factor on each claim's number of drawn cases.
    size : int
        The dimension n where W is used only through products.
    dense_size : int
        The dimension n where W has to be dense.
    max_gluing_edges : int
        The number of edges up to which Lemma E.5 is checked on every gluing.

    Examples
    --------
    >>> PROFILES["quick"].size
    2025
    """

    name: str
    example_multiplier: int
    size: int
    dense_size: int
    max_gluing_edges: int


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("quick", 1, 45**2, 16**2, 12),
        Profile("ci", 4, 64**2, 20**2, 12),
        Profile("deep", 12, 90**2, 24**2, 14),
    )
}


@dataclass(frozen=True)
class Context:
    """The random stream, sizes, runner and error budget of one check.

    Parameters
    ----------
    stream : Stream
        The source of each replicate's generator.
    profile : Profile, optional
        The sizes to use. The default is the quick profile.
    runner : Runner, optional
        Runs the replicates. The default uses every core.
    budget : ErrorBudget, optional
        The probabilities of a wrong verdict. The default is one claim's equal part of a run's
        budget.

    Examples
    --------
    >>> context = Context(Stream(seed=0), runner=Runner(1))
    >>> band = Band("mean", allowed=0.02, detectable=0.1)
    >>> context.settle(lambda rng: [rng.standard_normal(10_000).mean()], [band]).verdict
    'pass'
    """

    stream: Stream
    profile: Profile = PROFILES["quick"]
    runner: Runner = field(default_factory=Runner)
    # Split over all registered claims, so that a verdict is the same under `--only`.
    budget: ErrorBudget = field(default_factory=lambda: ErrorBudget().split(count_claims()))

    def derive_context(self, *labels: object) -> Context:
        return replace(self, stream=self.stream.child(*labels))

    def settle(
        self, replicate: Replicate[np.ndarray], bands: Sequence[Band], **fields: Any
    ) -> CheckResult:
        """Test the medians of statistics, adding replicates in stages until there is a verdict.

        Parameters
        ----------
        replicate : callable
            ``replicate(rng)`` returns one value for each band.
        bands : sequence of Band
            The limits of each statistic.
        **fields
            Further fields of the result, such as `scope` and `decay`.

        Returns
        -------
        CheckResult
            The result of the statistic with the worst verdict or, if all pass, the widest band.

        Examples
        --------
        >>> context = Context(Stream(seed=0), runner=Runner(1))
        >>> context.settle(lambda rng: [rng.normal(5)], [Band("mean", 0.1, 0.5)]).verdict
        'fail'
        """
        sample = partial(self.runner.map, replicate, self.stream)
        return summarise_bands(run_sequential_test(sample, bands, self.budget), bands, **fields)

    def run_pilot(self, replicate: Replicate[np.ndarray], count: int) -> np.ndarray:
        """Replicates from a fixed stream, so that a margin set from them ignores the seed."""
        return np.array(self.runner.map(replicate, Stream(0, "pilot"), range(count)))


def _rank_weakness(result: CheckResult) -> tuple[float, bool, float]:
    limit = result.detectable if result.weakness is None else result.weakness
    return (
        -math.inf if limit is None else limit,
        result.method == "sampled",
        -math.inf if result.estimate is None else result.estimate,
    )


def select_weakest_result(results: Iterable[CheckResult]) -> CheckResult:
    """Return the result with the worst verdict or, if all pass, the one that rules out the least.

    That is the largest `weakness`, which defaults to `detectable`. Ties go to a sampled result,
    and then to the largest estimate.
    """
    results = list(results)
    worst = select_worst_result(results)
    return max(results, key=_rank_weakness) if worst.verdict == "pass" else worst


def combine_results(results: Sequence[CheckResult], **fields: Any) -> CheckResult:
    """Return the weakest of one case's `results`, with all of them as its parts."""
    return replace(select_weakest_result(results), parts=tuple(results), **fields)


def summarise_bands(
    results: Sequence[CheckResult], bands: Sequence[Band], **fields: Any
) -> CheckResult:
    """Return the weakest of the `results` of `run_sequential_test`, marked as sampled."""
    ranked = [
        replace(result, weakness=band.detectable)
        for result, band in zip(results, bands, strict=True)
    ]
    index = ranked.index(select_weakest_result(ranked))
    band = bands[index]
    if band.upper_only:
        ruled_out = f"{band.name}: {band.describe_detectable()}"
    else:
        ruled_out = f"{band.name}: {band.detectable:.3g} or more away from {band.centre:g}"
    fields.setdefault("ruled_out", ruled_out)
    return replace(results[index], method="sampled", **fields)


def make_exact_result(
    holds: bool, summary: str, estimate: float | None = None, **fields: Any
) -> CheckResult:
    """Return the result of a computation without sampling error, with any further `fields`."""
    interval = None if estimate is None else (float(estimate), float(estimate))
    verdict: Verdict = "pass" if holds else "fail"
    return CheckResult(
        "", verdict, summary, interval and interval[0], interval, method="exact", **fields
    )


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, with its check, its cases and its negative controls.

    Parameters
    ----------
    id : str
        The value of ``--only``. It also labels the claim's random streams.
    source : str
        The numbers of the statements in the paper.
    statement : str
        The claim in one sentence.
    case_type : type or union of types
        The recipe classes that `check` takes.
    check : callable
        ``check(case, context)`` returns the `CheckResult` of one case.
    explicit_examples : callable
        Takes the `Profile` and returns the cases that every run covers.
    controls : mapping from str to case
        Cases that break a hypothesis or a formula. The check must fail on each.
    cases : hypothesis.strategies.SearchStrategy, optional
        Draws further cases.
    drawn_case_count : int, optional
        The number of distinct, non-trivial cases to draw in the quick profile. With fewer, the
        verdict is inconclusive.
    has_effect : callable, optional
        ``has_effect(case, context)`` tells whether a case is non-trivial. A drawn case that is
        trivial is neither checked nor counted.
    formulas : sequence of str, optional
        The statement as mathematics: one LaTeX formula for each displayed line.
    cpu_seconds : float, optional
        The approximate cost in the quick profile. Workers start the costliest claims first.
    paper : str, optional
        The title of the paper.

    Examples
    --------
    >>> claim = Claim(
    ...     id="positive-square",
    ...     source="Example",
    ...     statement="The square of a non-zero integer is positive.",
    ...     case_type=int,
    ...     check=lambda case, context: make_exact_result(case**2 > 0, f"square {case**2}"),
    ...     explicit_examples=lambda profile: [-2, 3],
    ...     controls={"zero allowed": 0},
    ... )
    >>> from ampverify.claims import verify_claim
    >>> verify_claim(claim, Context(Stream(seed=0))).verdict
    'pass'
    """

    id: str
    source: str
    statement: str
    case_type: Any
    check: Callable[[Any, Context], CheckResult]
    explicit_examples: Callable[[Profile], Sequence[Any]]
    controls: Mapping[str, Any]
    cases: SearchStrategy[Any] | None = None
    drawn_case_count: int = 12
    has_effect: Callable[[Any, Context], bool] | None = None
    formulas: Sequence[str] = ()
    cpu_seconds: float = 1.0
    paper: str = NON_SEPARABLE

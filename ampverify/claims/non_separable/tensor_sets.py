"""The search for a pattern that outgrows n, which the claims about BCP share."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ampverify import tensors as t
from ampverify.bcp import Composition, enumerate_compositions
from ampverify.bcp.checker import create_growth_rate_test, format_violation
from ampverify.bcp.growth import MIN_VIOLATION_EXPONENT
from ampverify.bcp.patterns import enumerate_stars
from ampverify.claims.claim import make_exact_result
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult, Decay

MAX_STAR_LEGS = 12  # the fourth moment of K v, by which Example 1.1 is not universal


@recipe
class TensorSet:
    """Every pattern over these tensors with at most `legs` indices, and the larger stars."""

    tensors: tuple[t.Member, ...]
    legs: int = 8


EXAMPLE_1_1 = TensorSet((t.Matrix(t.Aligned()), t.PeriodicVector()))


def _check_linear_growth(
    tensors: Sequence[t.Member], patterns: Iterable[Composition], legs: int, variance: bool
) -> CheckResult:
    """The search of `check_bcp`, without its certificates, which are what is being tested."""
    growth_test = create_growth_rate_test(tensors)
    violation = growth_test.find_first_violation(patterns, variance)
    moment = "variance" if variance else "mean"
    magnitudes = growth_test.max_magnitudes.tolist()
    result = make_exact_result(
        growth_test.pattern_count > 0 and not violation,
        f"the {moment}s of all {growth_test.pattern_count:,} patterns stay O(n)",
        violation.exponent if violation else None,
        detectable=MIN_VIOLATION_EXPONENT,
        ruled_out=f"growth faster than n^{MIN_VIOLATION_EXPONENT:g}",
        scope={"n": list(growth_test.sizes), "legs": legs},
        decay=Decay(f"largest {moment} of a pattern", growth_test.screening_sizes, magnitudes, 1),
    )
    if violation:
        return replace(result, summary=f"{moment}: {format_violation(violation)}")
    if count := len(growth_test.unresolved):
        summary = f"{count:,} patterns grow faster than n, with an exponent that has not converged"
        return replace(result, verdict="inconclusive", summary=summary)
    return result


def check_means(tensors: Sequence[t.Member], legs: int) -> CheckResult:
    """Test every pattern with at most `legs` indices, and every star up to `MAX_STAR_LEGS`."""
    stars = enumerate_stars(tensors, range(legs - legs % 2 + 2, MAX_STAR_LEGS + 1, 2))
    patterns = itertools.chain(enumerate_compositions(tensors, legs), stars)
    return _check_linear_growth(tensors, patterns, legs, variance=False)


def check_variances(tensors: Sequence[t.Member], legs: int) -> CheckResult:
    """Test the variance over Gaussian vectors of every pattern with at most `legs` indices."""
    patterns = enumerate_compositions(tensors, legs)
    return _check_linear_growth(tensors, patterns, legs, variance=True)

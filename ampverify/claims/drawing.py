"""Draw distinct, non-trivial cases of a claim with Hypothesis, and shrink a failing one."""

from collections.abc import Callable
from random import Random
from typing import Any

import hypothesis
from hypothesis.errors import NoSuchExample, Unsatisfiable

from ampverify.claims.claim import Claim, Context

# Hypothesis spends the first tenth of a run on the simplest cases. A single long run that stops
# early would draw nothing else, so cases come from several runs of the required length.
_MAX_RUN_COUNT = 20


def _find_case(
    claim: Claim, context: Context, run_index: int, condition: Callable[[Any], bool], shrink: bool
) -> Any:
    """Return a drawn case that meets `condition`, or None. `run_index` fixes what is drawn."""
    assert claim.cases is not None
    phases = [hypothesis.Phase.generate, hypothesis.Phase.shrink]
    settings = hypothesis.settings(
        max_examples=claim.drawn_case_count * context.profile.example_multiplier,
        phases=phases if shrink else phases[:1],
        database=None,
        deadline=None,
        derandomize=False,  # Hypothesis turns this on by itself in CI
    )
    random = Random(context.stream.child(claim.id).create_generator(run_index).bytes(16))
    try:
        return hypothesis.find(claim.cases, condition, settings=settings, random=random)
    except NoSuchExample, Unsatisfiable:
        return None


def draw_cases(claim: Claim, context: Context) -> dict[Any, int]:
    """Return distinct, non-trivial cases, each with the index of the run that drew it.

    No case is an explicit example. There are fewer than the profile asks for only if the
    strategy has no more.
    """
    if claim.cases is None:
        return {}
    case_count = claim.drawn_case_count * context.profile.example_multiplier
    seen = set(claim.explicit_examples(context.profile))
    run_indices: dict[Any, int] = {}

    def collect_case(case: Any) -> bool:
        if len(run_indices) < case_count and case not in seen:
            seen.add(case)
            if claim.has_effect is None or claim.has_effect(case, context):
                run_indices[case] = run_index
        return len(run_indices) == case_count

    for run_index in range(_MAX_RUN_COUNT):
        _find_case(claim, context, run_index, collect_case, shrink=False)
        if len(run_indices) == case_count:
            break
    return run_indices


def shrink_case(
    claim: Claim, context: Context, case: Any, run_index: int, is_failing: Callable[[Any], bool]
) -> Any:
    """Return a minimal failing case, starting from the `case` that run `run_index` drew."""
    is_reached = False

    def is_candidate(drawn_case: Any) -> bool:
        nonlocal is_reached
        is_reached = is_reached or drawn_case == case
        return is_reached and is_failing(drawn_case)

    smallest = _find_case(claim, context, run_index, is_candidate, shrink=True)
    return case if smallest is None else smallest

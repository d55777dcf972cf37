"""Verify many claims, with the cores spread over claims or over each claim's replicates."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from hypothesis.configuration import set_hypothesis_home_dir

from ampverify import specs
from ampverify.claims import Claim, Context, check_with_confirmation, get_claim, verify_claim
from ampverify.stats.results import CheckResult
from ampverify.stats.runner import Runner, limit_to_one_thread

ProgressCallback = Callable[[str], object]


def _verify_by_id(
    claim_id: str, context: Context, case: str | None, progress_callback: ProgressCallback
) -> CheckResult:
    # Hypothesis skips caches that it cannot write. A temporary directory would outlive SIGKILL.
    set_hypothesis_home_dir(os.devnull)
    claim = get_claim(claim_id)
    with limit_to_one_thread():
        if case is None:
            return verify_claim(claim, context, progress_callback)
        return check_with_confirmation(claim, specs.parse_recipe(case), context)


def verify_claims(
    claims: Sequence[Claim],
    context: Context,
    progress: Callable[[str], AbstractContextManager[ProgressCallback]],
    case: str | None = None,
) -> list[CheckResult]:
    """Verify each claim, or only the recipe `case`. The number of jobs changes no result."""
    # Most batches of replicates are too short to parallelise, so workers get whole claims if
    # there are at least two for each.
    parallel_results = None
    # With the costliest claims first, the workers end within one cheap claim of each other.
    ordered_claims = sorted(claims, key=lambda claim: -claim.cpu_seconds)
    if 1 < context.runner.jobs <= len(claims) // 2:
        serial_context = replace(context, runner=Runner(1))
        calls = [(claim.id, serial_context, case, str) for claim in ordered_claims]
        parallel_results = context.runner.map_calls(_verify_by_id, calls)
    results = {}
    for number, claim in enumerate(ordered_claims, start=1):
        with progress(f"[{number}/{len(claims)}] {claim.id}") as progress_callback:
            if parallel_results is None:
                results[claim.id] = _verify_by_id(claim.id, context, case, progress_callback)
            else:
                results[claim.id] = next(parallel_results)
    return [results[claim.id] for claim in claims]

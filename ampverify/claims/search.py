"""Try a claim on drawn cases, its explicit examples and its controls, and reach one verdict."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ampverify.claims.claim import Claim, Context, select_weakest_result
from ampverify.claims.drawing import draw_cases, shrink_case
from ampverify.errors import InputError
from ampverify.stats.results import CheckResult, Role

_MAX_SHRINK_CHECKS = 60  # each can take seconds


def _complete_result(result: CheckResult) -> CheckResult:
    """Fill in `method`. A sampled pass that states no limit has ruled out nothing."""
    method = result.method or ("sampled" if result.replicates else "exact")
    result = replace(result, method=method, parts=tuple(map(_complete_result, result.parts)))
    if method == "sampled" and result.verdict == "pass" and result.detectable is None:
        summary = f"{result.summary}; a sampled pass has detectable=None"
        return replace(result, verdict="inconclusive", summary=summary)
    return result if result.verdict == "pass" else replace(result, ruled_out=None)


def _check_case(claim: Claim, case: Any, context: Context, purpose: str) -> CheckResult:
    if not isinstance(case, claim.case_type):
        raise InputError(f"case={case!r} is not a case of {claim.id}")
    result = _complete_result(claim.check(case, context.derive_context(claim.id, purpose, case)))
    options = ["--only", claim.id, "--profile", context.profile.name]
    options += ["--seed", str(context.stream.seed), "--case", repr(case)]
    # Recipes quote with ', so double quotes keep the usual command readable.
    is_safe_in_double_quotes = not set(options[-1]) & set('"$`\\!')
    quoted = f'"{options[-1]}"' if is_safe_in_double_quotes else shlex.quote(options[-1])
    replay = f"ampverify verify {' '.join(options[:-1])} {quoted}"
    return replace(result, id=claim.id, case=repr(case), seed=context.stream.seed, replay=replay)


def _confirm_failure(claim: Claim, case: Any, context: Context) -> CheckResult:
    """Check `case` again on an independent stream. Only this check spends the error budget."""
    result = _check_case(claim, case, context, "confirm")
    if result.verdict == "fail":
        return result
    summary = f"a failure was not confirmed on fresh samples: {result.summary}"
    return replace(result, verdict="inconclusive", summary=summary)


def check_with_confirmation(claim: Claim, case: Any, context: Context) -> CheckResult:
    """Check one case of a claim, and confirm any failure on an independent stream.

    Parameters
    ----------
    claim : Claim
        The claim to check.
    case : object
        An instance of ``claim.case_type``.
    context : Context
        The seed, profile, runner and error budget.

    Returns
    -------
    CheckResult
        The verdict is inconclusive if a failure is not confirmed.

    Examples
    --------
    >>> from ampverify.claims import CLAIMS
    >>> from ampverify.stats.streams import Stream
    >>> claim = CLAIMS["wick-state-evolution"]
    >>> case = claim.controls["the misprinted factorial"]
    >>> check_with_confirmation(claim, case, Context(Stream(seed=0))).verdict
    'fail'
    """
    result = _check_case(claim, case, context, "search")
    return _confirm_failure(claim, case, context) if result.verdict == "fail" else result


def _assign_role(result: CheckResult, role: Role) -> CheckResult:
    return replace(result, role=role, parts=tuple(_assign_role(p, role) for p in result.parts))


class _Search:
    """Checks each case of a claim once, and keeps the results in order."""

    def __init__(
        self, claim: Claim, context: Context, progress_callback: Callable[[str], object]
    ) -> None:
        self._claim, self._context, self._progress_callback = claim, context, progress_callback
        self.results: dict[Any, CheckResult] = {}

    def check_once(self, case: Any, role: Role) -> CheckResult:
        if case not in self.results:
            self._progress_callback(repr(case))
            result = _check_case(self._claim, case, self._context, "search")
            self.results[case] = _assign_role(result, role)
        return self.results[case]

    def _shrink(self, case: Any, run_index: int) -> Any:
        """Return a minimal failing case. The other cases that were tried leave no result."""
        trials = _Search(self._claim, self._context, self._progress_callback)
        trials.results = dict(self.results)
        max_result_count = len(self.results) + _MAX_SHRINK_CHECKS

        def is_failing(candidate: Any) -> bool:
            if candidate not in trials.results and len(trials.results) >= max_result_count:
                return False
            return trials.check_once(candidate, "drawn").verdict == "fail"

        smallest = shrink_case(self._claim, self._context, case, run_index, is_failing)
        self.results[smallest] = trials.results[smallest]
        return smallest

    def confirm_failures(self, run_indices: Mapping[Any, int]) -> CheckResult | None:
        """Return the first failure that independent samples confirm, trying a minimal case first.

        The result of each case that is not confirmed becomes inconclusive.
        """
        failing = [case for case, result in self.results.items() if result.verdict == "fail"]
        if drawn := [case for case in failing if case in run_indices]:
            failing.insert(0, self._shrink(drawn[0], run_indices[drawn[0]]))
        for case in dict.fromkeys(failing):
            result = _confirm_failure(self._claim, case, self._context)
            self.results[case] = _assign_role(result, self.results[case].role or "drawn")
            if result.verdict == "fail":
                return self.results[case]
        return None


def _list_control_faults(
    controls: Mapping[str, CheckResult], case_results: Sequence[CheckResult]
) -> list[str]:
    """Describe each control that did not fail, or that failed a more demanding check."""
    case_scopes = [result.scope for result in case_results]
    faults = []
    for name, result in controls.items():
        if result.verdict != "fail":
            faults.append(f"the control '{name}' did not fail")
        elif result.scope not in case_scopes:
            faults.append(f"the control '{name}' has scope={result.scope}, which no case has")
    return faults


def verify_claim(
    claim: Claim, context: Context, progress_callback: Callable[[str], object] = str
) -> CheckResult:
    """Check a claim on its drawn cases, its explicit examples and its controls.

    Parameters
    ----------
    claim : Claim
        The claim to check.
    context : Context
        The seed, profile, runner and error budget.
    progress_callback : callable, optional
        Receives the text of each case before it is checked.

    Returns
    -------
    CheckResult
        The verdict is pass if every case passes and every control fails. A failure names its
        smallest case, and a pass its weakest. `parts` holds the result of each case and control.

    Examples
    --------
    >>> from ampverify.claims import CLAIMS
    >>> from ampverify.stats.streams import Stream
    >>> verify_claim(CLAIMS["wick-algebra"], Context(Stream(seed=0))).verdict
    'pass'
    """
    search = _Search(claim, context, progress_callback)
    run_indices = draw_cases(claim, context)
    examples = dict.fromkeys(claim.explicit_examples(context.profile))
    for case in examples:
        search.check_once(case, "example")
    for case in run_indices:
        search.check_once(case, "drawn")
    failure = search.confirm_failures(run_indices)
    case_results = list(search.results.values())
    # A separate search, so that a control is never taken for a case, and runs the same code.
    control_search = _Search(claim, context, progress_callback)
    controls = {name: control_search.check_once(c, "control") for name, c in claim.controls.items()}
    parts = (*case_results, *(replace(r, id=f"control: {name}") for name, r in controls.items()))
    if failure:
        return replace(failure, role=None, parts=parts)
    faults = _list_control_faults(controls, case_results)
    if claim.cases is not None and len(run_indices) < claim.drawn_case_count:
        faults.append(
            f"only {len(run_indices)} distinct, non-trivial cases were drawn, "
            f"for drawn_case_count={claim.drawn_case_count}"
        )
    if not case_results:
        return CheckResult(claim.id, "inconclusive", "no case was checked", parts=parts)
    weakest = select_weakest_result(case_results)
    counts = f"weakest of {len(examples)} fixed and {len(run_indices)} drawn cases"
    remark = "; ".join(faults) or f"{counts}; every control fails"
    summary = weakest.summary
    if weakest.method == "exact" and weakest.verdict == "pass" and weakest.detectable is not None:
        summary += f"; rules out {weakest.ruled_out}"  # a sampled summary already says so
    return replace(
        weakest,
        verdict="inconclusive" if faults else weakest.verdict,
        summary=f"{summary} ({remark})",
        role=None,
        parts=parts,
    )

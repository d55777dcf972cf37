"""The gate as pytest tests. Nothing is registered with pytest, so other projects never load it."""

import inspect
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

import pytest

from ampverify.errors import InputError, TargetError
from ampverify.gate.checks import CHECKS
from ampverify.gate.pipeline import list_checks, run_gate
from ampverify.gate.replay import is_repeatable_by_command, save_problem, save_replay
from ampverify.gate.settings import Settings, load_settings
from ampverify.isolation.serialization import get_target_name
from ampverify.isolation.xdist_cache import cache_across_workers

type Reasons = Mapping[str, str]


class _Outcome(TypedDict, total=False):
    """A gate run in the form that xdist workers share: `error` alone, or the other keys."""

    error: str
    verdicts: dict[str, str]  # by the id of the check
    summaries: dict[str, str]
    replay_command: str | None
    problem_note: str | None  # where the replay file is, if no command can name the solver


def _find_target(solver: Any, caller_globals: Mapping[str, Any]) -> str | None:
    """Return a TARGET that loads `solver`, from its own module or else from the test's module."""
    if isinstance(solver, str):
        return solver
    for namespace in (getattr(inspect.getmodule(solver), "__dict__", {}), caller_globals):
        names = [name for name, value in namespace.items() if value is solver]
        if names and str(file := namespace.get("__file__")).endswith(".py"):
            path = Path(str(file))
            is_local = path.is_relative_to(Path.cwd())
            return f"{path.relative_to(Path.cwd()) if is_local else path}:{names[0]}"
    return None


def _judge_solver(
    solver: Any, settings: Settings, target: str | None, model: Any, reasons: Reasons
) -> _Outcome:
    """Run the gate, and leave a replay file if a check fails that is not in `reasons`."""
    try:
        result = run_gate(solver, settings, run_all_stages=True)
    except TargetError as error:  # returned for the cache, so that a timeout elapses only once
        return {"error": str(error)}
    outcome: _Outcome = {
        "verdicts": {each.id: each.verdict for each in result.results},
        "summaries": {each.id: f"{each.summary} (seed {each.seed})" for each in result.results},
    }
    failed_ids = {each.id for each in result.results if each.verdict == "fail"} & CHECKS.keys()
    if failed_ids <= reasons.keys():
        return outcome
    model_target = model if isinstance(model, str) else None
    if target and is_repeatable_by_command(settings, model_target):
        results = save_replay(result, target, model_target)
        outcome["replay_command"] = next((each.replay for each in results if each.replay), None)
    else:
        outcome["problem_note"] = save_problem(result, get_target_name(solver), _get_test_id())
    return outcome


def _get_test_id() -> str:
    """Pytest appends the phase, such as " (call)", to the id in this variable."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]


def _assert_check_passes(
    check_id: str, get_outcome: Callable[[], _Outcome], _solver: Any = None
) -> None:
    __tracebackhide__ = True
    if "error" in (outcome := get_outcome()):
        raise TargetError(outcome["error"])
    if check_id not in (verdicts := outcome["verdicts"]):
        if next(iter(verdicts.values())) != "pass":
            pytest.skip("the solver's output cannot be judged")
        pytest.skip("the check does not apply to this solver")
    summary = outcome["summaries"][check_id]
    if verdicts[check_id] == "inconclusive":
        pytest.fail(f"inconclusive: {summary}", pytrace=False)
    if verdicts[check_id] == "fail":
        if command := outcome.get("replay_command"):
            summary += f"\nreplay: {command}"
        elif note := outcome.get("problem_note"):
            summary += f"\nreplay: {shlex.join(['pytest', _get_test_id()])}\n{note}"
        raise AssertionError(summary)


def parametrize_with_checks(
    solvers: Iterable[Any],
    *,
    expected_failures: Reasons | Callable[[Any], Reasons] | None = None,
    **options: Any,
) -> pytest.MarkDecorator:
    """Turn `def test(solver, check): check(solver)` into one test for each solver and check.

    The gate runs once for each solver, also under pytest-xdist. An unexpected failure leaves a
    replay file under `.ampverify/`, and its message has the command that repeats it.

    Parameters
    ----------
    solvers : iterable of callable or str
        The solvers, as functions or as TARGET strings.
    expected_failures : mapping or callable, optional
        A mapping from the id of a check to the reason why it fails, or a function from a solver
        to such a mapping. Only the verdict "fail" satisfies an expected failure.
    **options
        The settings of `check_solver`.

    Returns
    -------
    pytest.MarkDecorator
        A decorator for a test function with the parameters `solver` and `check`.

    Examples
    --------
    >>> from ampverify import parametrize_with_checks
    >>> @parametrize_with_checks(["solver.py:solve"], expected_failures={"laws": "assumes signs"})
    ... def test_amp(solver, check):
    ...     check(solver)
    """
    settings, cases = load_settings(options), []
    for solver in solvers:
        declared = expected_failures(solver) if callable(expected_failures) else expected_failures
        reasons = declared or {}
        for check_id, reason in reasons.items():
            if check_id not in CHECKS or not reason:
                raise InputError(
                    f"expected failure {check_id!r} needs a reason, and an id from {tuple(CHECKS)}"
                )
        target = _find_target(solver, sys._getframe(1).f_globals)
        get_outcome = cache_across_workers(
            partial(_judge_solver, solver, settings, target, options.get("model"), reasons)
        )
        for check in list_checks(settings):
            reason = reasons.get(check.id, "")
            mark = pytest.mark.xfail(
                bool(reason), reason=reason, raises=AssertionError, strict=True
            )
            assert_passes = partial(_assert_check_passes, check.id, get_outcome)
            test_id = f"{get_target_name(solver)}-{check.id}"
            cases.append(pytest.param(solver, assert_passes, marks=mark, id=test_id))
    if not cases:
        raise InputError("solvers=[] leaves nothing to test")
    return pytest.mark.parametrize(("solver", "check"), cases)

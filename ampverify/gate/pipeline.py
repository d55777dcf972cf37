"""One gate run. Data flows one way through its stages:

    settings -> problem -> trajectory -> coefficient estimates -> check results -> diagnosis

The model samples problems, the experiment runs the solver on them, and the estimator turns each
trajectory into coefficient estimates. Checks request as many runs as their tests need.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import joblib

from ampverify.errors import InputError, TargetError, require_known
from ampverify.gate.calibration import INITIAL_PILOT_COUNT, Pilot
from ampverify.gate.checks import CHECKS
from ampverify.gate.checks.check import Check, CheckContext, DiagnosedResult, choose_sizes
from ampverify.gate.diagnosis import Diagnosis
from ampverify.gate.live_progress import ProgressRunner
from ampverify.gate.recording.runs import measure_run
from ampverify.gate.recording.sample import create_recorded_sample, describe_obstacle, is_measurable
from ampverify.gate.sample import MainSample
from ampverify.gate.settings import Settings, load_settings
from ampverify.isolation.external_program import ExternalProgram, split_command
from ampverify.isolation.worker_pool import (
    MalformedResultError,
    TargetRaisedError,
    UndecidableError,
    WorkerPool,
)
from ampverify.models.experiment import NonFiniteEstimateError, create_experiment
from ampverify.models.problem import Trajectory
from ampverify.stats.confirmation import TwoStageTest
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult, Verdict, combine_verdicts
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
lazy from ampverify.gate.estimators import create_estimator
lazy from ampverify.gate.estimators.inferred_sample import create_inferred_sample
lazy from ampverify.gate.model_detection import suggest_model


@dataclass(frozen=True)
class GateResult:
    """The outcome of a gate run. It is true only for a pass.

    Attributes
    ----------
    verdict : str
        One of "pass", "fail" and "inconclusive".
    results : tuple of CheckResult
        The result of each check that ran.
    settings : Settings
        The settings of the run.
    trajectory : Trajectory or None
        After a failure, a problem that shows it and the solver's output on that problem.
    diagnoses : mapping of str to Diagnosis
        The likely cause of a failure, by the id of the check, where one is known.

    Examples
    --------
    >>> from ampverify import check_solver
    >>> result = check_solver(lambda A, y, iterations: None, n=200, jobs=1)
    >>> result.verdict, result.results[0].id, bool(result)
    ('fail', 'output', False)
    """

    verdict: Verdict
    results: tuple[CheckResult, ...]
    settings: Settings = field(repr=False)
    trajectory: Trajectory | None = field(default=None, repr=False)
    diagnoses: Mapping[str, Diagnosis] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        lines = (f"{result.id}: {result.verdict}: {result.summary}" for result in self.results)
        return "\n".join([f"{self.verdict} (seed {self.settings.seed})", *lines])


@dataclass(frozen=True)
class _CheckOutcome:
    result: CheckResult | None
    diagnosis: Diagnosis | None = None
    trajectory: Trajectory | None = None  # a run that shows a failure by itself


def list_checks(settings: Settings) -> list[Check]:
    """Return the checks of the model for which the user supplied the functions, in order."""
    check_ids, roles, checks = settings.model.list_checks(), settings.roles, []
    require_known(check_ids, list(CHECKS), "a check")
    for check in CHECKS.values():
        applies = check.id in check_ids and check.applies_to(settings.model)
        if check.required_role in roles and not applies:
            raise InputError(
                f"{check.required_role} cannot be checked under model={settings.model.name}"
            )
        is_supplied = check.required_role is None or check.required_role in roles
        if check.is_prerequisite or (applies and is_supplied):
            checks.append(check)
    return checks


def _select_solver(solve: Any, command: Any, exchange: str | None) -> Any:
    if solve is not None:
        return solve
    if command is None:
        raise InputError("either a solver (TARGET or `solve`) or `command` is required")
    return ExternalProgram(split_command(command), exchange)


def _create_context(pool: WorkerPool, runner: Runner, settings: Settings) -> CheckContext:
    """Connect the stages up to the coefficient estimates. None runs until a check needs it."""
    experiment = create_experiment(pool, settings.model, settings.iterations, settings.n)
    model, stream = experiment.model, Stream(settings.seed)
    sizes = choose_sizes(model, model.choose_size(settings.n))
    first_rng = stream.child("output").create_generator()
    get_first_run = cache(partial(measure_run, experiment, None, sizes.screening, first_rng))

    @cache
    def get_main_sample() -> MainSample:
        first_run = get_first_run()[0]
        if is_measurable(first_run):
            return create_recorded_sample(context, first_run)
        pilot = Pilot(experiment, sizes.screening, runner, stream, settings.damping)
        note = describe_obstacle(first_run, is_program=settings.command is not None)
        return create_inferred_sample(create_estimator(model.select_estimator()), pilot, note)

    # The split ignores which checks apply, so that one check's result never depends on the others.
    statistical_count = sum(check.is_statistical for check in CHECKS.values())
    context = CheckContext(
        experiment=experiment,
        runner=runner,
        stream=stream,
        test=TwoStageTest(ErrorBudget(settings.budget).split(statistical_count)),
        sizes=sizes,
        small_sizes=choose_sizes(model, model.choose_small_size(settings.n)),
        get_example=lambda: get_first_run()[1],
        get_main_sample=get_main_sample,
        reference=settings.reference,
        reference_margin=settings.reference_margin,
    )
    return context


def _run_check(check: Check, context: CheckContext) -> _CheckOutcome:
    """Run `check` and diagnose a failure. An invalid result from the solver decides the check."""
    try:
        result = check.run(context)
    except NonFiniteEstimateError as error:
        summary = f"{error}; does it diverge, an exp or sinh overflow, or a ratio become 0/0?"
        return _CheckOutcome(CheckResult(check.id, "fail", summary), trajectory=error.trajectory)
    except MalformedResultError as error:
        return _CheckOutcome(CheckResult(check.id, "fail", str(error)))
    except UndecidableError as reason:
        summary = f"its runs are not one trajectory: {reason}"
        return _CheckOutcome(CheckResult(check.id, "inconclusive", summary))
    if isinstance(result, DiagnosedResult):
        return _CheckOutcome(*result)
    return _CheckOutcome(result)


def _find_example(context: CheckContext) -> Trajectory | None:
    try:
        return context.get_example()
    except MalformedResultError, UndecidableError:  # the `output` check has reported it
        return None


def run_gate(
    solve: Any,
    settings: Settings,
    progress_callback: Callable[[str], object] = str,
    run_all_stages: bool = False,
) -> GateResult:
    """Run the checks in order, and pass a line to `progress_callback` as each run finishes.

    Unless `run_all_stages`, checks after a failure get few runs, and are omitted if inconclusive.
    """
    checks = list_checks(settings)
    solver = _select_solver(solve, settings.command, settings.exchange)
    jobs = settings.jobs or min(joblib.cpu_count(), INITIAL_PILOT_COUNT)
    targets = {"solver": solver, **settings.functions}
    results: list[CheckResult] = []
    diagnoses: dict[str, Diagnosis] = {}
    trajectory, is_output_valid = None, True
    with WorkerPool(targets, settings.python, settings.timeout, jobs) as pool:
        runner = ProgressRunner(jobs, progress_callback)
        context = _create_context(pool, runner, settings)

        def find_advice() -> str | None:
            return suggest_model(pool, settings.model, context.sizes.screening)

        for check in checks:
            runner.start_check(check.id)
            limit_stages = not run_all_stages and combine_verdicts(results) == "fail"
            test = replace(context.test, limit_stages=limit_stages)
            try:
                outcome = _run_check(check, replace(context, test=test))
            except TargetRaisedError as error:
                if combine_verdicts(results) != "fail":
                    advice = check.is_prerequisite and solve is not None and find_advice()
                    message = f"{error}\nNote: {advice}" if advice else str(error)
                    raise TargetError(message) from None
                # A solver that diverges may raise, which must not hide the earlier failure.
                summary = f"it raised {error.description}"
                outcome = _CheckOutcome(CheckResult(check.id, "fail", summary))
            result, trajectory = outcome.result, outcome.trajectory or trajectory
            if outcome.diagnosis is not None:
                diagnoses[check.id] = outcome.diagnosis
            if result is not None and not (limit_stages and result.verdict == "inconclusive"):
                results.append(result)
            if check.is_prerequisite and combine_verdicts(results) != "pass":
                is_output_valid = False
                break
        verdict = combine_verdicts(results)
        if verdict == "fail" and trajectory is None:
            trajectory = _find_example(context)
        is_explained = verdict == "pass" or (
            is_output_valid and context.get_main_sample().fits_recursion
        )
        if not is_explained and (advice := find_advice()):
            results.append(CheckResult("model", verdict, advice))
    seeded_results = tuple(replace(result, seed=settings.seed) for result in results)
    return GateResult(verdict, seeded_results, settings, trajectory, diagnoses)


def check_solver(solve: Any = None, **options: Any) -> GateResult:
    """Test whether a solver implements AMP correctly. The solver runs in worker processes.

    Parameters
    ----------
    solve : callable or str, optional
        The function `solve(A, y, iterations)`, which returns its estimate after each step, or its
        TARGET string, such as "solver.py:solve". Omit it if `command` is set.
    **options
        The settings that the manual's page on the gate lists, such as `model`, `n` and `seed`.
        They override `[tool.ampverify]` in the nearest pyproject.toml.

    Returns
    -------
    GateResult
        The verdict and the result of each check.

    Raises
    ------
    InputError
        If a setting is invalid.
    TargetError
        If the solver cannot be loaded, crashes, or exceeds `timeout`.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify import check_solver
    >>> def solve(A, y, iterations):
    ...     x, r = np.zeros(A.shape[1]), y
    ...     for _ in range(iterations):
    ...         v = x + A.T @ r
    ...         x = np.sign(v) * np.maximum(np.abs(v) - 1.5 * np.std(r), 0)
    ...         r = y - A @ x + np.count_nonzero(x) / len(y) * r
    ...         yield x
    >>> check_solver(solve, n=400, iterations=3, jobs=1).verdict
    'pass'
    """
    return run_gate(solve, load_settings(options))

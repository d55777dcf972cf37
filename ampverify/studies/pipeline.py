"""Run studies, and turn their replicates into a document."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ampverify.errors import InputError
from ampverify.report.document import Document, Section
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult
from ampverify.stats.runner import Runner
from ampverify.studies import figures
from ampverify.studies.checkpoints import Tables
from ampverify.studies.moments import IterateMoment
from ampverify.studies.plan import Plan, create_rate_plan
from ampverify.studies.rate_section import Rate, build_rate_section, build_rate_table
from ampverify.studies.sampling import Sampler
from ampverify.studies.study import Study
from ampverify.studies.subjects import Subject, create_subject
from ampverify.studies.user_code import UserCode, has_user_code
lazy from ampverify.gate import check_solver
lazy from ampverify.studies.denoiser_amp import DenoiserAmp
lazy from ampverify.studies.problem_settings import get_gate_options
lazy from ampverify.studies.transition_section import build_transition_section

type ProgressCallback = Callable[[str, int, int], object]  # title, finished rounds, total rounds

_PLOTTED_ERROR_STEP_COUNT = 12  # enough for the error to level off at the default settings


@dataclass(frozen=True)
class Pipeline:
    """The arguments of `run_studies`, and the least number of iterates that a figure shows."""

    runner: Runner
    checkpoint_directory: Path | None
    progress: ProgressCallback
    plotted_iterate_count: int = 1

    def sample_plan(
        self, study: Study, plan: Plan, user_code: UserCode | None = None
    ) -> tuple[Tables, int]:
        """Return the replicates of `plan`, and the number of rounds that they fill."""
        sampler = Sampler(study, plan, self.runner, self.checkpoint_directory, user_code)
        title = study.title if plan.is_for_rates else f"{study.title}, {plan.label}"
        return sampler.run(partial(self.progress, title)), sampler.round_count

    def _run_gate(self, study: Study) -> list[CheckResult]:
        """A solver that is not AMP can still converge at the theoretical rates."""
        options = {"seed": study.seed, "timeout": study.timeout, "jobs": self.runner.jobs}
        results = check_solver(study.solver, **options, **get_gate_options(study)).results
        return [replace(result, id=f"gate: {result.id}") for result in results]

    def _run_subject(
        self, subject: Subject, user_code: UserCode | None, budget: ErrorBudget
    ) -> tuple[list[Rate], list[Section]]:
        study, observable, amp = subject.study, subject.observable, subject.amp
        plan = replace(create_rate_plan(study, observable), laws=subject.laws)
        tables, round_count = self.sample_plan(study, plan, user_code)
        rates, section = build_rate_section(subject, tables, round_count, budget)
        sections = [section]
        if isinstance(observable, IterateMoment):
            section.figures += figures.build_iterate_figures(
                study, observable, self.runner, self.plotted_iterate_count
            )
        if amp:
            step_count = max(study.steps, _PLOTTED_ERROR_STEP_COUNT)
            predicted = amp.call(DenoiserAmp.predict_errors, study.sizes[-1], step_count).mse
            figure = figures.build_error_figure(study, observable, predicted, self.runner)
            section.figures.insert(0, figure)
        if amp and study.transition_sizes:
            fixed = replace(study, rounds=round_count, minutes=None)
            sections.append(
                build_transition_section(
                    study, amp, lambda plan: self.sample_plan(fixed, plan, user_code)[0]
                )
            )
        return rates, sections

    def run(self, studies: Sequence[Study]) -> Document:
        rate_count = sum(len(study.laws) * len(study.statistics) for study in studies)
        budget = ErrorBudget().split(rate_count + 1)  # the standard report adds Example 1.1
        document, all_rates = Document(studies[0].title, studies[0].seed), []
        with ExitStack() as stack:
            user_codes = [
                stack.enter_context(closing(UserCode(study))) if has_user_code(study) else None
                for study in studies
            ]
            subjects = list(map(create_subject, studies, user_codes, strict=True))
            for subject, user_code in zip(subjects, user_codes, strict=True):
                study = subject.study
                results = [] if study.solver is None else self._run_gate(study)
                rates, sections = self._run_subject(subject, user_code, budget)
                results += [rate.result for rate in rates]
                if len(studies) > 1:
                    results = [replace(item, id=f"{study.title}: {item.id}") for item in results]
                all_rates += rates
                document.results += results
                document.sections += sections
        document.table = build_rate_table(all_rates)
        return document


def create_pipeline(
    runner: Runner | None, checkpoints: Path | str | None, progress: ProgressCallback
) -> Pipeline:
    """Apply the defaults of `run_studies`."""
    return Pipeline(runner or Runner(), Path(checkpoints) if checkpoints else None, progress)


def run_studies(
    studies: Sequence[Study],
    *,
    runner: Runner | None = None,
    checkpoints: Path | str | None = None,
    progress: ProgressCallback = lambda *_: None,
) -> Document:
    """Run studies, and collect their rates and figures in one document.

    Parameters
    ----------
    studies : sequence of Study
        Each becomes one section. Their rates share one false-alarm budget of 1e-6.
    runner : ampverify.stats.runner.Runner, optional
        Where the replicates run. The default uses one process for each core.
    checkpoints : pathlib.Path or str, optional
        A directory for the finished replicates, from which an interrupted run resumes.
    progress : callable, optional
        Called every few seconds with the title, the finished rounds and the total rounds.

    Returns
    -------
    Document
        Its `results` hold one verdict for each statistic and law, after the gate's verdicts on
        a solver. Pass it to `write_report`.

    Raises
    ------
    TargetError
        If a user's function cannot be loaded, crashes, times out or returns invalid output.

    Examples
    --------
    >>> from ampverify.stats.runner import Runner
    >>> from ampverify.studies import Study, run_studies
    >>> study = Study(function="Tanh()", laws=["skewed"], sizes=[16, 32, 64], rounds=1)
    >>> [result.id for result in run_studies([study], runner=Runner(1)).results]
    ['bias, skewed', 'variance, skewed', 'fourth-moment, skewed']
    """
    is_list = isinstance(studies, Sequence) and all(isinstance(item, Study) for item in studies)
    if not is_list or not studies:
        raise InputError(f"studies={studies!r} must be a list of one or more Study objects")
    return create_pipeline(runner, checkpoints, progress).run(studies)

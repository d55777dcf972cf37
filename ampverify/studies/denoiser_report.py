"""The report on one denoiser: its audit, state evolution, rates and phase transition."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ampverify.audit import audit_denoiser
from ampverify.isolation.serialization import get_target_name
from ampverify.report.document import Document, Section
from ampverify.stats.results import CheckResult
from ampverify.stats.runner import Runner
from ampverify.studies.pipeline import ProgressCallback, create_pipeline
from ampverify.studies.problem_settings import load_problem_settings
from ampverify.studies.study import Study

# The sizes are squares and powers of two, as in the audit, so that images and wavelets fit.
_DEFAULTS = {
    "sizes": (64, 256, 1024, 4096),
    "transition_sizes": (64, 256, 1024),
    "steps": 3,
}
_AUDIT_TEXTS = {
    "pass": "The audit passes: no effect of the entry law persists as n grows.",
    "fail": "The audit fails: state evolution may not describe this denoiser on other matrices "
    "than Gaussian ones.",
    "inconclusive": "The audit is inconclusive.",
}


def _audit(study: Study, runner: Runner) -> tuple[list[CheckResult], Section]:
    title = "Does the theorem cover it?"
    if "denoiser" not in study.get_code():
        return [], Section(title, "A posterior mean is separable, so it is not audited.")
    options: dict[str, Any] = {"timeout": study.timeout, "seed": study.seed, "jobs": runner.jobs}
    audit = audit_denoiser(study.denoiser, signal=study.signal, **options)
    text = _AUDIT_TEXTS[audit.verdict]
    for result in audit.results:
        if result.id == "class":
            text = f"The denoiser {result.summary}. {text}"
    results = [replace(result, id=f"audit: {result.id}") for result in audit.results]
    return results, Section(title, text)


def run_denoiser_report(
    denoiser: Any,
    *,
    runner: Runner | None = None,
    checkpoints: Path | str | None = None,
    progress: ProgressCallback = lambda *_: None,
    **options: Any,
) -> Document:
    """Run the audit and the study of `ampverify report --denoiser`.

    Parameters
    ----------
    denoiser : callable or str
        ``denoise(v, sigma)``, its ``"file.py:name"``, or ``"bayes"``.
    runner, checkpoints, progress
        As for `run_studies`.
    **options
        Parameters of `Study`, such as `signal`, `ratio` and `rounds`. By default the rates are
        those of step 3 at n = 64 to 4,096, and the transition is simulated at n = 64 to 1,024.

    Returns
    -------
    Document
        The audit's verdicts, the error at each step, the rates, and the phase transition. Pass it
        to `write_report`.

    Examples
    --------
    >>> from ampverify.studies import run_denoiser_report
    >>> report = run_denoiser_report(
    ...     "bayes", laws=["rademacher"], sizes=[16, 32, 64], transition_sizes=None, rounds=1
    ... )
    >>> report.sections[1].figures[0].title
    'Error against step, n=64'
    """
    name = Path(denoiser).name if isinstance(denoiser, str) else get_target_name(denoiser)
    title = f"AMP with the denoiser {name}"
    parameters: dict[str, Any] = {"title": title, **_DEFAULTS, **options}
    study = Study(denoiser=denoiser, **parameters)
    load_problem_settings(study)  # refuses invalid settings before the audit runs
    pipeline = create_pipeline(runner, checkpoints, progress)
    progress(f"{study.title}, audit", 0, 1)
    results, section = _audit(study, pipeline.runner)
    document = pipeline.run([study])
    document.results[:0] = results
    document.sections[0].heading = "State evolution and convergence rates"
    document.sections.insert(0, section)
    return document

"""Convergence-rate experiments, and the reports that they make."""

# Lazy, since a worker needs none of these, and the standard report imports every claim.
lazy from ampverify.report.output_directory import write_report
lazy from ampverify.studies.denoiser_report import run_denoiser_report
lazy from ampverify.studies.pipeline import run_studies
lazy from ampverify.studies.standard import build_standard_report
lazy from ampverify.studies.study import Study, read_study

__all__ = [
    "Study",
    "build_standard_report",
    "read_study",
    "run_denoiser_report",
    "run_studies",
    "write_report",
]

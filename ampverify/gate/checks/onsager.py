"""The central check: each coefficient that the solver used equals the expected one."""

from ampverify.gate.checks.check import Check, CheckContext, DiagnosedResult


def check_onsager(context: CheckContext) -> DiagnosedResult:
    return DiagnosedResult(*context.get_main_sample().test_coefficients(context))


CHECK = Check("onsager", check_onsager)

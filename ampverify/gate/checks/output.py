"""The solver's result is well formed and finite."""

from ampverify.gate.checks.check import Check, CheckContext
from ampverify.stats.results import CheckResult

_RUN_COUNT = 14  # the first stage of every test reads these runs


def check_output(context: CheckContext) -> CheckResult:
    """Make the first runs. An invalid result raises `MalformedResultError`."""
    context.get_main_sample().replicates.get_replicates(_RUN_COUNT, context.sizes.screening)
    return CheckResult(CHECK.id, "pass", "well formed and finite", replicates=_RUN_COUNT)


CHECK = Check("output", check_output, is_statistical=False, is_prerequisite=True)

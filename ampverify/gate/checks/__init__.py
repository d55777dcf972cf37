"""The gate's checks, one per file, in the order in which they run."""

from ampverify.gate.checks import (
    divergence,
    effective_noise,
    extreme_snr,
    onsager,
    output,
    progress,
    reference,
    state_evolution,
    universality,
)
from ampverify.gate.checks.check import Check

CHECKS: dict[str, Check] = {
    module.CHECK.id: module.CHECK
    for module in (
        output,
        onsager,
        progress,
        reference,
        effective_noise,
        extreme_snr,
        universality,
        divergence,
        state_evolution,
    )
}

"""The main sample of solver runs, which several checks read, under either kind of estimator."""

from typing import Protocol

from ampverify.gate.diagnosis import Diagnosis
from ampverify.stats.confirmation import ReplicateCache
from ampverify.stats.results import CheckResult
lazy from ampverify.gate.checks.check import CheckContext


class MainSample(Protocol):
    """Each of `replicates` has `errors`, the model's error after each step.

    It also has `noise`, which maps a step to the relative error of the effective noise's variance
    and that noise's excess kurtosis.
    """

    @property
    def replicates(self) -> ReplicateCache: ...

    @property
    def error_replicates(self) -> ReplicateCache:
        """The same runs, of which any further ones may have only `errors` and so cost less."""

    @property
    def fits_recursion(self) -> bool:
        """Whether the solver has the form of the model's recursion, right or wrong."""

    def list_noise_steps(self) -> list[int] | None:
        """Return the steps whose effective noise can be read, or None if its law is unknown."""

    def test_coefficients(self, context: CheckContext) -> tuple[CheckResult, Diagnosis | None]:
        """Return the result of the `onsager` check, and the likely cause of a failure."""

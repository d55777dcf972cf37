"""The probabilities of a wrong verdict that a run may spend."""

from dataclasses import dataclass, replace

from ampverify.errors import InputError


@dataclass(frozen=True)
class ErrorBudget:
    """`false_alarm` bounds the chance of failing what is right, over the whole run.

    `miss` bounds the chance of passing an effect as large as the stated detectable one. It is
    not split between checks, since a pass needs every one of them to pass.
    """

    false_alarm: float = 1e-6
    miss: float = 1e-3

    def __post_init__(self) -> None:
        if not 0 < self.false_alarm < 1:
            raise InputError(f"budget={self.false_alarm!r} must lie strictly between 0 and 1")

    def split(self, check_count: int) -> ErrorBudget:
        """Return the budget of each of `check_count` checks (union bound)."""
        return replace(self, false_alarm=self.false_alarm / check_count)

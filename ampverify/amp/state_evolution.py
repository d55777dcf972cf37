"""The result type of state evolution, its covariance recursion and its standard errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ampverify.amp.expectations import Expectations
from ampverify.errors import InputError, ResourceLimitError, require_count
from ampverify.functions import Function

DEFAULT_CHAIN_COUNT, MAX_STEPS = 8, 1000


@dataclass(frozen=True)
class StateEvolution:
    """The limit of one sequence of AMP iterates as n grows.

    Standard errors are 0 after quadrature, and NaN after a single Monte Carlo chain.

    Attributes
    ----------
    covariance : numpy.ndarray
        The T x T covariance of the Gaussian limit of the iterates. For `linear_amp`, it is
        that of the noise in the denoiser's inputs.
    onsager : numpy.ndarray
        The limits of the Onsager coefficients, in the shape that the matching AMP function
        takes as `onsager`: T x T, or length T for `linear_amp`.
    covariance_error, onsager_error : numpy.ndarray
        The standard errors of `covariance` and `onsager`.
    mse, mse_error : numpy.ndarray
        The mean squared error per coordinate after each step, and its standard error. Both
        are empty for an iteration that estimates no signal.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify import amp, functions
    >>> limit = amp.symmetric_state_evolution(np.ones(10), [functions.Relu()])
    >>> round(float(limit.onsager[1, 0]), 6)
    0.5
    """

    covariance: np.ndarray
    onsager: np.ndarray
    covariance_error: np.ndarray
    onsager_error: np.ndarray
    mse: np.ndarray = field(default_factory=lambda: np.empty(0))
    mse_error: np.ndarray = field(default_factory=lambda: np.empty(0))


class CovarianceRecursion:
    """A covariance matrix and Onsager coefficients, filled one row at a time."""

    def __init__(self, size: int, row_count: int, first_variance: float | None = None) -> None:
        self.covariance, self.onsager = np.zeros((size, size)), np.zeros((size, size))
        self._row_count, self._filled_count = row_count, 0
        if first_variance is not None:
            self.covariance[0, 0], self._filled_count = first_variance, 1

    def get_covariance(self) -> np.ndarray:
        return self.covariance[: self._filled_count, : self._filled_count]

    def extend(self, source: Expectations, function: Function, covariance: np.ndarray) -> None:
        """Add the row for the product of the matrix with `function` of N(0, covariance) rows."""
        products, divergences = source.extend(function, covariance)
        t = self._filled_count
        if not np.isfinite([*products, *divergences]).all():
            raise InputError(f"state evolution is not finite at iterate {t + 1}: {function!r:.200}")
        self.covariance[t, : t + 1] = self.covariance[: t + 1, t] = products / self._row_count
        self.onsager[t, : divergences.size] = divergences / self._row_count
        self._filled_count += 1


def validate_step_count(steps: int) -> int:
    """Return `steps` if it is within `MAX_STEPS`. The time grows with its square."""
    if require_count("steps", steps, minimum=0) > MAX_STEPS:
        raise ResourceLimitError(
            f"steps={steps} is past the limit of {MAX_STEPS} for state evolution"
        )
    return steps


def average_chains(
    run_chain: Callable[[], Sequence[CovarianceRecursion]], exact: bool, chains: int
) -> list[StateEvolution]:
    """Run independent chains, whose spread holds the error carried from step to step."""
    chain_count = 1 if exact else require_count("chains", chains)
    runs = np.array([[(t.covariance, t.onsager) for t in run_chain()] for _ in range(chain_count)])
    if chain_count > 1:
        errors = runs.std(axis=0, ddof=1) / np.sqrt(chain_count)
    else:
        errors = np.full_like(runs[0], 0 if exact else np.nan)
    return [StateEvolution(*m, *e) for m, e in zip(runs.mean(axis=0), errors, strict=True)]

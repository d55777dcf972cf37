"""The finite-difference estimator of a divergence, the trace of a Jacobian."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ampverify.stats.moments import unwrap_scalar


def sample_sign_probes(probe_count: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Sample probe vectors with independent entries of -1 or 1.

    Parameters
    ----------
    probe_count : int
        The number of vectors.
    n : int
        The length of each vector.
    rng : numpy.random.Generator
        The source of the signs.

    Returns
    -------
    numpy.ndarray
        The probes, with shape ``(probe_count, n)``.

    Examples
    --------
    >>> import numpy as np
    >>> np.abs(sample_sign_probes(1, 3, np.random.default_rng(0)))
    array([[1., 1., 1.]])
    """
    return 2.0 * rng.integers(2, size=(probe_count, n)) - 1


def estimate_divergence(
    function: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    probes: np.ndarray,
    step_size: float | np.ndarray,
) -> Any:
    """Estimate the trace of the Jacobian J of `function` at `x` by central differences.

    The estimate is the mean of p' J p over the probes p (Hutchinson's estimator). Each probe
    costs two calls of `function`. If `function` is batched, then `x`, each probe, `step_size` and
    the result may have a leading batch axis.

    Parameters
    ----------
    function : callable
        A map from real vectors of length n to real vectors of length n.
    x : numpy.ndarray
        The point at which the Jacobian is taken.
    probes : numpy.ndarray
        One probe in each row, usually from `sample_sign_probes`. For a separable function, a
        single row of ones gives the trace without sampling error.
    step_size : float
        The distance that each coordinate moves in each direction.

    Returns
    -------
    float
        The estimate of the trace. It is a sum over coordinates, not a mean.

    Examples
    --------
    >>> import numpy as np
    >>> probes = sample_sign_probes(4, 100, np.random.default_rng(0))
    >>> round(estimate_divergence(lambda x: 3 * x, np.zeros(100), probes, 1e-4), 6)
    300.0
    """
    steps = np.expand_dims(step_size, -1)
    total = sum(
        np.vecdot(probe, function(x + steps * probe) - function(x - steps * probe))
        for probe in probes
    )
    return unwrap_scalar(total / len(probes) / (2 * step_size))

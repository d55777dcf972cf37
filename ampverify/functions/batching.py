"""Call a map or a function on a batch: once if it is batched, and otherwise for each replicate."""

from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.stats.streams import GeneratorBatch


def batched[Callee](function: Callee) -> Callee:
    """Declare that a function takes a batch, so that it is called once for each chunk.

    The function then receives an array of shape (R, n) with one replicate in each row, and must
    treat the rows independently. A function that builds a denoiser from a noise level receives
    the levels with shape (R, 1).

    Parameters
    ----------
    function : callable
        The function to mark.

    Returns
    -------
    callable
        The same function, with the attribute `batched` set to True.

    Examples
    --------
    >>> import ampverify
    >>> @batched
    ... def centre(x):
    ...     return x - x.mean(axis=-1, keepdims=True)
    >>> matrices = ampverify.wigner("rademacher", 50, rng=0, batch=4)
    >>> ampverify.amp.symmetric_amp(matrices, 1.0, [centre]).outputs.shape
    (4, 2, 50)
    """
    try:
        function.batched = True  # type: ignore[attr-defined]
    except AttributeError:
        raise InputError(
            f"function={function!r} cannot be marked; use Custom(function, batched=True)"
        ) from None
    return function


def is_batched(function: Any) -> bool:
    return getattr(function, "batched", False) is True


def evaluate_batch(function: Any, inputs: np.ndarray) -> np.ndarray:
    """Return the value of a `Map` or a `Function` for each replicate in `inputs`."""
    return function(inputs) if function.batched else np.array([function(x) for x in inputs])


def compute_batch_divergence(function: Any, inputs: np.ndarray, rng: GeneratorBatch) -> np.ndarray:
    """Return the divergence of a `Map` or a `Function` for each replicate in `inputs`."""
    if function.batched:
        return function.divergence(inputs, rng)
    return np.array(list(map(function.divergence, inputs, rng.generators, strict=True)))


def evaluate_batch_with_divergence(
    function: Any, inputs: np.ndarray, rng: GeneratorBatch
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the divergences, which share their work where they can."""
    if function.batched:
        return function.value_and_divergence(inputs, rng)
    results = map(function.value_and_divergence, inputs, rng.generators, strict=True)
    values, divergences = zip(*results, strict=True)
    return np.array(values), np.array(divergences)

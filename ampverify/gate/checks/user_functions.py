"""Call the functions that a user supplies beside the solver."""

from typing import Any

import numpy as np

from ampverify.isolation.worker_pool import MalformedResultError, WorkerPool
from ampverify.models import Model
from ampverify.models.experiment import call_function


def sample_injected_values(model: Model, n: int, rng: np.random.Generator) -> dict[str, Any]:
    """Return a signal and the other values that a function may request, without a matrix."""
    signal = model.sample_signal(n, rng)
    return model.compute_injected_values(signal) | {
        "signal": signal,
        "shape": model.get_signal_shape(n),
        "seed": int(rng.integers(2**32)),
    }


def call_on_pseudo_data(
    pool: WorkerPool, role: str, values: dict[str, Any], sigma: float, v: np.ndarray
) -> np.ndarray:
    """Return the flattened result of `denoiser(v, sigma)` or `divergence(v, sigma)`."""
    result = call_function(pool, role, {"v": v.reshape(values["shape"]), "sigma": sigma}, values)
    valid_sizes = (v.size,) if role == "denoiser" else (1, v.size)
    if result.size not in valid_sizes:
        raise MalformedResultError(
            f"the {role} returned shape {result.shape} for an input of shape {v.shape}"
        )
    if not np.isfinite(result).all():
        raise MalformedResultError(f"the {role} is not finite at sigma={sigma:.3g}")
    return result.ravel()

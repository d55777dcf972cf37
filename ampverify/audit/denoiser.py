"""A user's denoiser in its worker process, and the signals on which it is audited."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ampverify.errors import TargetError
from ampverify.isolation.worker_pool import MalformedResultError, WorkerPool
from ampverify.signals import Signal, resolve_signal

SIZES = (256, 1024, 4096)  # squares and powers of two, so that images and wavelets fit


def _sample_nonzero_mean(n: int, rng: np.random.Generator) -> np.ndarray:
    """A transform can move the mean of a signal onto one coordinate, as in Example 1.1."""
    return rng.normal(1, 0.3, n)


def resolve_signals(signal: Any) -> dict[str, Signal]:
    """Return the signals to audit, by name. There are two if `signal` is None."""
    if signal is None:
        return {
            "non-zero mean": resolve_signal(_sample_nonzero_mean),
            "sparse": resolve_signal("sparse"),
        }
    resolved = resolve_signal(signal)
    return {resolved.name: resolved}


@dataclass(frozen=True)
class IsolatedDenoiser:
    """The audit holds flat vectors, and the denoiser receives `ndim` axes of equal length."""

    pool: WorkerPool
    signal: Signal
    ndim: int

    def get_shape(self, n: int) -> tuple[int, ...]:
        return (n,) if self.ndim == 1 else (math.isqrt(n),) * 2

    def sample_signal(self, n: int, rng: np.random.Generator) -> np.ndarray:
        try:
            return self.signal.sample(self.get_shape(n), rng).ravel()
        except MalformedResultError as error:  # the sampler's fault must not fail the denoiser
            raise TargetError(str(error)) from None

    def denoise(self, v: np.ndarray, sigma: float, seed: int) -> np.ndarray:
        """Call the denoiser. Calls with the same `seed` start from the same random state."""
        return self.denoise_rows(v[None], np.array([sigma]), np.array([seed]))[0]

    def denoise_rows(self, v: np.ndarray, sigmas: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Call the denoiser on each row of `v`, in one request to its worker."""
        n, shape = v.shape[1], self.get_shape(v.shape[1])
        rows = {"v": v.reshape(-1, *shape), "sigma": sigmas, "seed": seeds}
        results = self.pool.call_for_rows(
            "denoiser", ("v", "sigma"), {"shape": shape}, rows, ("shape", "rng")
        )
        for result, sigma in zip(results, sigmas, strict=True):
            if result.shape not in (shape, (n,), (n, 1)):
                raise MalformedResultError(
                    f"the denoiser returned shape {result.shape} for shape {shape}"
                )
            if not np.isfinite(result).all():
                raise MalformedResultError(
                    f"the denoiser is not finite at n={n}, sigma={sigma:.3g}"
                )
        return np.array([result.ravel() for result in results])

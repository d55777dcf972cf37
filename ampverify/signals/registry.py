"""Turn any value of a `signal` setting into an object that samples it."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ampverify.errors import InputError, TargetError
from ampverify.signals.builtin import (
    load_photograph,
    sample_codeword,
    sample_low_rank,
    sample_sparse,
)
from ampverify.signals.files import is_signal_file, read_signal_file
from ampverify.signals.prior import MixturePrior, fit_prior
from ampverify.signals.resampling import resample_signal

_MIN_ENTRY_COUNT = 16  # a smaller array is more likely a parameter than a signal


class Signal:
    """A distribution of signals that can be sampled at any size.

    `ndim` is the number of axes that a sample must have, or None if any shape is valid.
    `aspect_ratio` is the preferred number of rows per column of a matrix. The length of a vector
    must be a multiple of `section_size`.
    """

    name: str
    ndim: int | None = None
    aspect_ratio = 1.0
    section_size = 1

    def sample(
        self, shape: tuple[int, ...], rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        """Return a new array of `shape` and `dtype`, which is float or complex."""
        raise NotImplementedError

    def sample_columns(
        self, n: int, column_count: int, rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        """Return an array of shape (n, column_count). By default the columns are independent."""
        return np.stack([self.sample((n,), rng, dtype) for _ in range(column_count)], axis=1)

    def describe_prior(self, sample: np.ndarray) -> MixturePrior:
        """Return the law of `sample`, which has shape (n, k). By default it is fitted."""
        return fit_prior(sample)


class SparseSignal(Signal):
    name = "sparse"

    def __init__(self, sparsity: float) -> None:
        self._sparsity = sparsity

    def sample(
        self, shape: tuple[int, ...], rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        return sample_sparse(shape, self._sparsity, rng, dtype)

    def sample_columns(
        self, n: int, column_count: int, rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        return sample_sparse((n, column_count), self._sparsity, rng, dtype, column_count)

    def describe_prior(self, sample: np.ndarray) -> MixturePrior:
        weights = np.array([1 - self._sparsity, self._sparsity])
        variances = np.array([0, 0.5 if np.iscomplexobj(sample) else 1])
        means = np.zeros((2, sample.view(float).shape[1]))
        is_possible = weights > 0
        return MixturePrior(weights[is_possible], means[is_possible], variances[is_possible])


class CodewordSignal(Signal):
    name = "sparc"
    ndim = 1

    def __init__(self, sparsity: float) -> None:
        self.section_size = max(2, round(1 / sparsity))

    def sample(
        self, shape: tuple[int, ...], rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        n = math.prod(shape)
        if len(shape) != 1 or n % self.section_size:
            raise InputError(
                f"signal='sparc' needs a vector whose length is a multiple of "
                f"{self.section_size}, not shape={shape}"
            )
        return sample_codeword(n, self.section_size, rng).astype(dtype)

    def describe_prior(self, sample: np.ndarray) -> MixturePrior:
        if sample.shape[1] > 1:  # a section's coordinates are not adjacent in memory
            return replace(fit_prior(sample), is_exact=False)
        size = self.section_size
        means = np.eye(size, dtype=sample.dtype).view(float)
        return MixturePrior(np.full(size, 1 / size), means, np.zeros(size))


class LowRankSignal(Signal):
    name = "low-rank"
    ndim = 2

    def __init__(self, rank_fraction: float) -> None:
        self._rank_fraction = rank_fraction

    def sample(
        self, shape: tuple[int, ...], rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        rank = max(1, round(self._rank_fraction * min(shape)))
        return sample_low_rank(shape, rank, rng).astype(dtype)


def _convert_dtype(name: str, array: np.ndarray, dtype: type) -> np.ndarray:
    if dtype is complex:
        return array.astype(complex)
    if array.imag.any():
        raise InputError(f"signal={name!r} is complex, and this problem needs real values")
    return array.real.astype(float)


class ArraySignal(Signal):
    """One fixed vector or matrix, resampled to each shape."""

    def __init__(self, name: str, values: Any) -> None:
        try:
            array = np.squeeze(values)
        except ValueError:
            raise InputError(f"signal={name!r} has rows of different lengths") from None
        if array.dtype.kind not in "biufc":
            raise InputError(f"signal={name!r} has dtype={array.dtype}; it must hold numbers")
        if array.ndim not in (1, 2) or array.size < _MIN_ENTRY_COUNT:
            raise InputError(
                f"signal={name!r} has shape={array.shape}; it must be a vector or a matrix "
                f"with at least {_MIN_ENTRY_COUNT} entries"
            )
        if not np.isfinite(array).all() or not array.any():
            raise InputError(f"signal={name!r} must be finite, and not all zero")
        self.name, self.ndim = name, array.ndim
        self.aspect_ratio = array.shape[0] / array.shape[-1]
        self._array = array.astype(complex if array.dtype.kind == "c" else float)
        self._resampled: dict[tuple[int, ...], np.ndarray] = {}

    def sample(
        self, shape: tuple[int, ...], rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        if shape not in self._resampled:
            self._resampled[shape] = resample_signal(self._array, shape)
        return _convert_dtype(self.name, self._resampled[shape], dtype)


class SamplerSignal(Signal):
    """A user's `sampler(n, rng)`. A TARGET string must be loaded by a worker process first."""

    name = "sampler"

    def __init__(self, sampler: Any) -> None:
        self._sampler = sampler

    def sample(
        self, shape: tuple[int, ...], rng: np.random.Generator, dtype: type = float
    ) -> np.ndarray:
        if not callable(self._sampler):
            raise InputError(f"signal={self._sampler!r} is a TARGET; pass the function itself")
        n = math.prod(shape)
        values = np.asarray(self._sampler(n, rng))
        expected = f"the signal sampler must return {n} finite numbers, not all zero"
        if values.dtype.kind not in "biufc":
            raise TargetError(f"{expected}; it returned dtype={values.dtype}")
        if values.size != n or not np.isfinite(values).all() or not values.any():
            raise TargetError(
                f"{expected}; it returned shape={values.shape} with largest magnitude "
                f"{np.abs(values).max(initial=0)}"
            )
        return _convert_dtype(self.name, values, dtype).reshape(shape)


# Each constructor takes the `sparsity` setting.
SIGNALS: dict[str, Callable[[float], Signal]] = {
    "sparse": SparseSignal,
    "image": lambda _: ArraySignal("image", load_photograph()),
    "low-rank": LowRankSignal,
    "sparc": CodewordSignal,
}


def is_sampler(signal: object) -> bool:
    """Return whether `signal` is a user's function, or the TARGET string of one."""
    if isinstance(signal, str):
        return ":" in signal and not is_signal_file(signal)
    return callable(signal)


def resolve_signal(signal: Any, sparsity: float = 0.1) -> Signal:
    """Return the `Signal` for a built-in name, a file, an array or a sampler.

    `sparsity` is the fraction of non-zero entries, or of non-zero singular values.
    """
    if is_sampler(signal):
        return SamplerSignal(signal)
    if is_signal_file(signal):
        return ArraySignal(str(signal), read_signal_file(signal))
    if isinstance(signal, str) and signal in SIGNALS:
        return SIGNALS[signal](sparsity)
    if isinstance(signal, list | tuple) or hasattr(signal, "__array__"):
        return ArraySignal("array", signal)
    shown = str(signal) if isinstance(signal, Path) else signal
    raise InputError(
        f"signal={shown!r} must be {', '.join(SIGNALS)}, a .npy, .npz, .mat, .csv or image file, "
        "an array, or a sampler (a function, or file.py:name)"
    )

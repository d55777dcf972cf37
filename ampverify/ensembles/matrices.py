"""The public functions that sample random matrices."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ampverify.ensembles.chunks import Sampler, sample_in_chunks
from ampverify.ensembles.laws import Gaussian, Law, as_law
from ampverify.ensembles.lazy import LazyGaussian, LazyHaar
from ampverify.ensembles.materialized import InterleavedMatrix, MaterializedMatrix
from ampverify.ensembles.operator import Operator
from ampverify.ensembles.sampling import get_bytes_per_entry
from ampverify.errors import InputError, require_count, require_memory
from ampverify.stats.streams import GeneratorBatch, Seed, create_generator_batch


def as_laws(law: Any) -> list[Law]:
    """Convert one law, or a list or tuple of laws, to a list of `Law` objects."""
    laws = [as_law(item) for item in (law if isinstance(law, list | tuple) else [law])]
    if not laws:
        raise InputError(f"law={law!r} must name at least one law")
    return laws


def get_diagonal_variance(law: Any, diagonal: float | None = None) -> float:
    """Return n times the variance of a Wigner matrix's diagonal entries, as `wigner` sets it."""
    return _resolve_diagonal_variance(as_laws(law), diagonal)


def _resolve_diagonal_variance(laws: list[Law], diagonal: float | None) -> float:
    if diagonal is None:
        return 2 if len(laws) == 1 and type(laws[0]) is Gaussian else 1
    if not 0 <= diagonal < math.inf:
        raise InputError(f"diagonal={diagonal!r} must be finite and at least 0")
    return diagonal


def _create_generators(
    rng: Seed | GeneratorBatch, batch: int | None
) -> tuple[tuple[int, ...], GeneratorBatch]:
    """Return the leading shape of the operator, and a private generator for each replicate."""
    if batch is None and not isinstance(rng, GeneratorBatch):
        return (), create_generator_batch(rng, 1)
    count = require_count("batch", len(rng) if batch is None else batch)  # type: ignore[arg-type]
    require_memory(16 * count, f"seeding batch={count} replicates")
    return (count,), create_generator_batch(rng, count)


def _sample_matrix(
    laws: list[Law],
    shape: tuple[int, int],
    diagonal: float | None,
    rng: Seed | GeneratorBatch,
    batch: int | None,
) -> Operator:
    batch_shape, generators = _create_generators(rng, batch)
    symmetric, scale = diagonal is not None, shape[0] ** -0.5
    bytes_per_entry = max(map(get_bytes_per_entry, laws))
    sampler: Sampler
    if len(laws) > 1:
        sampler = partial(InterleavedMatrix, laws, scale=scale, diagonal=diagonal)
    elif isinstance(laws[0], Gaussian) and diagonal in (None, 2):
        sampler, bytes_per_entry = partial(LazyGaussian, symmetric=symmetric), 0
    else:
        sampler = partial(MaterializedMatrix, laws[0], scale=scale, diagonal=diagonal)
    return sample_in_chunks(sampler, (*batch_shape, *shape), symmetric, bytes_per_entry, generators)


def wigner(
    law: Any,
    n: int,
    *,
    rng: Seed | GeneratorBatch,
    diagonal: float | None = None,
    batch: int | None = None,
) -> Operator:
    """Sample a symmetric n x n matrix with independent entries of variance 1/n.

    The default Gaussian matrix is sampled lazily, one product at a time, so a seed
    reproduces it only for the same sequence of operations. Pickling it samples all its entries,
    and raises `InputError` above 4096 x 4096 entries. This ensemble satisfies Assumption 2.2
    of "On Universality of Non-Separable Approximate Message Passing Algorithms".

    Parameters
    ----------
    law : str, Law, frozen scipy.stats distribution, or list of these
        The entry law, in any form that `as_law` accepts. With a list of k laws, entry (i, j)
        follows law number (i + j) mod k.
    n : int
        The number of rows and columns.
    rng : int, numpy.random.Generator, numpy.random.SeedSequence, GeneratorBatch or None
        The seed. A generator is used only to seed a new one. A `GeneratorBatch` implies `batch`.
    batch : int, optional
        The number R of independent matrices, which becomes the first entry of the shape. With one
        seed, a smaller batch is the start of a larger one.
    diagonal : float, optional
        The variance of the diagonal entries, times n. The default is 2 for "gaussian", which
        gives the Gaussian orthogonal ensemble, and 1 for other laws.

    Returns
    -------
    Operator
        The matrix, as a SciPy `LinearOperator`.

    Examples
    --------
    >>> import numpy as np
    >>> import ampverify
    >>> matrix = ampverify.wigner("rademacher", 100, rng=0)
    >>> np.unique(matrix.toarray().round(9))
    array([-0.1,  0.1])
    >>> ampverify.wigner("rademacher", 100, rng=0, batch=8).shape
    (8, 100, 100)
    """
    n, laws = require_count("n", n), as_laws(law)
    return _sample_matrix(laws, (n, n), _resolve_diagonal_variance(laws, diagonal), rng, batch)


def rectangular(
    law: Any, m: int, n: int, *, rng: Seed | GeneratorBatch, batch: int | None = None
) -> Operator:
    """Sample an m x n matrix with independent entries of variance 1/m.

    A Gaussian matrix is sampled lazily, one product at a time, so a seed
    reproduces it only for the same sequence of operations. Pickling it samples all its entries,
    and raises `InputError` above 4096 x 4096 entries. This ensemble satisfies Assumption 3.2
    of "On Universality of Non-Separable Approximate Message Passing Algorithms".

    Parameters
    ----------
    law : str, Law, frozen scipy.stats distribution, or list of these
        The entry law, in any form that `as_law` accepts. With a list of k laws, entry (i, j)
        follows law number (i + j) mod k.
    m, n : int
        The numbers of rows and columns.
    rng : int, numpy.random.Generator, numpy.random.SeedSequence, GeneratorBatch or None
        The seed. A generator is used only to seed a new one. A `GeneratorBatch` implies `batch`.
    batch : int, optional
        The number R of independent matrices, which becomes the first entry of the shape. With one
        seed, a smaller batch is the start of a larger one.

    Returns
    -------
    Operator
        The matrix, as a SciPy `LinearOperator`.

    Examples
    --------
    >>> import numpy as np
    >>> import ampverify
    >>> matrix = ampverify.rectangular("uniform", 30, 50, rng=0)
    >>> (matrix @ np.ones(50)).shape
    (30,)
    """
    shape = require_count("m", m), require_count("n", n)
    return _sample_matrix(as_laws(law), shape, None, rng, batch)


def haar(n: int, *, rng: Seed | GeneratorBatch, batch: int | None = None) -> Operator:
    """Sample a uniformly random orthogonal n x n matrix.

    The matrix is sampled lazily, one product at a time, so a seed
    reproduces it only for the same sequence of operations. Pickling it samples all its entries,
    and raises `InputError` above 4096 x 4096 entries.

    Parameters
    ----------
    n : int
        The number of rows and columns.
    rng : int, numpy.random.Generator, numpy.random.SeedSequence, GeneratorBatch or None
        The seed. A generator is used only to seed a new one. A `GeneratorBatch` implies `batch`.
    batch : int, optional
        The number R of independent matrices, which becomes the first entry of the shape. With one
        seed, a smaller batch is the start of a larger one.

    Returns
    -------
    Operator
        The matrix, as a SciPy `LinearOperator`.

    Examples
    --------
    >>> import numpy as np
    >>> import ampverify
    >>> matrix = ampverify.haar(1000, rng=0)
    >>> np.allclose(matrix.T @ (matrix @ np.ones(1000)), 1)
    True
    """
    n, (batch_shape, generators) = require_count("n", n), _create_generators(rng, batch)
    return sample_in_chunks(LazyHaar, (*batch_shape, n, n), False, 0, generators)


class _SpikedMatrix(Operator):
    def __init__(self, noise: Operator, signals: np.ndarray, snr: float) -> None:
        super().__init__(noise.shape, symmetric=True)
        self._noise, self._signals, self._snr = noise, signals, snr

    def multiply_rows(self, x: np.ndarray, transposed: bool) -> np.ndarray:
        overlaps = self._snr / x.shape[1] * np.vecdot(self._signals, x)
        return self._noise.multiply_rows(x, False) + overlaps[:, None] * self._signals

    def _build_arrays(self) -> np.ndarray:
        spikes = self._signals[:, :, None] * self._signals[:, None, :]
        return self._noise._build_arrays() + self._snr / self.shape[-1] * spikes

    def split_batch(self) -> Iterator[tuple[slice, Operator]]:
        for replicates, noise in self._noise.split_batch():
            yield replicates, _SpikedMatrix(noise, self._signals[replicates], self._snr)


def spiked(
    law: Any, signal: Any, snr: float, *, rng: Seed | GeneratorBatch, batch: int | None = None
) -> Operator:
    """Sample the matrix (snr/n) v v' + W, for a signal v and a Wigner matrix W.

    Parameters
    ----------
    law : str, Law, frozen scipy.stats distribution, or list of these
        The entry law, in any form that `as_law` accepts. With a list of k laws, entry (i, j)
        follows law number (i + j) mod k.
    signal : array_like of shape (n,) or (R, n)
        The vector v, or one for each replicate of a batch.
    snr : float
        The signal-to-noise ratio, which is the eigenvalue of the spike if v has mean square 1.
    rng : int, numpy.random.Generator, numpy.random.SeedSequence, GeneratorBatch or None
        The seed. A generator is used only to seed a new one. A `GeneratorBatch` implies `batch`.
    batch : int, optional
        The number R of independent matrices, which becomes the first entry of the shape. With one
        seed, a smaller batch is the start of a larger one.

    Returns
    -------
    Operator
        The symmetric matrix, as a SciPy `LinearOperator`.

    Examples
    --------
    >>> import numpy as np
    >>> import ampverify
    >>> v = np.ones(1000)
    >>> matrix = ampverify.spiked("gaussian", v, 3.0, rng=0)
    >>> round(v @ (matrix @ v) / 1000)
    3
    """
    vector = np.array(signal, dtype=float)
    if vector.ndim not in (1, 2) or not np.isfinite(vector).all():
        raise InputError(f"signal of shape={vector.shape} must be a vector of finite numbers")
    if not math.isfinite(snr):
        raise InputError(f"snr={snr!r} must be finite")
    n = vector.shape[-1]
    noise = wigner(law, n, rng=rng, batch=batch)
    if vector.shape not in ((n,), noise.shape[:-1]):
        raise InputError(f"signal has shape={vector.shape}, and must have shape {noise.shape[:-1]}")
    return _SpikedMatrix(noise, np.broadcast_to(vector, (noise.replicate_count, n)), snr)

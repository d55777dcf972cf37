"""Dense blocks of independent entries, sampled with NumPy alone so that no compiler is loaded."""

import math
from typing import Any, NamedTuple

import numpy as np

from ampverify.ensembles.laws import Gaussian, Law, ThreePoint, TwoPoint, as_law
from ampverify.errors import require_count, require_memory

_MAX_INT8_CODE = np.iinfo(np.int8).max
_BYTES_PER_ENTRY = 12  # a float32 code and the float64 value that it is made from or widened to


class DenseBlock(NamedTuple):
    """A matrix stored as `scale * codes`.

    Attributes
    ----------
    codes : numpy.ndarray
        The unscaled entries, as int8 if the law allows it and as float32 otherwise.
    scale : float
        The factor that turns a code into an entry.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.ensembles import DenseBlock
    >>> block = DenseBlock(np.array([[1, -1]], np.int8), 0.5)
    >>> block.scale * block.codes
    array([[ 0.5, -0.5]])
    """

    codes: np.ndarray
    scale: float


def _is_int8_reciprocal(probability: float) -> bool:
    """Return whether `probability` is 1/k for an integer k that fits in int8."""
    return (1 / probability).is_integer() and 1 / probability <= _MAX_INT8_CODE


def _sample_unit_variance_block(law: Law, m: int, n: int, rng: np.random.Generator) -> DenseBlock:
    match law:
        case Gaussian():
            return DenseBlock(rng.standard_normal((m, n), np.float32), 1.0)
        case TwoPoint(0.5):
            bits = np.unpackbits(np.frombuffer(rng.bytes(m * n // 8 + 1), np.uint8), count=m * n)
            return DenseBlock((bits.view(np.int8) * 2 - 1).reshape(m, n), 1.0)
        case TwoPoint(probability) if _is_int8_reciprocal(probability):
            k = round(1 / probability)  # the two values are in the ratio (k - 1) : -1
            is_high = rng.integers(k, size=(m, n), dtype=np.uint16) == 0
            return DenseBlock(is_high.view(np.int8) * k - 1, 1 / math.sqrt(k - 1))
        case ThreePoint(density) if _is_int8_reciprocal(density):
            outcomes = rng.integers(round(2 / density), size=(m, n), dtype=np.uint16)
            codes = (outcomes == 0).view(np.int8) - (outcomes == 1).view(np.int8)
            return DenseBlock(codes, density**-0.5)
    return DenseBlock(law.sample(m * n, rng).astype(np.float32).reshape(m, n), 1.0)


def sample_dense_block(law: Any, m: int, n: int, rng: np.random.Generator) -> DenseBlock:
    """Sample an m x n matrix with independent entries of mean 0 and variance 1/m.

    Parameters
    ----------
    law : str, Law or frozen scipy.stats distribution
        The entry law, in any form that `as_law` accepts.
    m, n : int
        The numbers of rows and columns.
    rng : numpy.random.Generator
        The generator to sample from. Its state advances.

    Returns
    -------
    DenseBlock
        Compact codes and a scale whose product is the matrix.

    Raises
    ------
    InputError
        If `law` is unknown, or if the matrix does not fit in memory.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.ensembles import sample_dense_block
    >>> codes, scale = sample_dense_block("rademacher", 4, 100, np.random.default_rng(0))
    >>> np.unique(scale * codes)
    array([-0.5,  0.5])
    """
    law, m, n = as_law(law), require_count("m", m), require_count("n", n)
    require_memory(_BYTES_PER_ENTRY * m * n, f"a matrix with m={m} and n={n}")
    codes, scale = _sample_unit_variance_block(law, m, n, rng)
    return DenseBlock(codes, scale * m**-0.5)

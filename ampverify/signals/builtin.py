"""The built-in signals: a sparse vector, a codeword, a low-rank matrix and a photograph."""

import math
from functools import cache
from pathlib import Path

import numpy as np


def sample_sparse(
    shape: tuple[int, ...],
    sparsity: float,
    rng: np.random.Generator,
    dtype: type = float,
    column_count: int = 1,
) -> np.ndarray:
    """Return an array in which the fraction `sparsity` of entries is Gaussian and the rest zero.

    The support size and the energy equal their means, which removes most variation between runs.
    The entries form `column_count` columns, which share their support.
    """
    n = math.prod(shape) // column_count
    component_count = 2 if dtype is complex else 1
    values = rng.standard_normal((max(1, round(sparsity * n)), column_count * component_count))
    values /= math.sqrt(component_count * np.mean(values**2))
    signal = np.zeros((n, values.shape[1]))
    signal[rng.permutation(n)[: len(values)]] = values
    return signal.view(dtype).reshape(shape)


def sample_codeword(n: int, section_size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a message of a sparse regression code: a single 1 in each section of the vector."""
    return np.eye(section_size)[rng.integers(section_size, size=n // section_size)].ravel()


def sample_low_rank(shape: tuple[int, ...], rank: int, rng: np.random.Generator) -> np.ndarray:
    """Return a matrix with Haar singular vectors and evenly spaced singular values.

    The values span (0, sqrt(shape[1])), as in Example 3.5 of "On Universality of Non-Separable
    Approximate Message Passing Algorithms".
    """
    left, _, right = np.linalg.svd(rng.standard_normal(shape), full_matrices=False)
    values = (np.arange(rank) + 0.5) / rank * math.sqrt(shape[1])
    return (left[:, :rank] * values) @ right[:rank]


@cache
def load_photograph() -> np.ndarray:
    """Return scikit-image's `camera` (Lav Varshney, CC0), reduced to 150 x 150, in [0, 1]."""
    return np.load(Path(__file__).with_name("camera.npy")) / 255

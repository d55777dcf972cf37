"""Spatial coupling, with the decoder of a sparse regression code."""

from functools import partial

import numpy as np
from scipy import special

from zoo.problems import recursions
from zoo.problems.entries import ZooProblem


def denoise_sections(v, variance, section_size):
    """Return the posterior mean of one block of a codeword, and its mean slope."""
    x = special.softmax(v.reshape(-1, section_size) / variance, axis=1).ravel()
    return x, np.mean(x * (1 - x)) / variance


def run_amp(A, y, iterations, block_variances, denoise, factors=1.0, is_pooled=False):
    """Rush, Hsieh and Venkataramanan. `factors` scale the Onsager term of each row block."""
    (m, n), (row_block_count, column_block_count) = A.shape, block_variances.shape
    row_count, column_count = m // row_block_count, n // column_block_count
    x, residual = np.zeros(n, y.dtype), y
    for _ in range(iterations):
        energies = np.mean(np.abs(residual.reshape(row_block_count, -1)) ** 2, axis=1)
        noise_vars = 1 / (row_count * (1 / energies) @ block_variances)
        score = residual / np.repeat(energies, row_count)
        v = x + np.repeat(noise_vars, column_count) * (score.conj() @ A).conj()
        blocks, slopes = zip(
            *map(denoise, np.split(v, column_block_count), noise_vars, strict=True), strict=True
        )
        x = np.concatenate(blocks)
        variances = factors * (block_variances @ (column_count * noise_vars * slopes))
        onsager = variances.mean() if is_pooled else np.repeat(variances, row_count)
        residual = y - A @ x + onsager * score
        yield x


def decode(A, y, iterations, block_variances, section_size, **faults):
    denoise = partial(denoise_sections, section_size=section_size)
    return run_amp(A, y, iterations, block_variances, denoise, **faults)


def solve_sparse(A, y, iterations, block_variances):
    return run_amp(A, y, iterations, block_variances, recursions.denoise_soft)


_SPARSE = {"signal": "sparse", "ratio": 0.5, "noise_var": 0.001}
# At this noise many sections stay undecided, so the coefficients do not vanish in later steps.
PROBLEM = ZooProblem(
    {"matrix": "coupled", "signal": "sparc", "ratio": 0.5, "noise_var": 0.12},
    {
        "SPARC decoder": decode,
        "SPARC decoder, low noise": (decode, {"noise_var": 0.05}),
        "soft threshold": (solve_sparse, _SPARSE),
    },
    {
        "Onsager -5%": partial(decode, factors=0.95),
        "Onsager +5%": partial(decode, factors=1.05),
        "errors that cancel over blocks": partial(decode, factors=np.array([1, 1.15, 1, 0.85, 1])),
        "one coefficient for all blocks": partial(decode, is_pooled=True),
    },
)

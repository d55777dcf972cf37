"""Several measurement vectors of signals with one support."""

from functools import partial

import numpy as np
from scipy import special

from zoo.problems.entries import ZooProblem
from zoo.problems.recursions import SPARSITY, count_parts


def denoise_bayes(v, variance):
    """Return the posterior mean of each row, and the sum of the rows' Jacobians."""
    gain, column_count = 1 / (1 + variance), v.shape[1]
    energies = gain * np.sum(np.abs(v) ** 2, axis=1, keepdims=True) / variance
    log_ratio = count_parts(v) / 2 * (column_count * np.log(variance * gain) + energies)
    active = special.expit(log_ratio + special.logit(SPARSITY))
    outer = (active * (1 - active) * gain / variance * v).conj().T @ v
    return active * gain * v, gain * (active.sum() * np.eye(column_count) + outer)


def denoise_group_soft(v, variance):
    norms = np.linalg.norm(v, axis=1, keepdims=True)
    shrinkage = np.minimum(np.sqrt((v.shape[1] + 1) * variance) / norms, 1)
    outer = ((shrinkage < 1) * shrinkage / norms**2 * v).conj().T @ v / count_parts(v)
    return (1 - shrinkage) * v, np.sum(1 - shrinkage) * np.eye(v.shape[1]) + outer


def solve(A, y, iterations, denoise=denoise_group_soft, distort=np.asarray):
    """`distort` changes the Onsager matrix."""
    x, residual = np.zeros((A.shape[1], y.shape[1]), y.dtype), y
    for _ in range(iterations):
        v = x + (residual.conj().T @ A).conj().T
        x, jacobian = denoise(v, np.mean(np.abs(residual) ** 2))
        residual = y - A @ x + residual @ distort(jacobian) / len(y)
        yield x


def average_diagonal(jacobian):
    """A scalar coefficient has the same limit, since the columns are exchangeable."""
    return np.trace(jacobian) / len(jacobian) * np.eye(len(jacobian))


PROBLEM = ZooProblem(
    {"columns": 3},
    {
        "group soft threshold": solve,
        "bayes": partial(solve, denoise=denoise_bayes),
        "scalar coefficient": partial(solve, distort=average_diagonal),
        "complex": (solve, {"complex": True, "columns": 2}),
    },
    {
        "Onsager -2%": partial(solve, distort=lambda jacobian: 0.98 * jacobian),
        "Onsager +2%, bayes": partial(
            solve, denoise=denoise_bayes, distort=lambda jacobian: 1.02 * jacobian
        ),
        "errors that cancel in the trace": partial(
            solve, distort=lambda jacobian: jacobian * [1.05, 0.95, 1]
        ),
    },
)

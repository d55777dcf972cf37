"""Asymmetric AMP as a symmetric one of size m + n (Appendix F.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ampverify.amp.iterates import Iterates
from ampverify.amp.symmetric import symmetric_amp
from ampverify.ensembles import wigner
from ampverify.functions import Function
from ampverify.functions.maps import Generators


@dataclass(frozen=True)
class _EmbeddedFunction(Function):
    """(F.15): a function of every other iterate, on one block of coordinates."""

    function: Function
    block: slice
    gain: float

    def _get_history_index(self, history: np.ndarray) -> tuple[slice, slice]:
        return slice((len(history) - 1) % 2, None, 2), self.block

    def __call__(self, history: np.ndarray) -> np.ndarray:
        output = np.zeros(history.shape[1])
        output[self.block] = self.gain * self.function(history[self._get_history_index(history)])
        return output

    def divergence(self, history: np.ndarray, rng: Generators) -> np.ndarray:
        traces, index = np.zeros(len(history)), self._get_history_index(history)
        traces[index[0]] = self.gain * self.function.divergence(history[index], rng)
        return traces


def run_embedded_amp(
    matrix: np.ndarray,
    start: np.ndarray,
    left: Sequence[Function],
    right: Sequence[Function],
    rng: np.random.Generator,
) -> tuple[Iterates, Iterates]:
    """What `asymmetric_amp` returns, read off the symmetric iteration (F.16).

    (F.19) prints the inverse of the factor on the coefficients.
    """
    m, n = matrix.shape
    top, bottom, gain = slice(m), slice(m, None), math.sqrt((m + n) / m)
    symmetric_matrix = wigner("gaussian", m + n, rng=rng).toarray()
    symmetric_matrix[top, bottom], symmetric_matrix[bottom, top] = matrix / gain, matrix.T / gain
    functions = [_EmbeddedFunction(left[0], top, gain)]
    for g, f in zip(right, left[1:], strict=True):
        functions += [_EmbeddedFunction(g, bottom, gain), _EmbeddedFunction(f, top, gain)]
    run = symmetric_amp(symmetric_matrix, np.append(np.zeros(m), gain * start), functions, rng=rng)
    u, z, b = run.inputs / gain, run.outputs, gain * run.onsager
    return (
        Iterates(u[::2, bottom], z[::2, top], b[::2, 1::2]),
        Iterates(u[1::2, top], z[1::2, bottom], b[1::2, ::2]),
    )

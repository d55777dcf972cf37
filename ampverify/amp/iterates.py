"""One half of an AMP step: a product with the matrix, less the Onsager term."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ampverify.amp.arguments import move_batch_axis
from ampverify.errors import InputError, require_memory
from ampverify.functions import Function
from ampverify.functions.batching import evaluate_batch, evaluate_batch_with_divergence
from ampverify.stats.streams import GeneratorBatch, Seed, defer_generator_batch
from ampverify.tensors.batches import count_replicates, multiply_rows, split_matrices
lazy from ampverify.kernels import vectors


@dataclass(frozen=True)
class Iterates:
    """The vectors and Onsager coefficients of one side of an AMP run.

    If the matrix is a batch, each attribute has a leading axis with one entry for each replicate.

    Attributes
    ----------
    inputs : numpy.ndarray
        Row t is the vector that the matrix multiplies at step t, counted from 0.
    outputs : numpy.ndarray
        Row t is the matrix times ``inputs[t]``, minus the Onsager term.
    onsager : numpy.ndarray
        Entry (t, s) is the weight of the earlier input s in the Onsager term of step t.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.amp import symmetric_amp
    >>> symmetric_amp(2 * np.eye(2), 1.0, []).outputs.tolist()
    [[2.0, 2.0]]
    """

    inputs: np.ndarray
    outputs: np.ndarray
    onsager: np.ndarray


class Chunk(NamedTuple):
    """Consecutive replicates, with their matrices and the generators of their probes."""

    replicates: slice
    matrix: Any
    rng: GeneratorBatch


def split_chunks(matrix: Any, rng: Seed | GeneratorBatch) -> Iterator[Chunk]:
    generators = defer_generator_batch(rng, count_replicates(matrix))  # most functions need none
    for replicates, part in split_matrices(matrix):
        yield Chunk(replicates, part, generators.select(replicates))


class IterateBuilder:
    """Builds the `Iterates` of products with `matrix`, or with its transpose, a chunk at a time.

    If `onsager` is None, it is the sample divergence over the number of rows of `matrix`. The
    arrays are indexed by step and then by replicate, so that a chunk's step is contiguous.
    """

    def __init__(self, matrix: Any, transposed: bool, step_count: int, onsager: Any) -> None:
        count, (m, n) = count_replicates(matrix), matrix.shape[-2:]
        byte_count = 8 * count * step_count * (m + n + step_count)
        require_memory(byte_count, f"keeping {count * step_count} iterates with n={n}")
        self._matrix, self._transposed, self._row_count = matrix, transposed, m
        self._inputs = np.empty((step_count, count, m if transposed else n))
        self._outputs = np.empty((step_count, count, n if transposed else m))
        self._onsager = np.zeros((step_count, count, step_count))
        self._uses_sample_divergence = onsager is None
        if onsager is not None:
            coefficients, shape = np.asarray(onsager, float), (step_count, step_count)
            if coefficients.shape not in (shape, (*matrix.shape[:-2], *shape)):
                raise InputError(f"onsager has shape={coefficients.shape}, and must have {shape}")
            self._onsager.swapaxes(0, 1)[:] = coefficients

    def get_iterates(self) -> Iterates:
        arrays = self._inputs, self._outputs, self._onsager
        return Iterates(*(move_batch_axis(array, self._matrix) for array in arrays))

    def set_input(self, chunk: Chunk, t: int, values: np.ndarray) -> None:
        """Store input t, and its product with the matrix as output t."""
        inputs = self._inputs[t, chunk.replicates]
        inputs[:] = values
        outputs = self._outputs[t, chunk.replicates]
        if hasattr(chunk.matrix, "store_products"):  # this saves a copy
            chunk.matrix.store_products(inputs, self._transposed, outputs)
        else:
            outputs[:] = multiply_rows(chunk.matrix, inputs, self._transposed)

    def advance(
        self, chunk: Chunk, t: int, function: Function, source: IterateBuilder, history_length: int
    ) -> None:
        """Make iterate t from `function` of the first `history_length` outputs of `source`."""
        history = source._outputs[:history_length, chunk.replicates].swapaxes(0, 1)
        onsager = self._onsager[t, chunk.replicates]
        if self._uses_sample_divergence:
            values, divergences = evaluate_batch_with_divergence(function, history, chunk.rng)
            onsager[:, :history_length] = divergences / self._row_count
        else:
            values = evaluate_batch(function, history)
        self.set_input(chunk, t, values)
        earlier_inputs, outputs = (
            source._inputs[:history_length],
            self._outputs[t, chunk.replicates],
        )
        vectors.subtract_combination(onsager, earlier_inputs, chunk.replicates.start, outputs)

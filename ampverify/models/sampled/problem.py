"""Fetch a user's problem from a worker."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ampverify.errors import TargetError, require_memory
from ampverify.isolation.worker_pool import MalformedResultError, WorkerPool
from ampverify.models.design_matrices import DenseMatrix
from ampverify.models.problem import MatrixEnsemble, Problem
from ampverify.models.sampled.ensemble_inference import infer_ensemble, infer_ensemble_from_slices

# Of the energy of y - A signal to that of y. The sign channel has at least 0.36.
_MAX_ADDITIVE_NOISE_FRACTION = 0.1
_BYTES_PER_ENTRY = 40  # an operator's entries in two processes, and the copies that analyse them


def request_problem(pool: WorkerPool, key: dict[str, int], **options: bool) -> dict[str, Any]:
    """Return the reply of `worker.sampled_problem.describe_problem`."""
    try:
        return pool.send_request("sample_problem", "the problem sampler", {**key, **options})
    except MalformedResultError as error:  # it is no fault of the solver
        raise TargetError(str(error)) from None


class WorkerMatrix:
    """The matrix of the problem that `key` identifies. An operator's entries are read on demand."""

    def __init__(self, pool: WorkerPool, key: dict[str, int], reply: dict[str, Any]) -> None:
        self.shape: tuple[int, ...] = tuple(reply["matrix_shape"])
        self._pool, self._key, self._entries = pool, key, reply.get("entries")

    def toarray(self) -> np.ndarray:
        entries = self.fetch_entries()
        return entries.astype(np.result_type(entries, float))

    def fetch_entries(self) -> np.ndarray:
        if self._entries is None:
            m, n = self.shape
            require_memory(_BYTES_PER_ENTRY * m * n, f"reading an operator of shape={self.shape}")
            self._entries = request_problem(self._pool, self._key, needs_entries=True)["entries"]
        return self._entries

    @cached_property
    def _dense(self) -> DenseMatrix:
        return DenseMatrix(self.toarray())

    def multiply(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        if np.iscomplexobj(x) and not np.iscomplexobj(self._dense.codes):
            return self.multiply(x.real, adjoint) + 1j * self.multiply(x.imag, adjoint)
        return self._dense.multiply(x, adjoint)

    def get_worker_values(self) -> dict[str, Any]:
        return self._key

    def get_replay_arrays(self) -> dict[str, Any]:
        return {"A": self._entries}


@dataclass(frozen=True)
class SampledProblem(Problem):
    """`noise_var` is the mean square of y - A signal, or None if y has another form."""

    noise_var: float | None = None


def _infer_ensemble(matrix: WorkerMatrix, reply: dict[str, Any]) -> MatrixEnsemble:
    # Slices hide a weak spike, which a matrix may have if y is a start and not its measurements.
    m, n = matrix.shape
    if "rows" in reply and not reply["is_symmetric"] and (len(reply["y"]) != n or m == n):
        slices = (reply[name] for name in ("rows", "columns", "gram_columns"))
        if (ensemble := infer_ensemble_from_slices(*slices)) is not None:
            return ensemble
    return infer_ensemble(matrix.fetch_entries(), reply["is_symmetric"])


def _measure_additive_noise(y: np.ndarray, noiseless: np.ndarray | None) -> float | None:
    if noiseless is None or noiseless.size != y.size:
        return None
    noise_var = float(np.mean(np.abs(y.reshape(noiseless.shape) - noiseless) ** 2))
    is_additive = noise_var < _MAX_ADDITIVE_NOISE_FRACTION * np.mean(np.abs(y) ** 2.0)
    return noise_var if is_additive else None


def fetch_problem(pool: WorkerPool, n: int, rng: np.random.Generator) -> SampledProblem:
    """Have a worker call the function of the role "problem", and infer its matrix's law."""
    sampler_seed, solver_seed = map(int, rng.integers(2**32, size=2))
    key = {"problem.n": n, "problem.seed": sampler_seed}
    reply = request_problem(pool, key)
    matrix, signal = WorkerMatrix(pool, key, reply), reply["signal"]
    dtype = complex if reply["is_complex"] else float
    return SampledProblem(
        matrix,
        reply["y"],
        signal=None if signal is None else signal.astype(dtype).ravel(),
        signal_shape=matrix.shape[1:] if signal is None else signal.shape,
        values={},  # the worker adds the sampler's other keys
        seed=solver_seed,
        ensemble=_infer_ensemble(matrix, reply),
        noise_var=_measure_additive_noise(reply["y"], reply.get("noiseless")),
    )

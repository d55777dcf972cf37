"""The log of one solver run, and replays of the solver against that log."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ClassVar, Iterator, List, NamedTuple, Optional

import numpy as np

from ampverify.worker.recording.lineage import COLUMNS, ROWS, Lineage

# Entry k is the change in query k, or None if the replay did not reach or read that query.
Responses = List[Optional[np.ndarray]]
# (product index, responses so far) -> the change to add to that product's result, or None.
Perturbation = Callable[[int, Responses], Optional[np.ndarray]]

_SAMPLE_COUNT = 24  # entries compared to recognise a multiple of A; signs match with chance 2^-23
_MATCH_TOLERANCE = 1e-5  # allows for a float32 copy
_MAX_LOGGED_BYTES = 2 * 2**30  # for solvers that build new matrices at every step


class Product(NamedTuple):
    """One logged product. Vectors have shape (dimension, column count).

    A product with a multiple of A or of its adjoint is stored as one with A or the adjoint itself,
    and `is_plain` is true. `apply` maps a change of the query to the change of the result.
    """

    query: np.ndarray
    result: np.ndarray
    query_space: str
    result_space: str
    is_plain: bool
    apply: Callable[[np.ndarray], np.ndarray]


class _Operand(NamedTuple):
    """The solver's matrix is `scale` times the logged one, with conjugated entries if so marked."""

    lineage: Lineage
    is_plain: bool
    scale: complex = 1.0
    is_conjugated: bool = False


class _Event(NamedTuple):
    label: Any
    value: Any
    product_index: int | None = None
    operand: _Operand | None = None


class _StopReplay(BaseException):
    """Not an `Exception`, so that a solver's own handlers do not catch it."""


def _leave_unperturbed(_index: int, _responses: Responses) -> None:
    return None


def _to_columns(vector: np.ndarray, is_complex: bool) -> np.ndarray:
    """A real matrix acts on the two parts of a complex vector as on separate columns."""
    columns = vector.reshape(len(vector), -1)
    if is_complex:
        return np.asarray(columns, complex)
    if np.iscomplexobj(columns):
        return np.ascontiguousarray(columns, complex).view(float)
    return np.asarray(columns, float)


def _normalize(vector: np.ndarray, operand: _Operand, is_complex: bool) -> np.ndarray:
    columns = _to_columns(vector, is_complex)
    return columns.conj() if operand.is_conjugated else columns


def _count_bytes(value: Any) -> int:
    if isinstance(value, tuple):
        return sum(map(_count_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray) and value.base is None else 0


class Tape:
    """Logs each operation on A while recording, and answers it from the log while replaying.

    `entries` is A, or None for an operator. It must not be the array that the solver receives,
    which the solver may modify.
    """

    active: ClassVar[Tape | None] = None  # the tape of the solver call in progress

    def __init__(self, entries: np.ndarray | None, is_complex: bool, is_symmetric: bool) -> None:
        self.products: list[Product] = []
        self.is_complex, self.is_replaying, self.is_truncated = is_complex, False, False
        self.lineage = Lineage(COLUMNS if is_symmetric else ROWS, COLUMNS, True)
        self.needs_history = True  # false for a run of which only the end is read
        self._events: list[_Event] = []
        self._logged_bytes = 0
        self._is_paused = False
        self._shape: tuple[int, ...] = ()
        if entries is not None:
            rng = np.random.default_rng(0)
            rows, columns = (rng.integers(size, size=_SAMPLE_COUNT) for size in entries.shape)
            self._sample_indices = rows[rows != columns], columns[rows != columns]
            self._samples, self._shape = entries[self._sample_indices], entries.shape
        self._position = self._first_index = 0
        self._last_index: int | None = None
        self._responses: Responses = []
        self._perturb: Perturbation = _leave_unperturbed

    @contextlib.contextmanager
    def activate(self) -> Iterator[None]:
        Tape.active = self
        try:
            yield
        finally:
            Tape.active = None

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        """Compute operations without logging them, for an adapter's extra runs of the solver."""
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def release(self) -> None:
        """Drop the log. It refers to this tape through array bases, which are never collected."""
        self.products, self._events = [], []

    def _identify_operand(self, matrix: np.ndarray, lineage: Lineage) -> _Operand:
        """Compare entries, which recognises A after any copy, cast or in-place scaling."""
        for is_transposed in (False, True):
            oriented = matrix.T if is_transposed else matrix
            if oriented.shape != self._shape:
                continue
            samples = oriented[self._sample_indices]
            for is_conjugated in (False, True) if self.is_complex else (False,):
                # The logged operand is A or its adjoint, and the adjoint has conjugated entries.
                entries = self._samples.conj() if is_conjugated != is_transposed else self._samples
                scale = np.vdot(entries, samples) / (np.vdot(entries, entries) or 1)
                mismatch = np.linalg.norm(samples - scale * entries)
                if mismatch < _MATCH_TOLERANCE * np.linalg.norm(samples):
                    plain = self.lineage.transpose() if is_transposed else self.lineage
                    return _Operand(plain, True, scale, is_conjugated)
        return _Operand(lineage, False)

    def _read_event(self, label: Any) -> _Event:
        if self._position == len(self._events) or self._events[self._position].label != label:
            raise _StopReplay  # the perturbed solver took another branch
        self._position += 1
        return self._events[self._position - 1]

    def _log_event(self, event: _Event) -> None:
        self._logged_bytes += _count_bytes(event.value)
        if self._logged_bytes > _MAX_LOGGED_BYTES:
            self.is_truncated = self._is_paused = True
        self._events.append(event)

    def derive(self, label: str, compute: Callable[[], Any]) -> Any:
        """Return `compute()` while recording, and the same value in each replay."""
        if self.is_replaying:
            return self._read_event(label).value
        value = compute()
        if not self._is_paused:
            self._log_event(_Event(label, value))
        return value

    def multiply(
        self,
        matrix: np.ndarray | None,
        lineage: Lineage,
        query: np.ndarray,
        apply: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Return `apply(query)`, the product with `matrix`, or with the operator if it is None."""
        if self.is_replaying:
            return self._replay_product(query)
        result = apply(query)
        if self._is_paused:
            return result
        operand = _Operand(lineage, True)
        if matrix is not None:
            operand = self._identify_operand(matrix, lineage)
        if not operand.lineage.is_spectral:  # such as the squared entries, which only average
            self._log_event(_Event(query.shape, result.copy()))
            return result

        is_complex = self.is_complex

        def apply_normalized(change: np.ndarray) -> np.ndarray:
            columns = change.conj() if operand.is_conjugated else change
            return _normalize(apply(columns) / operand.scale, operand, is_complex)

        self._log_event(_Event(query.shape, result.copy(), len(self.products), operand))
        self.products.append(
            Product(
                _normalize(query, operand, is_complex).copy(),
                _normalize(result / operand.scale, operand, is_complex),
                operand.lineage.column_space,
                operand.lineage.row_space,
                operand.is_plain,
                apply_normalized,
            )
        )
        return result

    def _replay_product(self, query: np.ndarray) -> np.ndarray:
        _, result, index, operand = self._read_event(query.shape)
        if index is None or operand is None or index < self._first_index:
            return result.copy()
        self._responses[index] = (
            _normalize(query, operand, self.is_complex) - self.products[index].query
        )
        if index == self._last_index:
            raise _StopReplay
        change = self._perturb(index, self._responses)
        if change is None:
            return result.copy()
        if operand.is_conjugated:
            change = change.conj()
        if np.iscomplexobj(result) and not self.is_complex:
            change = np.ascontiguousarray(change).view(complex)
        perturbed = result + operand.scale * change.reshape(result.shape)
        return perturbed.astype(result.dtype, copy=False)

    def replay(
        self,
        run_solver: Callable[[], Any],
        perturb: Perturbation,
        first_index: int,
        last_index: int | None,
    ) -> tuple[Responses, Any]:
        """Return the change in each query, and the solver's output if it ran to its end.

        Products before `first_index` are neither read nor perturbed. The replay stops at the query
        of product `last_index`.
        """
        self.is_replaying, self._position = True, 0
        self._perturb, self._first_index, self._last_index = perturb, first_index, last_index
        self._responses = [None] * len(self.products)
        try:
            output = run_solver()
        except (_StopReplay, Exception):  # a solver that rejects a perturbation is left unread
            output = None
        self._perturb = _leave_unperturbed  # `perturb` refers to this tape
        return self._responses, output

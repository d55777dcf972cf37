"""Answer a request to record and measure one solver run."""

from __future__ import annotations

from typing import Any, Callable, Dict, Sequence

import numpy as np

from ampverify.worker.recording.full_memory import read_full_memory
from ampverify.worker.recording.function_replacement import intercept_conversions, intercept_scipy
from ampverify.worker.recording.interception import intercept_matrix
from ampverify.worker.recording.lineage import COLUMNS, ROWS
from ampverify.worker.recording.measurement import Measurement, Plan, measure_solver
from ampverify.worker.recording.recorded_run import Ensemble, RecordedRun
from ampverify.worker.recording.step_size import choose_step_size
from ampverify.worker.recording.tape import Tape
from ampverify.worker.result_conversion import flatten_history

Message = Dict[str, Any]

# Why a run could not be measured.
NO_PRODUCTS = "no-products"
NOT_REPEATABLE = "not-repeatable"
NO_RECURSION = "no-recursion"

_MIN_PRODUCT_COUNT = 2


def _read_ensemble(request: Message) -> Ensemble:
    blocks: dict[str, Sequence[Any]] = {}
    for space, key in ((ROWS, "row_blocks"), (COLUMNS, "column_blocks")):
        labels = request[f"ensemble.{key}"]
        blocks[space] = [slice(None)]
        if labels is not None:
            blocks[space] = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    return Ensemble(
        request["ensemble.variances"], blocks, request["ensemble.is_rotationally_invariant"]
    )


class _Recorder:
    def __init__(
        self,
        request: Message,
        build_matrix: Callable[[], Any],
        call_solver: Callable[[Message, Any], Message],
    ) -> None:
        self._request, self._build_matrix, self._call_solver = request, build_matrix, call_solver
        self.tapes: list[Tape] = []

    def record(self, iterations: int, needs_history: bool = True) -> tuple[Message, RecordedRun]:
        """Return the solver's reply, and its recording."""
        matrix = self._build_matrix()
        entries = matrix if isinstance(matrix, np.ndarray) else None
        tape = Tape(entries, matrix.dtype.kind == "c", self._request["ensemble.is_symmetric"])
        tape.needs_history = needs_history
        self.tapes.append(tape)

        def call_solver(y: np.ndarray) -> Message:
            request = {**self._request, "y": y, "iterations": iterations}
            with tape.activate():
                return self._call_solver(request, intercept_matrix(matrix, tape))

        def flatten_reply(reply: Message) -> list[np.ndarray]:
            return [flatten_history(history, iterations) for history in reply.values()]

        y = self._request["y"]
        reply = call_solver(y.copy())
        histories = flatten_reply(reply)
        return reply, RecordedRun(
            tape, lambda y: flatten_reply(call_solver(y)), y, histories, iterations
        )

    def try_recording(self, iterations: int, needs_history: bool = False) -> RecordedRun | None:
        try:
            run = self.record(iterations, needs_history)[1]
        except Exception:
            return None
        return None if run.tape.is_truncated else run

    def get_entries(self) -> np.ndarray | None:
        """Return a copy of A that the solver has not modified, or None for an operator."""
        matrix = self._build_matrix()
        return matrix if isinstance(matrix, np.ndarray) else None


def _measure(request: Message, recorder: _Recorder, run: RecordedRun) -> Measurement | str:
    if run.final_index < _MIN_PRODUCT_COUNT:
        return NO_PRODUCTS
    if run.tape.is_truncated:
        return NO_RECURSION
    rng = np.random.default_rng([request["seed"], 1])  # independent of the solver's `rng`
    if request["recording.plan"]:
        plan = Plan(*request["recording.plan"])
    else:
        step_size = choose_step_size(run, rng)
        if step_size is None:
            return NOT_REPEATABLE
        plan = Plan(step_size, None, {})
    ensemble = _read_ensemble(request)
    if request["ensemble.has_full_memory"]:
        readings = read_full_memory(run, ensemble, plan.step_size, rng)
        return Measurement(readings, [], {}, [], plan) if readings else NO_RECURSION
    measurement = measure_solver(
        run, recorder.try_recording, recorder.get_entries, ensemble, plan, rng
    )
    return measurement or NO_RECURSION


def _measure_converted(
    request: Message, recorder: _Recorder, plain_run: RecordedRun
) -> Measurement | None:
    """Record again, in case the solver has hidden its products by `np.array(A)` or the like."""
    with intercept_conversions():
        run = recorder.try_recording(request["iterations"], needs_history=True)
        if run is None or run.final_index == plain_run.final_index:
            return None
        measurement = _measure(request, recorder, run)
    if isinstance(measurement, str):
        return None
    return measurement._replace(plan=measurement.plan._replace(converts_matrix=True))


def record_and_measure(
    request: Message,
    build_matrix: Callable[[], Any],
    call_solver: Callable[[Message, Any], Message],
) -> Message:
    """Return the solver's reply, with either the measurement or the `obstacle` to one."""
    intercept_scipy()
    recorder = _Recorder(request, build_matrix, call_solver)
    try:
        return _build_reply(request, recorder)
    finally:
        for tape in recorder.tapes:
            tape.release()


def _build_reply(request: Message, recorder: _Recorder) -> Message:
    reply, run = recorder.record(request["iterations"])
    if not all(np.isfinite(history).all() for history in run.histories):
        return {**reply, "obstacle": NO_RECURSION}
    measurement: Measurement | str = NO_PRODUCTS
    plan = request["recording.plan"]
    with np.errstate(all="ignore"):  # a diverging solver overflows, and its readings become NaN
        if not (plan and Plan(*plan).converts_matrix):
            measurement = _measure(request, recorder, run)
        if measurement in (NO_PRODUCTS, NO_RECURSION):
            measurement = _measure_converted(request, recorder, run) or measurement
    if isinstance(measurement, str):
        return {**reply, "obstacle": measurement}
    fields = measurement._asdict()
    pseudo_data = fields.pop("pseudo_data")
    fields["noise_steps"] = [(step, variance) for step, _, variance in pseudo_data]
    return {**reply, **fields, "pseudo_data": np.array([vector for _, vector, _ in pseudo_data])}

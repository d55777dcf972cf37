"""A pool of worker processes, through which every call to a user's function goes."""

import contextlib
import queue
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ampverify.errors import TargetError
from ampverify.isolation.serialization import build_load_request
from ampverify.isolation.worker_process import WorkerProcess
from ampverify.worker.operator_proxy import Product


class MalformedResultError(Exception):
    """A user's function returned a value of the wrong type or shape."""


class TargetRaisedError(TargetError):
    """A user's function raised an exception. Its worker can take further calls.

    `description` is the last line of the traceback, which names the exception.
    """

    def __init__(self, message: str, description: str = "") -> None:
        super().__init__(message)
        self.description = description


class UndecidableError(Exception):
    """A user's function ran, but its results cannot be judged."""


def _run_request(
    worker: WorkerProcess, description: str, request: Mapping[str, Any], multiply: Product | None
) -> dict[str, Any]:
    """Return the worker's reply, or raise the error that the reply reports."""
    reply = worker.exchange(description, request, multiply)
    if "raised" in reply:
        message = f"{description} raised an error:\n{reply['raised']}"
        raise TargetRaisedError(worker.append_output(message), reply["raised"].splitlines()[-1])
    if "malformed" in reply:
        raise MalformedResultError(f"{description} returned {reply['malformed']}")
    if "undecidable" in reply:
        raise UndecidableError(reply["undecidable"])
    return reply


class WorkerPool(contextlib.ExitStack):
    """A thread-safe pool of `size` workers, as a context manager.

    Each worker loads all of `targets`, which maps a role such as "solver" to a function or a
    TARGET string. `python` is the workers' interpreter, and `timeout` limits each call, in seconds.
    """

    def __init__(
        self, targets: Mapping[str, Any], python: str | None, timeout: float, size: int
    ) -> None:
        super().__init__()
        self._load_request = build_load_request(targets, python)
        self._idle_workers: queue.SimpleQueue[WorkerProcess] = queue.SimpleQueue()
        self._loaded_workers: set[WorkerProcess] = set()
        for _ in range(size):  # the workers start in parallel, while the caller continues
            worker = WorkerProcess(python, timeout)
            self.callback(worker.close)
            self._idle_workers.put(worker)

    def send_request(
        self,
        request_type: str,
        description: str,
        message: Mapping[str, Any],
        multiply: Product | None = None,
    ) -> dict[str, Any]:
        """Run `worker.handlers.HANDLERS[request_type]` on an idle worker, and return its reply.

        `description` begins any error message. `multiply(x, adjoint)` computes the products of
        an operator `A`.
        """
        worker = self._idle_workers.get()
        try:
            if worker not in self._loaded_workers:
                _run_request(worker, "loading the target", self._load_request, None)
                self._loaded_workers.add(worker)
            request = {**message, "request_type": request_type}
            return _run_request(worker, description, request, multiply)
        finally:
            self._idle_workers.put(worker)

    def call_for_arrays(
        self,
        role: str,
        arguments: Sequence[str],
        values: Mapping[str, Any],
        injectable: Sequence[str] = (),
        multiply: Product | None = None,
    ) -> list[np.ndarray]:
        """Call the function of `role`, and return one array, or two for a pair of histories.

        `arguments` are the keys of `values` to pass by position. Each key in `injectable` is
        passed by keyword if the function names it. `values["seed"]` seeds the call.
        """
        message = {**values, "role": role, "arguments": arguments, "injectable": injectable}
        reply = self.send_request("call", f"the {role}", message, multiply)
        return [reply[name] for name in ("result", "second") if name in reply]

    def call_for_rows(
        self,
        role: str,
        arguments: Sequence[str],
        values: Mapping[str, Any],
        rows: Mapping[str, np.ndarray],
        injectable: Sequence[str] = (),
    ) -> list[np.ndarray]:
        """Like `call`, but once for each row of the arrays in `rows`, and in a single request."""
        message = {**values, **rows, "row_names": list(rows)}
        message |= {"role": role, "arguments": arguments, "injectable": injectable}
        reply = self.send_request("call_rows", f"the {role}", message)
        return [reply[f"result.{index}"] for index in range(len(rows["seed"]))]

    def call(self, *arguments: Any) -> np.ndarray:
        """Return the first array of `call_for_arrays(*arguments)`."""
        return self.call_for_arrays(*arguments)[0]

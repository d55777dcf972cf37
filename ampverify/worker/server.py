"""The main loop of a worker process: read a request, enforce its timeout, and send the reply."""

from __future__ import annotations

import faulthandler
import os
import sys
import threading
import time
from typing import Any

import numpy as np

from ampverify.worker.handlers import WorkerState, dispatch_request
from ampverify.worker.protocol import receive_message, send_message

_HEARTBEAT_SECONDS = 1.0  # well within the grace period of the parent


class _Connection:
    """The pipes to the parent, moved off descriptors 0 and 1 so that user code cannot use them."""

    def __init__(self) -> None:
        self.requests, self.replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._null = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._null, 0)
        os.dup2(2, 1)
        self._lock = threading.Lock()  # a solver may multiply from several threads
        self.is_forked = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._detach)

    def _detach(self) -> None:
        """Release the pipes in a forked child, which would otherwise hide the worker's exit."""
        self.is_forked = True
        for pipe in (self.requests, self.replies):
            os.dup2(self._null, pipe.fileno(), inheritable=False)

    def multiply(self, x: np.ndarray, adjoint: bool) -> np.ndarray:
        if self.is_forked:
            raise RuntimeError("a forked process cannot use A; run the gate without `operators`")
        with self._lock:
            send_message(self.replies, {"query": x, "adjoint": adjoint})
            return receive_message(self.requests)["product"]


class _Timeout:
    """Ends the process, with a stack dump, if one call of the user's code takes too long."""

    def __init__(self, connection: _Connection, stack_dump: int) -> None:
        self._connection, self._stack_dump = connection, stack_dump
        self._seconds = self._heartbeat_time = 0.0

    def start(self, seconds: float) -> None:
        self._seconds, self._heartbeat_time = seconds, time.monotonic()
        self.restart()

    def restart(self) -> None:
        """A request may make many calls, so the parent's own timer needs a heartbeat."""
        if time.monotonic() - self._heartbeat_time > _HEARTBEAT_SECONDS:
            self._heartbeat_time = time.monotonic()
            send_message(self._connection.replies, {"heartbeat": True})
        # This timer runs on a C thread, so it fires even while compiled code holds the GIL.
        faulthandler.dump_traceback_later(self._seconds, file=self._stack_dump, exit=True)


def serve_requests(stack_dump_path: str) -> None:
    """Answer requests until the parent closes the pipe.

    After a crash or a timeout, `stack_dump_path` holds the Python stack of each thread.
    """
    stack_dump = os.open(stack_dump_path, os.O_WRONLY | os.O_APPEND)
    options: dict[str, Any] = {"c_stack": False} if sys.version_info >= (3, 14) else {}
    faulthandler.enable(stack_dump, **options)
    connection = _Connection()
    timeout = _Timeout(connection, stack_dump)
    state = WorkerState(connection.multiply, timeout.restart)
    while True:
        try:
            request = receive_message(connection.requests)
        except EOFError:
            return
        timeout.start(request["timeout"])
        reply = dispatch_request(state, request)
        if connection.is_forked:  # the user's code forked, and its child returned or exited
            os._exit(0)
        faulthandler.cancel_dump_traceback_later()
        send_message(connection.replies, reply)

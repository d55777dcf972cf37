"""The parent's side of one worker process: start it, exchange messages, and stop it."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import psutil

from ampverify.errors import InputError, TargetError
from ampverify.isolation import supervisor
from ampverify.worker.operator_proxy import Product
from ampverify.worker.protocol import ProtocolError, receive_message, send_message

# Imports this package by path, so that no package installed beside it becomes importable. The
# working directory is off `sys.path` meanwhile, so that a user's file cannot shadow a library.
_BOOTSTRAP = """
import importlib.util, sys
sys.path = [entry for entry in sys.path if entry]
spec = importlib.util.spec_from_file_location("ampverify", sys.argv.pop())
sys.modules["ampverify"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["ampverify"])
from ampverify.worker.server import serve_requests
sys.path.insert(0, "")
serve_requests(sys.argv.pop())
"""
_THREADED_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
# A worker enforces the timeout itself and dumps its stack. The parent kills it this much later.
_KILL_GRACE_SECONDS = 5
_MAX_OUTPUT_BYTES = 3000  # about one terminal screen


def _build_environment(temporary_directory: Path) -> dict[str, str]:
    environment = dict(os.environ)
    environment |= {f"{library}_NUM_THREADS": "1" for library in _THREADED_LIBRARIES}
    environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary_directory))
    environment["MPLBACKEND"] = "Agg"  # so that `plt.show()` does not block
    return environment


def _read_tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES))
    return file.read().decode(errors="replace").strip()


class WorkerProcess:
    """One worker under its supervisor. Its output is captured, and shown only with an error."""

    def __init__(self, python: str | None, timeout: float) -> None:
        executable = os.fspath(python or sys.executable)
        if not shutil.which(executable):
            raise InputError(f"python={python!r} cannot be run: there is no such executable")
        self._timeout = float(timeout)
        self._exit_message: str | None = None
        self._timer, self._start_time = threading.Timer(0, self.kill), 0.0  # not yet started
        self._directory = Path(tempfile.mkdtemp(prefix="ampverify-"))
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._stack_dump = (self._directory / "stack.txt").open("w+b")
        package_file = Path(__file__).parents[1] / "__init__.py"
        argv = [sys.executable, "-P", supervisor.__file__, str(os.getpid()), str(self._directory)]
        argv += [executable, "-B", "-u", "-c", _BOOTSTRAP, self._stack_dump.name, str(package_file)]
        self._supervisor = psutil.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env=_build_environment(self._directory),
        )

    def _wait_for_exit(self, seconds: float) -> bool:
        with contextlib.suppress(psutil.TimeoutExpired):
            self._supervisor.wait(seconds)
            return True
        return False

    def kill(self) -> None:
        """Kill the worker and its descendants, and wait until the supervisor has cleaned up."""
        while True:  # the first pass may come before the supervisor has started the worker
            with contextlib.suppress(psutil.Error):
                supervisor.kill_processes(self._supervisor.children(recursive=True))
            if self._wait_for_exit(supervisor.POLL_SECONDS):
                return

    def close(self) -> None:
        self.kill()
        pipes = self._supervisor.stdin, self._supervisor.stdout
        for file in (*pipes, self._output, self._stack_dump):
            with contextlib.suppress(OSError):
                file.close()
        shutil.rmtree(self._directory, ignore_errors=True)  # Windows cannot remove open files

    def append_output(self, message: str) -> str:
        """Return `message`, followed by the end of what the worker has printed."""
        output = _read_tail(self._output)
        return f"{message}\nIts last output:\n{output}" if output else message

    def _describe_exit(self, elapsed_seconds: float) -> str:
        if not self._wait_for_exit(_KILL_GRACE_SECONDS):
            self.kill()
        if elapsed_seconds >= self._timeout:
            reason = f"did not finish within timeout={self._timeout:g} seconds"
        else:
            reason = f"ended its process with code {self._supervisor.wait()}"
        self._stack_dump.seek(0)
        # After a crash, faulthandler appends every extension module: over 100 with SciPy.
        stack = self._stack_dump.read().decode(errors="replace").partition("Extension modules:")[0]
        return self.append_output(f"{reason}\n{stack}".strip())

    def _restart_timer(self) -> None:
        self._timer.cancel()
        self._start_time = time.monotonic()
        self._timer = threading.Timer(self._timeout + _KILL_GRACE_SECONDS, self.kill)
        self._timer.start()

    def _receive_reply(self, multiply: Product | None) -> dict[str, Any]:
        while True:
            try:
                message = receive_message(self._supervisor.stdout)
            except ProtocolError as error:
                raise TargetError(f"the worker process sent invalid data: {error}") from None
            if "heartbeat" in message:
                self._restart_timer()
                continue
            if multiply is None or "query" not in message:
                return message
            product = multiply(message["query"], message["adjoint"])
            send_message(self._supervisor.stdin, {"product": product})

    def exchange(
        self, description: str, request: Mapping[str, Any], multiply: Product | None = None
    ) -> dict[str, Any]:
        """Send `request`, answer each matrix product with `multiply`, and return the reply.

        Raise TargetError, whose message begins with `description`, if the worker crashes or
        exceeds the timeout. Every later call raises the same error at once.
        """
        if self._exit_message:
            raise TargetError(self._exit_message)
        self._restart_timer()
        try:
            send_message(self._supervisor.stdin, {**request, "timeout": self._timeout})
            return self._receive_reply(multiply)
        except EOFError, OSError:
            elapsed_seconds = time.monotonic() - self._start_time
            self._exit_message = f"{description} {self._describe_exit(elapsed_seconds)}"
            raise TargetError(self._exit_message) from None
        except ProtocolError:  # nothing was sent, so the worker is still usable
            raise
        except BaseException as error:  # the two sides are now out of step
            self._exit_message = f"{description} was stopped by {error!r}"
            self.kill()
            raise
        finally:
            self._timer.cancel()

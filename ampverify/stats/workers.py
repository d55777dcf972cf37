"""Share tasks between this process and worker processes that start only when they can help.

This process runs tasks itself from the first moment, so it never waits for a worker to start. The
workers start once the tasks of this process have taken as long as a start does, and then stay.
"""

import contextlib
import importlib
import os
import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any

lazy from joblib.externals import loky

from ampverify.stats.pickling import dumps

START_SECONDS = 1.5  # about what a worker needs to import NumPy, SciPy and numba
_PARENT_POLL_SECONDS = 0.2  # about how long a worker can outlive its parent
_SINGLE_THREAD_ENVIRONMENT = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}

_lock = threading.Lock()
_executors: dict[tuple[int, int], Any] = {}  # by process id and number of workers
_elapsed_seconds = 0.0  # that this process has spent in earlier calls of `share_tasks`


def _exit_with_parent(parent_pid: int) -> None:
    """Start a thread that ends this worker once `parent_pid` is no longer its parent.

    A killed parent cannot stop its workers. Once they have exited, loky's resource tracker
    removes the pool's semaphores.
    """

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    # Windows never changes a parent id, and its virtual environments add a launcher process.
    if os.name == "posix":
        threading.Thread(target=watch_parent, daemon=True).start()


def _get_executor(worker_count: int) -> Any:
    key = os.getpid(), worker_count
    with _lock:
        if key not in _executors:
            _executors[key] = loky.ProcessPoolExecutor(
                worker_count,
                initializer=_exit_with_parent,
                initargs=(os.getpid(),),
                env=_SINGLE_THREAD_ENVIRONMENT,
            )
        return _executors[key]


def _kill_workers(worker_count: int) -> None:
    if executor := _executors.pop((os.getpid(), worker_count), None):
        executor.shutdown(wait=False, kill_workers=True)


def _import_modules(names: list[str]) -> None:
    for name in names:
        importlib.import_module(name)


def _run_pickled_task(payload: bytes) -> Any:
    return pickle.loads(payload)()


class _TaskQueue[Result]:
    """Tasks that this process and the workers take in order, and a future for each."""

    def __init__(self, tasks: Sequence[Callable[[], Result]], worker_count: int) -> None:
        self._tasks, self._worker_count = tasks, worker_count
        # Pickling now makes its errors independent of timing, and precedes any change by a task.
        self._payloads = [dumps(task) for task in tasks]
        self._pending, self._is_closed = deque(range(len(tasks))), threading.Event()
        self.futures: list[Future[Result]] = [Future() for _ in tasks]
        self._remote_indices: set[int] = set()

    def _run_next(self, run_task: Callable[[int], Result]) -> bool:
        """Run the first pending task, and return whether there was one."""
        try:
            index = self._pending.popleft()
        except IndexError:
            return False
        try:
            self.futures[index].set_result(run_task(index))
        except Exception as error:
            self._pending.clear()  # results are read in order, so no later one will be needed
            self.futures[index].set_exception(error)
        return True

    def run_next_locally(self) -> bool:
        return self._run_next(lambda index: self._tasks[index]())

    def _run_remotely(self, executor: Any, index: int) -> Result:
        self._remote_indices.add(index)
        future = executor.submit(_run_pickled_task, self._payloads[index])
        error = future.exception()
        self._remote_indices.remove(index)
        if isinstance(error, BrokenExecutor):
            _kill_workers(self._worker_count)
        if error and not isinstance(error, Exception):  # it would end this thread unnoticed
            raise RuntimeError(f"a worker raised {error!r}") from error
        return future.result()

    def feed_worker(self, delay_seconds: float) -> None:
        """Keep one worker busy, from when it has imported what this process has."""
        if self._is_closed.wait(delay_seconds) or not self._pending:
            return
        executor = _get_executor(self._worker_count)
        names = [name for name in list(sys.modules) if name.startswith("ampverify.")]
        try:
            executor.submit(_import_modules, names).result()
        except RuntimeError:  # the pool has broken or shut down, so this process runs every task
            _kill_workers(self._worker_count)
            return
        while self._run_next(lambda index: self._run_remotely(executor, index)):
            pass

    def close(self) -> None:
        self._pending.clear()
        self._is_closed.set()
        if self._remote_indices:  # an error or an interrupt has abandoned them
            _kill_workers(self._worker_count)


def share_tasks[Result](
    tasks: Sequence[Callable[[], Result]], worker_count: int
) -> Iterator[Result]:
    """Yield each task's result in order. The first error in that order is raised."""
    global _elapsed_seconds
    with contextlib.closing(_TaskQueue(tasks, worker_count)) as queue:
        delay_seconds = max(0.0, START_SECONDS - _elapsed_seconds)
        for _ in range(min(worker_count, len(tasks) - 1)):
            threading.Thread(target=queue.feed_worker, args=(delay_seconds,), daemon=True).start()
        for future in queue.futures:
            start_time = time.monotonic()
            while not future.done() and queue.run_next_locally():
                pass
            _elapsed_seconds += time.monotonic() - start_time
            yield future.result()

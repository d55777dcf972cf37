"""Run replicates on processes, threads or a dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
from itertools import pairwise
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from ampverify.errors import InputError, require_count
from ampverify.stats.pickling import PicklableCall
from ampverify.stats.streams import GeneratorBatch, Stream
from ampverify.stats.workers import share_tasks

__all__ = ["Runner"]

type Replicate[Result] = Callable[[np.random.Generator], Result]
type Task[Result] = tuple[Replicate[Result], Stream, range]

_TASKS_PER_JOB = 4  # lets a worker that starts late, or is slower, take a smaller part
_BATCH_COORDINATES = 2**16  # of one vector for each replicate, which is a few chunks in cache
_CONNECT_TIMEOUT_SECONDS = 10


@cache
def _get_threadpool_controller() -> Any:
    return ThreadpoolController()


def limit_to_one_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, which avoids oversubscription and keeps rounding reproducible."""
    return _get_threadpool_controller().limit(limits=1)


def choose_batch_size(n: int) -> int:
    """Return a number of replicates of dimension `n` that repays the fixed cost of a call."""
    return max(1, _BATCH_COORDINATES // n)


def _call_with_one_thread[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    with limit_to_one_thread():
        return function(*arguments)


def _run_chunk[Result](
    replicate: Replicate[Result], stream: Stream, indices: range
) -> list[Result]:
    return [replicate(stream.create_generator(index)) for index in indices]


def _run_batches(
    function: Callable[[GeneratorBatch], Any], stream: Stream, batches: Sequence[Sequence[int]]
) -> np.ndarray:
    results = []
    for indices in batches:
        results.append(np.asarray(function(stream.create_batch(indices))))
        if results[-1].shape[:1] != (len(indices),):
            raise InputError(
                f"function returned shape={results[-1].shape} for {len(indices)} replicates, "
                "and must return one row for each"
            )
    return np.concatenate(results)


def _connect_scheduler(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs the extra `dask`: pip install ".[dask]"') from None
    try:
        return Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler={scheduler!r} cannot be reached: {error}") from None


class Runner:
    """Runs replicates in parallel. The results do not depend on the number of jobs.

    The calling process is one of the jobs. The others start once it has worked for as long as
    they take to start, and are then reused. Except on Windows, they exit with their parent, even
    if it is killed.

    Parameters
    ----------
    jobs : int, optional
        The number of processes. The default is one for each core.
    threads : bool, optional
        Whether `map` and `map_batches` use threads, which suits replicates that mostly wait for
        another process.
    scheduler : str, optional
        The address of a dask scheduler, whose workers then run the replicates.

    Examples
    --------
    >>> values = Runner(jobs=1).map(lambda rng: rng.random(), Stream(seed=0), range(3))
    >>> len(set(values))
    3
    """

    def __init__(
        self, jobs: int | None = None, *, threads: bool = False, scheduler: str | None = None
    ) -> None:
        self.jobs = joblib.cpu_count() if jobs is None else require_count("jobs", jobs)
        self._threads, self._client = threads, scheduler and _connect_scheduler(scheduler)

    def map_calls[Result](
        self, function: Callable[..., Result], calls: Sequence[Any]
    ) -> Iterator[Result]:
        """Yield `function(*call)` for each call, in order, each computed with one thread."""
        tasks = [partial(_call_with_one_thread, function, *call) for call in calls]
        if self._client:
            futures = [self._client.submit(PicklableCall(task), pure=False) for task in tasks]
            return (future.result() for future in futures)
        if self.jobs == 1 or len(tasks) <= 1:
            return (task() for task in tasks)
        return share_tasks(tasks, self.jobs - 1)

    def run[Result](self, tasks: Sequence[Task[Result]]) -> list[list[Result]]:
        """Return the result of `map` for each task (replicate, stream, indices)."""
        return list(self.map_calls(_run_chunk, tasks))

    def _split_into_tasks(self, items: Sequence[Any]) -> list[Any]:
        count = min(len(items), 1 if self.jobs == 1 else _TASKS_PER_JOB * self.jobs) or 1
        return [items[a:b] for a, b in pairwise(len(items) * k // count for k in range(count + 1))]

    def _map_in_threads[Result](
        self, function: Callable[[Any], Result], items: Sequence[Any]
    ) -> list[Result]:
        with limit_to_one_thread():
            if self.jobs == 1 or len(items) <= 1:
                return list(map(function, items))
            # The pool is waited for, and the first error by index is raised, whatever the timing.
            with ThreadPoolExecutor(min(self.jobs, len(items))) as pool:
                return list(pool.map(function, items))

    def map_batches(
        self,
        function: Callable[[GeneratorBatch], Any],
        stream: Stream,
        indices: Sequence[int],
        *,
        batch_size: int,
    ) -> np.ndarray:
        """Call `function` with the stream's generators for each batch of replicates.

        Parameters
        ----------
        function : callable
            ``function(rng)`` takes a `GeneratorBatch`, and returns an array with one row for
            each of its replicates.
        stream : Stream
            The source of the generators.
        indices : sequence of int
            The replicates, of which there must be at least one.
        batch_size : int
            The largest number of replicates in one call. It bounds the memory in use.

        Returns
        -------
        numpy.ndarray
            The rows of all replicates, in the order of `indices`.

        Examples
        --------
        >>> def sample_means(rng):
        ...     return rng.standard_normal(100).mean(axis=-1)
        >>> Runner(jobs=1).map_batches(sample_means, Stream(0), range(50), batch_size=8).shape
        (50,)
        """
        size, count = require_count("batch_size", batch_size), len(indices)
        starts = range(0, require_count("len(indices)", count), size)
        batches = [indices[start : start + size] for start in starts]
        calls = [(function, stream, part) for part in self._split_into_tasks(batches)]
        if self._threads:
            return np.concatenate(self._map_in_threads(lambda call: _run_batches(*call), calls))
        return np.concatenate(list(self.map_calls(_run_batches, calls)))

    def map[Result](
        self, replicate: Replicate[Result], stream: Stream, indices: range
    ) -> list[Result]:
        """Call `replicate` with the stream's generator for each index."""
        if self._threads:
            return self._map_in_threads(lambda k: replicate(stream.create_generator(k)), indices)
        chunks = self.run([(replicate, stream, part) for part in self._split_into_tasks(indices)])
        return [result for chunk in chunks for result in chunk]

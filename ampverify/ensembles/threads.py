"""Split one large sample or product over as many threads as BLAS may use.

The split depends on the size alone, so the result does not depend on the number of threads.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_MAX_CHUNK_COUNT = 16  # each chunk of a product needs its own output vector


def count_chunks(size: int, min_chunk_size: int) -> int:
    """Return how many chunks of at least `min_chunk_size` to split `size` into: a power of two."""
    return min(_MAX_CHUNK_COUNT, 1 << max(0, (size // min_chunk_size).bit_length() - 1))


@cache
def _get_blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _get_thread_pool(process_id: int, size: int) -> ThreadPoolExecutor:
    """Return one pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(size)


def run_in_threads(task: Callable[[int], object], indices: range) -> None:
    """Call `task(k)` for each index, starting them in order."""
    pending_indices, task_count = iter(indices), len(indices)
    if task_count == 1:
        task(indices[0])
        return

    def run_pending_tasks() -> None:
        for k in pending_indices:
            task(k)

    thread_count = min((blas.num_threads for blas in _get_blas_libraries()), default=1)
    futures = [
        _get_thread_pool(os.getpid(), thread_count - 1).submit(run_pending_tasks)
        for _ in range(min(thread_count, task_count) - 1)
    ]
    run_pending_tasks()
    for future in futures:
        if not future.cancel():  # a future that has not started has no task to finish
            future.result()

"""Count the solver runs that have finished, and estimate the time left."""

import math
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import override

import numpy as np

from ampverify.stats.runner import Replicate, Runner
from ampverify.stats.streams import Stream


class ProgressRunner(Runner):
    """A threaded runner that passes a line of progress to `progress_callback` after each run.

    A sequential test plans its runs in stages, so the time left is that of the current stage.
    """

    def __init__(self, jobs: int, progress_callback: Callable[[str], object]) -> None:
        super().__init__(jobs, threads=True)
        self._progress_callback, self._lock = progress_callback, threading.Lock()
        self._check_id, self._finished_count = "", 0

    def start_check(self, check_id: str) -> None:
        self._check_id, self._finished_count = check_id, 0
        self._progress_callback(check_id)

    @override
    def map[Result](
        self, replicate: Replicate[Result], stream: Stream, indices: range
    ) -> list[Result]:
        start_time, initial_count = time.monotonic(), self._finished_count
        planned_count = initial_count + len(indices)

        def run_and_report(rng: np.random.Generator) -> Result:
            result = replicate(rng)
            with self._lock:
                self._finished_count += 1
                count = self._finished_count
                # The first runs of the stage ran side by side, and end at about the same time.
                timed_count = max(count - initial_count, min(self.jobs, len(indices)))
                seconds_per_run = (time.monotonic() - start_time) / timed_count
                left = timedelta(seconds=math.ceil(seconds_per_run * (planned_count - count)))
                self._progress_callback(
                    f"{self._check_id}: {count} of {planned_count} runs, {left} left"
                )
            return result

        return super().map(run_and_report, stream, indices)

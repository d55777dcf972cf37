"""Workers start only for long jobs and only once, and they change no result."""

import os
import time
from functools import partial

import numpy as np
import pytest

from ampverify import InputError
from ampverify.stats import workers
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

TIMEOUT_SECONDS = 60


def meet_other_process(directory, task):
    """Return once two processes have each begun a task, so that a worker must take part."""
    (directory / str(os.getpid())).touch()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while len(os.listdir(directory)) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    return task()


def test_share_tasks_with_short_job_starts_no_worker(monkeypatch):
    monkeypatch.setattr(workers, "_executors", {})
    monkeypatch.setattr(workers, "_elapsed_seconds", 0.0)
    assert set(workers.share_tasks([os.getpid] * 8, worker_count=1)) == {os.getpid()}
    assert not workers._executors


def test_share_tasks_with_two_long_jobs_reuses_its_worker(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(workers, "START_SECONDS", 0)
    process_ids = []
    for _ in range(2):
        task = partial(meet_other_process, tmp_path_factory.mktemp("markers"), os.getpid)
        process_ids.append(set(workers.share_tasks([task] * 4, worker_count=1)))
    assert process_ids[0] == process_ids[1]
    assert len(process_ids[0] - {os.getpid()}) == 1


def test_share_tasks_with_two_errors_raises_the_first(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "START_SECONDS", 0)
    tasks = [partial(meet_other_process, tmp_path, partial(int, text)) for text in ("1", "a", "b")]
    results = workers.share_tasks(tasks, worker_count=1)
    assert next(results) == 1
    with pytest.raises(ValueError, match="'a'"):
        next(results)


def test_map_batches_with_any_batch_size_and_jobs_gives_identical_rows(monkeypatch, tmp_path):
    def sample(rng):
        return np.column_stack([rng.standard_normal(3), [g.random() for g in rng.generators]])

    def sample_in_both_processes(rng):
        return meet_other_process(tmp_path, partial(sample, rng))

    monkeypatch.setattr(workers, "START_SECONDS", 0)
    expected = Runner(1).map_batches(sample, Stream(0), range(50), batch_size=64)
    actual = Runner(2).map_batches(sample_in_both_processes, Stream(0), range(10, 50), batch_size=3)
    assert np.array_equal(actual, expected[10:])
    assert np.unique(expected).size == expected.size


def test_map_batches_with_missing_rows_raises_input_error():
    with pytest.raises(InputError, match=r"shape=\(\) for 4 replicates"):
        Runner(1).map_batches(len, Stream(0), range(4), batch_size=4)

"""Run a study's replicates in rounds, and resume them from a checkpoint."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ampverify.errors import TargetError
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
from ampverify.studies.checkpoints import (
    Checkpoint,
    CheckpointNames,
    Tables,
    read_checkpoint,
    rename_with_suffix,
    write_checkpoint,
)
from ampverify.studies.dependencies import Dependencies, Dependency, hash_file
from ampverify.studies.observable import Observable
from ampverify.studies.plan import Plan
from ampverify.studies.study import DEFAULT_ROUND_COUNT, Study
from ampverify.studies.user_code import UserCode

# Consecutive rounds run as one block of about this long, so that batches are large.
_BLOCK_SECONDS, _MAX_BLOCK_GROWTH = 2, 8
_TIMED_BUDGET_SHARE = 1 / 16  # a block this long converts the rest of a time budget to rounds
_MIN_SAVE_INTERVAL_SECONDS, _MAX_SAVE_SHARE = 1, 0.02

_logger = logging.getLogger(__name__)


class _Cell(NamedTuple):
    """One law at one size, as indices into the plan's `laws` and `sizes`."""

    law_index: int
    size_index: int


class _Sample(NamedTuple):
    """The rows of some replicates, and the modules that their process had imported by then."""

    rows: np.ndarray
    dependencies: Dependencies


def _sample_cell(
    observable: Observable, arguments: tuple[Any, ...], tracked_code: UserCode | None
) -> _Sample:
    rows = observable.sample(*arguments)
    return _Sample(rows, tracked_code.list_dependencies() if tracked_code else {})


def _hash_files(dependencies: Dependencies) -> Dependencies:
    return {name: Dependency(path, hash_file(path)) for name, (path, _) in dependencies.items()}


def _select_recomputed_indices(table: np.ndarray) -> list[int]:
    """Choose the first and last replicates, and the extreme ones, where a rare fault shows."""
    differences = table[:, 0] - table[:, 1]
    return sorted({0, len(table) - 1, int(differences.argmin()), int(differences.argmax())})


class Sampler:
    """Samples one plan. Each replicate has its own generator, so scheduling changes no result."""

    def __init__(
        self,
        study: Study,
        plan: Plan,
        runner: Runner,
        checkpoint_directory: Path | None = None,
        user_code: UserCode | None = None,
    ) -> None:
        self._study, self._plan, self._runner = study, plan, runner
        self._directory = checkpoint_directory
        self._tracked_code = user_code if checkpoint_directory else None
        shape = len(plan.laws), len(plan.sizes)
        # The largest sizes come first, so that no worker is left with a long task at the end.
        cells = (_Cell(*index) for index in np.ndindex(shape))
        self._cells = sorted(cells, key=lambda cell: -cell.size_index)
        self._state = Checkpoint(
            round_count=study.rounds or (0 if study.minutes else DEFAULT_ROUND_COUNT),
            finished_round_count=0,
            tables=[[np.empty((0, plan.column_count)) for _ in plan.sizes] for _ in plan.laws],
            unbatched_counts=np.zeros(shape, int),
            dependencies={},
            object_digest=self._tracked_code.hash_objects() if self._tracked_code else "",
        )

    @property
    def round_count(self) -> int:
        return self._state.round_count

    def _sample_cells(
        self, observable: Observable, indices: Mapping[_Cell, Sequence[int]]
    ) -> dict[_Cell, np.ndarray]:
        cells, calls = [cell for cell in self._cells if indices[cell]], []
        for cell in cells:
            law, n = self._plan.laws[cell.law_index], self._plan.sizes[cell.size_index]
            stream = Stream(self._study.seed, self._plan.label).child(law, n)
            calls.append((observable, (law, n, stream, indices[cell]), self._tracked_code))
        samples = list(self._runner.map_calls(_sample_cell, calls))
        for sample in samples:
            self._record_dependencies(sample.dependencies)
        return {cell: sample.rows for cell, sample in zip(cells, samples, strict=True)}

    def _record_dependencies(self, dependencies: Dependencies) -> None:
        for name, dependency in dependencies.items():
            if self._state.dependencies.setdefault(name, dependency).digest != dependency.digest:
                # Two workers ran different versions, so no version of the file matches the run.
                self._state.dependencies[name] = dependency._replace(digest="mixed")

    def _find_changed_cell(self, stored: Checkpoint) -> _Cell | None:
        """Recompute a few replicates of each cell, each with the generator that it came from."""
        tables = {cell: stored.tables[cell.law_index][cell.size_index] for cell in self._cells}
        unbatched_indices, other_indices = {}, {}
        for cell, table in tables.items():
            indices, count = _select_recomputed_indices(table), stored.unbatched_counts[cell]
            unbatched_indices[cell] = [index for index in indices if index < count]
            other_indices[cell] = [index for index in indices if index >= count]
        observable = self._plan.observable
        for variant, cell_indices in (
            (replace(observable, is_batched=False), unbatched_indices),
            (observable, other_indices),
        ):
            for cell, rows in self._sample_cells(variant, cell_indices).items():
                # The tolerance admits the rounding differences between processors.
                if not np.allclose(rows, tables[cell][cell_indices[cell]], rtol=1e-9, atol=1e-12):
                    return cell
        return None

    def _find_change(self, stored: Checkpoint) -> str | None:
        """Return the reason why today's code may not produce the `stored` replicates, if any."""
        if stored.object_digest not in (None, self._state.object_digest):
            return "a function, or a value that it uses, has changed"
        changed_cell = self._find_changed_cell(stored)
        # The stored run may have imported modules in branches that these few replicates miss.
        not_imported = {
            name: dependency
            for name, dependency in stored.dependencies.items()
            if name not in self._state.dependencies
        }
        [current] = self._runner.map_calls(_hash_files, [(not_imported,)])
        current |= self._state.dependencies
        for name, dependency in stored.dependencies.items():
            if current[name].digest != dependency.digest:
                return f"{current[name].path} has changed"
        if changed_cell:
            return f"a recomputed replicate differs at {self._describe_cell(changed_cell)}"
        return None

    def _describe_cell(self, cell: _Cell) -> str:
        return f"law={self._plan.laws[cell.law_index]!r}, n={self._plan.sizes[cell.size_index]}"

    def _resume(self, directory: Path) -> Path:
        """Load the study's checkpoint, or else one with fewer rounds. Return the study's path."""
        names = CheckpointNames(self._study, self._plan, self._tracked_code)
        path = directory / names.get_name(self._study.rounds)
        source = path if path.exists() else names.find_shorter_run(directory, self.round_count)
        if source is None:
            return path
        stored = read_checkpoint(source, self._plan)
        if change := self._find_change(stored):
            new_path = rename_with_suffix(source, ".stale")
            _logger.warning("Not resuming, since %s; the checkpoint is now %s", change, new_path)
            return path
        stored.round_count = self.round_count or stored.round_count
        stored.dependencies |= self._state.dependencies
        stored.object_digest = self._state.object_digest
        self._state = stored
        write_checkpoint(path, stored)  # a file of format 1 gains its record of the code
        return path

    def _run_rounds(self, round_count: int) -> None:
        plan, state, indices = self._plan, self._state, {}
        for law_index, tables in enumerate(state.tables):
            counts = [plan.first_count] * len(tables)
            if state.finished_round_count and plan.allocate:
                counts = plan.allocate([table[: plan.first_count] for table in tables])
            for size_index, (table, count) in enumerate(zip(tables, counts, strict=True)):
                cell = _Cell(law_index, size_index)
                indices[cell] = range(len(table), len(table) + round_count * count)
        for cell, rows in self._sample_cells(plan.observable, indices).items():
            if not np.isfinite(rows).all():
                raise TargetError(
                    f"the iteration is not finite at {self._describe_cell(cell)}; does it diverge?"
                )
            tables = state.tables[cell.law_index]
            tables[cell.size_index] = np.vstack([tables[cell.size_index], rows])
        state.finished_round_count += round_count

    def run(self, progress_callback: Callable[[int, int], object]) -> Tables:
        """Sample the remaining rounds, reporting the finished and total counts before a block."""
        path = self._resume(self._directory) if self._directory else None
        state, block_size, next_save_time = self._state, 1, -math.inf
        budget_seconds = 60 * (self._study.minutes or 0)
        deadline = time.monotonic() + budget_seconds
        while not state.round_count or state.finished_round_count < state.round_count:
            progress_callback(state.finished_round_count, state.round_count)
            if state.round_count:
                block_size = min(block_size, state.round_count - state.finished_round_count)
            start_time = time.perf_counter()
            self._run_rounds(block_size)
            seconds, now = time.perf_counter() - start_time, time.monotonic()
            # The first round is not timed, since it also loads the code.
            is_timed = seconds > min(_BLOCK_SECONDS / 2, _TIMED_BUDGET_SHARE * budget_seconds)
            if not state.round_count and state.finished_round_count > 1 and is_timed:
                remaining_count = math.floor(max(0, deadline - now) * block_size / seconds)
                state.round_count = state.finished_round_count + remaining_count
            block_size = max(1, int(block_size * min(_MAX_BLOCK_GROWTH, _BLOCK_SECONDS / seconds)))
            is_last = state.finished_round_count == state.round_count
            if path and state.round_count and (is_last or now > next_save_time):
                write_checkpoint(path, state)
                save_seconds = time.monotonic() - now
                interval = max(_MIN_SAVE_INTERVAL_SECONDS, save_seconds / _MAX_SAVE_SHARE)
                next_save_time = now + interval
        return state.tables

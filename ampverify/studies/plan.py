"""What a sampler is asked for: a grid of cells, and the replicates of a round in each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ampverify.studies.allocation import ROUND_SIZE, allocate_replicates
from ampverify.studies.estimates import COLUMN_COUNT
from ampverify.studies.observable import Observable
from ampverify.studies.study import Study

_RATE_STREAM_LABEL = "study"  # part of every seed


@dataclass(frozen=True)
class Plan:
    """A row of `column_count` numbers from `observable`, for each of `laws` at each of `sizes`.

    The first round has `first_count` replicates in each cell. `allocate` turns one law's tables
    from that round into the counts of every later round; by default they stay the same.
    `label` separates the seeds and checkpoints of the plans of one study.
    """

    observable: Observable
    laws: Sequence[Any]
    sizes: Sequence[int]
    column_count: int
    first_count: int
    label: str
    allocate: Callable[[list[np.ndarray]], list[int]] | None = None

    @property
    def is_for_rates(self) -> bool:
        return self.label == _RATE_STREAM_LABEL


def create_rate_plan(study: Study, observable: Observable) -> Plan:
    allocate = partial(allocate_replicates, study.sizes, study.statistics, observable.is_batched)
    return Plan(
        observable, study.laws, study.sizes, COLUMN_COUNT, ROUND_SIZE, _RATE_STREAM_LABEL, allocate
    )

"""The base of what a study measures, and where its replicates run."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ampverify.stats.streams import Stream
from ampverify.studies.user_code import UserCode
from ampverify.worker.keyword_injection import seed_global_generators
lazy from ampverify.stats.runner import choose_batch_size

# A request to a worker is sized to take this long, or this share of the timeout if that is less.
_REQUEST_SECONDS, _TIMEOUT_SHARE = 0.5, 1 / 16
_MAX_REQUEST_GROWTH = 8


@dataclass(frozen=True, kw_only=True)
class Observable:
    """A random row of numbers for each law and size.

    With `isolation`, methods run in the worker process that holds the user's code, on the copy
    that `bind` returns. If `is_batched`, the sampled methods also take a batch of generators, and
    then return one row for each.
    """

    isolation: UserCode | None = None
    is_batched: bool = False

    def measure(self, law: Any, n: int, rng: Any) -> Any:
        """Return the row of one replicate. `estimates` describes that of a rate study."""
        raise NotImplementedError

    def bind(self, code: dict[str, Any]) -> Self:
        """Return a copy that holds the user's functions in `code`."""
        return self

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Return `method(self, *arguments)`."""
        if self.isolation is None:
            return method(self, *arguments)
        return self.isolation.call(_call_bound, replace(self, isolation=None), method, *arguments)

    def sample(
        self,
        law: Any,
        n: int,
        stream: Stream,
        indices: Sequence[int],
        method_name: str = "measure",
    ) -> np.ndarray:
        """Return the rows of the replicates with these `indices`, however they are grouped."""
        if self.isolation is None:
            return _sample_rows(self, method_name, law, n, stream, indices, False)
        request_seconds = min(_REQUEST_SECONDS, _TIMEOUT_SHARE * self.isolation.timeout)
        tables, count = [], 1
        while indices:
            start_time = time.perf_counter()
            tables.append(
                self.call(_sample_rows, method_name, law, n, stream, indices[:count], True)
            )
            growth = min(_MAX_REQUEST_GROWTH, request_seconds / (time.perf_counter() - start_time))
            indices, count = indices[count:], max(1, int(count * growth))
        return np.concatenate(tables)


def _call_bound(
    code: dict[str, Any], observable: Observable, method: Callable[..., Any], *arguments: Any
) -> Any:
    return method(observable.bind(code), *arguments)


def _sample_rows(
    observable: Observable,
    method_name: str,
    law: Any,
    n: int,
    stream: Stream,
    indices: Sequence[int],
    is_in_worker: bool,
) -> np.ndarray:
    method = getattr(observable, method_name)
    if observable.is_batched:
        size = choose_batch_size(n)
        chunks = (indices[start : start + size] for start in range(0, len(indices), size))
        return np.concatenate([method(law, n, stream.create_batch(chunk)) for chunk in chunks])
    rows = []
    for index in indices:
        rng: Any = stream.create_generator(index)
        if is_in_worker:  # a user's function may draw from np.random; `rng` must not advance
            seed_global_generators({"seed": rng.bit_generator.seed_seq.generate_state(1)[0]})
        rows.append(method(law, n, rng))
    return np.array(rows, float)

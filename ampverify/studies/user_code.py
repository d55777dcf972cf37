"""A study's own functions, run in a worker process as the gate runs a solver."""

import dataclasses
import pickle
import threading
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ampverify.errors import InputError, TargetError
from ampverify.isolation.worker_pool import WorkerPool
from ampverify.stats.pickling import dumps
from ampverify.studies import worker_requests
from ampverify.studies.dependencies import Dependencies, describe_source, hash_in_memory
from ampverify.studies.study import Study
lazy from ampverify.models import Model
lazy from ampverify.models.experiment import create_experiment

# It appears in messages, as in "the study's code did not finish".
_REQUEST_ROLE = "study's code"


class _ThreadState(threading.local):
    """The pool of each thread that runs replicates, whether here, under joblib or under dask.

    A pool cannot be pickled, and starting one for each task would take longer than the task. In
    joblib's and dask's processes it stays until the next study, or until the process ends.
    """

    pool: WorkerPool | None = None
    run_id: uuid.UUID | None = None
    bound_model: Any = None

    def close_pool(self) -> None:
        if self.pool is not None:
            self.pool.close()
        self.pool = self.run_id = self.bound_model = None


_thread_state = _ThreadState()


def _list_user_callables(value: Any) -> list[Any]:
    """Return the callables in `value` that are not ampverify's own recipes."""
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("ampverify."):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple):
        return [function for item in value for function in _list_user_callables(item)]
    return [value] if callable(value) else []


def has_user_code(study: Study) -> bool:
    """Test whether `study` runs any code but ampverify's own."""
    if isinstance(study.function, str):
        return ":" in study.function  # a TARGET; any other string is a recipe
    if study.solver is not None or study.denoiser is not None:
        return True
    return bool(_list_user_callables(study.function))


class UserCode:
    """A picklable handle on a study's code. Each thread that uses it gets one worker process."""

    def __init__(self, study: Study) -> None:
        self._code, self.timeout = study.get_code(), study.timeout
        self._run_id = uuid.uuid4()  # a later run starts new processes, which import afresh

    def get_pool(self) -> WorkerPool:
        """Return this thread's pool, which has the roles of `Study.get_code`."""
        if _thread_state.pool is None or _thread_state.run_id != self._run_id:
            _thread_state.close_pool()
            _thread_state.pool = WorkerPool(self._list_targets(), None, self.timeout, 1)
            _thread_state.run_id = self._run_id
        return _thread_state.pool

    def bind_model(self, model: Model) -> Model:
        """Return the study's `model` with its samplers in this thread's pool."""
        pool = self.get_pool()
        if _thread_state.bound_model is None:
            _thread_state.bound_model = create_experiment(pool, model, 1).model
        return _thread_state.bound_model

    def has_role(self, role: str) -> bool:
        return role in self._code

    def close(self) -> None:
        """Stop this thread's worker process."""
        _thread_state.close_pool()

    def _list_targets(self) -> dict[str, Any]:
        targets = {_REQUEST_ROLE: partial(worker_requests.run_request, self._code)}
        # The pool pickles each target's module by value, so functions inside recipes are listed.
        functions = _list_user_callables(self._code.get("function"))
        targets |= {f"function {index}": function for index, function in enumerate(functions)}
        return targets | {
            role: target
            for role, target in self._code.items()
            if role != "function" or isinstance(target, str)
        }

    def call(self, function: Callable[..., Any], *arguments: Any, seed: int = 0) -> Any:
        """Return `function(code, *arguments)` from the worker, whose global seed is `seed`."""
        values = {"request": np.frombuffer(dumps((function, arguments)), np.uint8), "seed": seed}
        reply = self.get_pool().call(_REQUEST_ROLE, ("request",), values)
        result = pickle.loads(reply.astype(np.uint8).tobytes())
        if isinstance(result, InputError | TargetError):
            raise result
        return result

    def describe_source(self, role: str) -> tuple[str, bytes] | None:
        """Return the name and source file of the function with this role, if it is a plain one."""
        if isinstance(self._code[role], str):
            return self.call(worker_requests.describe_target, role)
        return describe_source(self._code[role])

    def hash_objects(self) -> str:
        """Return a digest of the functions that were passed as objects and not as strings."""
        targets = [target for target in self._code.values() if not isinstance(target, str)]
        return hash_in_memory(targets) if targets else ""

    def list_dependencies(self) -> Dependencies:
        """Return the modules that this thread's worker has imported so far."""
        return self.call(worker_requests.list_dependencies)

"""The requests that a worker answers. To add a request type, add its function to `HANDLERS`."""

from __future__ import annotations

import os
import pickle
import sys
import traceback
from dataclasses import dataclass, field
from typing import Any, Callable, Dict

import numpy as np

from ampverify.worker.history_reconstruction import InconsistentTrajectoryError
from ampverify.worker.keyword_injection import (
    has_drawn_random_numbers,
    seed_global_generators,
    select_keyword_arguments,
)
from ampverify.worker.loading import load_target
from ampverify.worker.operator_proxy import Product, create_operator
from ampverify.worker.recording.request import record_and_measure
from ampverify.worker.result_conversion import ResultTypeError, convert_result
from ampverify.worker.sampled_problem import describe_problem, get_problem

Message = Dict[str, Any]
_INTERNAL_FILE_PREFIXES = (os.path.dirname(__file__), "<frozen")


@dataclass
class WorkerState:
    """`multiply` asks the parent for a matrix product; `functions` are the user's, by role."""

    multiply: Product
    restart_timeout: Callable[[], None] = lambda: None
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)


def handle_load(state: WorkerState, request: Message) -> Message:
    """Load the functions that `isolation.serialization.build_load_request` describes."""
    sys.path[:0] = request["path"]
    if "pickled" in request:
        state.functions.update(pickle.loads(request["pickled"].tobytes()))
    state.functions.update(
        {role: load_target(target) for role, target in request["targets"].items()}
    )
    return {}


def build_matrix(state: WorkerState, request: Message) -> Any:
    """Return `A`: a user's own, `scale` times `codes`, an operator of `matrix_shape`, or None."""
    multiply = state.multiply
    if "problem.seed" in request:
        problem = get_problem(state.functions, request)
        if not problem.is_operator:
            return problem.matrix.astype(np.result_type(problem.matrix, float))
        multiply = problem.multiply_interleaved
    if "codes" in request:
        codes = request["codes"]
        return np.multiply(codes, request["scale"], dtype=np.result_type(codes, float))
    if "matrix_shape" in request:
        shape = tuple(request["matrix_shape"])
        return create_operator(shape, multiply, bool(request.get("complex")))
    return request.get("A")


def call_function(state: WorkerState, request: Message, matrix: Any) -> Message:
    """Call the function of a seeded request with `A=matrix`, and convert its result."""
    values = {**request, "A": matrix, "shape": tuple(request.get("shape", ()))}
    function = state.functions[request["role"]]
    arguments = [values[name] for name in request["arguments"]]
    injectable = {name: values[name] for name in request["injectable"]}
    if "problem.seed" in request:
        injectable.update(get_problem(state.functions, request).copy_values())
    keywords = select_keyword_arguments(function, len(arguments), injectable)
    dtype = complex if request.get("complex") else float
    return convert_result(function(*arguments, **keywords), dtype)


def handle_call(state: WorkerState, request: Message) -> Message:
    """Call a user's function once."""
    matrix = build_matrix(state, request)
    return call_function(state, seed_global_generators(request), matrix)


def handle_call_rows(state: WorkerState, request: Message) -> Message:
    """Call a user's function once for each row of the arrays that `row_names` lists."""
    reply = {}
    for index in range(len(request["seed"])):
        state.restart_timeout()  # the limit is for each call
        rows = {name: request[name][index] for name in request["row_names"]}
        values = {name: row if row.ndim else row.item() for name, row in rows.items()}
        reply[f"result.{index}"] = handle_call(state, {**request, **values})["result"]
    return reply


def handle_record(state: WorkerState, request: Message) -> Message:
    """Record one run of the solver, and measure its recursion by replays."""

    is_random: bool | None = None

    def call_solver(modified_request: Message, matrix: Any) -> Message:
        nonlocal is_random
        state.restart_timeout()  # the limit is for each call
        values = seed_global_generators(modified_request)
        reply = call_function(state, values, matrix)
        if is_random is None:
            is_random = has_drawn_random_numbers(values)
        return reply

    reply = record_and_measure(request, lambda: build_matrix(state, request), call_solver)
    return {**reply, "is_random": is_random}


HANDLERS: dict[str, Callable[[WorkerState, Message], Message]] = {
    "load": handle_load,
    "call": handle_call,
    "call_rows": handle_call_rows,
    "sample_problem": lambda state, request: describe_problem(state.functions, request),
    "record": handle_record,
}


def format_user_traceback(error: BaseException) -> str:
    """Format `error` without the leading frames of the worker and the import system."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_INTERNAL_FILE_PREFIXES):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def dispatch_request(state: WorkerState, request: Message) -> Message:
    """Run the handler of `request["request_type"]`, and turn any exception into a reply."""
    try:
        return HANDLERS[request["request_type"]](state, request)
    except ResultTypeError as error:
        return {"malformed": str(error)}
    except InconsistentTrajectoryError as error:
        return {"undecidable": str(error)}
    except BaseException as error:  # includes `sys.exit` in the user's code
        return {"raised": format_user_traceback(error)}

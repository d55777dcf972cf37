"""The requests that a study sends to the process that holds the user's code."""

import inspect
import pickle
from annotationlib import Format
from typing import Any

import numpy as np

from ampverify.errors import InputError, TargetError
from ampverify.studies.dependencies import Dependencies, describe_source, list_imported_modules
from ampverify.worker.loading import load_target


def run_request(code: dict[str, Any], request: np.ndarray) -> np.ndarray:
    """Call a pickled function on `code` and its pickled arguments; return the pickled result.

    An error of ampverify's is returned, so that the caller can raise it without a traceback.
    """
    function, arguments = pickle.loads(request.tobytes())
    try:
        result = function(code, *arguments)
    except (InputError, TargetError) as error:
        result = error
    return np.frombuffer(pickle.dumps(result), np.uint8)


def resolve_code(code: dict[str, Any], role: str) -> Any:
    """Return the function with this role, loading it if it is a TARGET string."""
    return load_target(code[role]) if isinstance(code[role], str) else code[role]


def describe_target(code: dict[str, Any], role: str) -> tuple[str, bytes] | None:
    return describe_source(resolve_code(code, role))


def list_keywords(code: dict[str, Any], role: str) -> list[str]:
    """Return the parameters after the first of the function with this role."""
    try:
        signature = inspect.signature(resolve_code(code, role), annotation_format=Format.STRING)
    except ValueError:  # compiled functions may have no signature
        return []
    return list(signature.parameters)[1:]


def list_dependencies(_code: dict[str, Any]) -> Dependencies:
    return list_imported_modules()

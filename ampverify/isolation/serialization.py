"""Serialize a user's functions so that a worker process can load them."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np

from ampverify.errors import InputError
from ampverify.stats.pickling import dumps


def _unwrap_function(function: Any) -> Any:
    """Return the function inside any decorators and `functools.partial` objects."""
    inner = inspect.unwrap(function)
    return _unwrap_function(inner.func) if hasattr(inner, "func") else inner


def get_target_name(target: Any) -> str:
    """Return the name of a function, or of the function that a TARGET string refers to."""
    if isinstance(target, str):
        return target.rpartition(":")[2]
    return getattr(_unwrap_function(target), "__name__", type(target).__name__)


def _pickle_functions(functions: dict[str, Any]) -> bytes:
    """Pickle by value, because a worker cannot import a test file or a notebook."""
    module_names = {getattr(_unwrap_function(f), "__module__", None) for f in functions.values()}
    unregistered = (module_names & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
    files = {name: getattr(sys.modules[name], "__file__", None) or "" for name in unregistered}
    modules = [sys.modules[name] for name, file in files.items() if "site-packages" not in file]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return dumps(functions)
    except Exception as error:
        names = ", ".join(map(get_target_name, functions.values()))
        raise InputError(
            f"{names} cannot be sent to a process ({error}); pass it as 'file.py:name'"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def build_load_request(targets: Mapping[str, Any], python: str | None) -> dict[str, Any]:
    """Return the request that loads each role's function or TARGET string into a worker."""
    strings, functions = {}, {}
    for role, target in targets.items():
        if isinstance(target, str):
            if not all(target.rpartition(":")):
                raise InputError(
                    f"{role}={target!r} must be path/file.py:name or package.module:name"
                )
            strings[role] = target
        elif python:  # another interpreter cannot read this one's pickles
            raise InputError(
                f"{role}={target!r} must be a string like 'file.py:name' when `python` is set"
            )
        elif callable(target):
            functions[role] = target
        else:
            raise InputError(
                f"{role}={target!r} must be a function or a string like 'file.py:name'"
            )
    import_path = [] if python else list(map(str, sys.path))
    request: dict[str, Any] = {"request_type": "load", "targets": strings, "path": import_path}
    if functions:
        request["pickled"] = np.frombuffer(_pickle_functions(functions), np.uint8)
    return request

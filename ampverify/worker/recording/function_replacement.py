"""Route the functions that do not dispatch on their arguments through the tape.

These are the decompositions of `scipy.linalg`, and NumPy's conversions to a plain array.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ampverify.worker.recording.interception import LINEAR_ALGEBRA, call_conversion
from ampverify.worker.recording.lineage import get_lineage

_CONVERSION_NAMES = ("array", "asarray", "ascontiguousarray", "asfortranarray")
# These convert an array in order to compute with its entries, and so must receive a plain one.
_PLAIN_CALLER_PREFIXES = ("numpy.", "scipy.", "ampverify.worker.")


class _Binding(NamedTuple):
    namespace: dict[str, Any]
    name: str
    function: Callable[..., Any]


def _find_bindings(functions: Sequence[Callable[..., Any]]) -> list[_Binding]:
    """`from scipy.linalg import svd` also binds a function in the solver's own globals."""
    return [
        _Binding(referrer, name, value)
        for referrer in gc.get_referrers(*functions)
        if isinstance(referrer, dict) and "__name__" in referrer
        for name, value in referrer.items()
        if any(value is function for function in functions)
    ]


def _wrap_decomposition(function: Callable[..., Any]) -> Callable[..., Any]:
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        if args and get_lineage(args[0]):
            return LINEAR_ALGEBRA[function.__name__](function, *args, **kwargs)
        return function(*args, **kwargs)

    return functools.update_wrapper(dispatch, function)


@functools.lru_cache(maxsize=None)
def _replace_decompositions() -> None:
    module = sys.modules["scipy.linalg"]
    for binding in _find_bindings([getattr(module, name) for name in LINEAR_ALGEBRA]):
        binding.namespace[binding.name] = _wrap_decomposition(binding.function)


def intercept_scipy() -> None:
    """Wrap the decompositions of `scipy.linalg`, once, if the solver has imported it."""
    if "scipy.linalg" in sys.modules:
        _replace_decompositions()


def _wrap_conversion(function: Callable[..., Any]) -> Callable[..., Any]:
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        if args and get_lineage(args[0]):
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if not caller.startswith(_PLAIN_CALLER_PREFIXES):
                return call_conversion(function, *args, **kwargs)
        return function(*args, **kwargs)

    return dispatch


@functools.lru_cache(maxsize=None)
def _find_conversions() -> list[_Binding]:
    bindings = _find_bindings([getattr(np, name) for name in _CONVERSION_NAMES])
    return [
        binding
        for binding in bindings
        if not str(binding.namespace["__name__"]).startswith(_PLAIN_CALLER_PREFIXES)
    ]


@contextlib.contextmanager
def intercept_conversions() -> Iterator[None]:
    """Make `np.array(A)` and its relatives return an intercepted array.

    Run the solver once beforehand, since numba can compile only the original functions.
    """
    bindings = _find_conversions()
    for binding in bindings:
        binding.namespace[binding.name] = _wrap_conversion(binding.function)
    try:
        yield
    finally:
        for binding in bindings:
            binding.namespace[binding.name] = binding.function

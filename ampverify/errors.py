"""The package's exceptions, and the argument validation that public functions share."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

_MIN_CHECKED_BYTES = 2**26  # below this, querying free memory takes longer than allocating


class InputError(ValueError):
    """An argument, setting or file is invalid.

    Parameters
    ----------
    message : str
        One line that names the cause, as `name=value`.

    Examples
    --------
    >>> import ampverify
    >>> try:
    ...     ampverify.adapters.with_inputs(print, variance="2")
    ... except ampverify.InputError as error:
    ...     print(error)
    variance='2' must be '1/m', '1/n' or '1'
    """


class ResourceLimitError(InputError):
    """A request exceeds a limit on time or memory. The message gives its estimated cost."""


class TargetError(RuntimeError):
    """A user's function could not be loaded, raised an exception, crashed or timed out.

    Parameters
    ----------
    message : str
        The cause, with the function's traceback and the end of its output.

    Examples
    --------
    >>> import ampverify
    >>> try:
    ...     ampverify.check_solver("missing_module:solve", jobs=1)
    ... except ampverify.TargetError as error:
    ...     print("No module named 'missing_module'" in str(error))
    True
    """


def require_count(name: str, value: object, minimum: int = 1) -> int:
    """Return `value` as an int, or raise InputError unless it is an integer >= `minimum`."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < minimum:
        raise InputError(f"{name}={value!r} must be an integer of at least {minimum}")
    return int(value)


def require_known(keys: Iterable[str], known: Sequence[str], description: str) -> None:
    """Raise InputError, with the closest match, for the first of `keys` not in `known`."""
    for key in keys:
        if key not in known:
            nearest = difflib.get_close_matches(str(key), known, n=1, cutoff=0)[0]
            raise InputError(f"{key!r} is not {description}; did you mean {nearest!r}?")


def require_within(name: str, value: Any, number_type: Any, minimum: float, maximum: float) -> None:
    """Raise InputError unless `value` is a `number_type` (`Integral` or `Real`) in the range."""
    if isinstance(value, bool) or not (
        isinstance(value, number_type) and minimum <= value <= maximum
    ):
        noun = "an integer" if number_type is Integral else "a number"
        raise InputError(f"{name}={value!r} must be {noun} from {minimum:g} to {maximum:g}")


def require_memory(byte_count: float, description: str) -> None:
    """Raise ResourceLimitError if `byte_count` exceeds the free memory."""
    if byte_count < _MIN_CHECKED_BYTES:
        return
    if byte_count > (free := _measure_free_memory()):
        raise ResourceLimitError(
            f"{description} needs {byte_count / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free"
        )


def _measure_free_memory() -> float:
    """Return the free bytes under the limits of the machine, `ulimit -v` and the container."""
    import psutil

    process, free_bytes = psutil.Process(), [psutil.virtual_memory().available]
    used = process.memory_info()
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free_bytes.append(limit - used.vms)
    with contextlib.suppress(OSError, ValueError):  # the file holds "max" if there is no limit
        free_bytes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    return min(free_bytes)

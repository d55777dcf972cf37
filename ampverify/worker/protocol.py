"""Messages between the parent and a worker: one line of JSON, then the raw bytes of each array.

The format does not use pickle, so the two sides may have different versions of Python and NumPy.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from ampverify.errors import InputError

NUMERIC_KINDS = "biufc"  # NumPy's codes for boolean, integer, floating-point and complex dtypes
_COMPLEX_KEY = "__complex__"


class ProtocolError(InputError):
    """A value cannot be sent, or the received bytes are not a message."""


def _encode_value(value: Any) -> Any:
    """Convert a value that `json` does not support to one that it does."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, Complex):
        return {_COMPLEX_KEY: [value.real, value.imag]}
    raise ProtocolError(f"value={value!r} cannot be sent to a worker process")


def _decode_object(fields: dict[str, Any]) -> Any:
    return complex(*fields[_COMPLEX_KEY]) if _COMPLEX_KEY in fields else fields


def send_message(pipe: Any, message: Mapping[str, Any]) -> None:
    """Write `message` to the binary file `pipe`, or raise ProtocolError and write nothing.

    Top-level arrays keep their dtype and shape. NumPy scalars arrive as Python numbers, and
    tuples and nested arrays arrive as lists.
    """
    arrays, fields = {}, {}
    for name, value in message.items():
        if not isinstance(value, np.ndarray):
            fields[name] = value
        elif value.dtype.kind in NUMERIC_KINDS:
            arrays[name] = np.asarray(value)
        else:
            raise ProtocolError(f"the array {name} has dtype={value.dtype}, which is not numeric")
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    header = json.dumps({"fields": fields, "arrays": layout}, default=_encode_value)
    pipe.write(header.encode() + b"\n")
    for array in arrays.values():
        pipe.write(array.ravel().view(np.uint8).data)
    pipe.flush()


def receive_message(pipe: Any) -> dict[str, Any]:
    """Read one message. Raise EOFError if `pipe` ends first, or ProtocolError if it is invalid."""
    line = pipe.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    try:
        header = json.loads(line, object_hook=_decode_object)
        message, arrays = {**header["fields"]}, []
        for name, dtype, shape in header["arrays"]:
            if np.dtype(dtype).kind not in NUMERIC_KINDS:
                raise ValueError(f"dtype={dtype!r} is not numeric")
            message[name] = np.empty(shape, dtype)
            arrays.append(message[name])
    except (KeyError, OverflowError, SyntaxError, TypeError, ValueError) as error:
        raise ProtocolError(f"line={line!r:.200} is not a message header: {error}") from None
    for array in arrays:
        if pipe.readinto(array.reshape(-1).view(np.uint8).data) < array.nbytes:
            raise EOFError
    return message

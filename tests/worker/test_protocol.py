import contextlib
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from ampverify import InputError
from ampverify.worker.protocol import receive_message, send_message

DTYPES = st.sampled_from(["?", "i1", "u8", "f2", "f4", ">f8", "c8", "c16"]).map(np.dtype)
ARRAYS = npst.arrays(DTYPES, npst.array_shapes(min_dims=0, min_side=0, max_side=4))
VALUES = st.one_of(
    ARRAYS, ARRAYS.map(np.transpose), DTYPES.flatmap(npst.from_dtype), st.text(), st.none()
)
MESSAGES = st.dictionaries(st.text(max_size=6), VALUES, max_size=4)
JSON_VALUES = st.recursive(st.integers(-2, 9) | st.text("f8O,(", max_size=3) | st.none(), st.lists)


def encode(message):
    send_message(pipe := io.BytesIO(), message)
    return pipe.getvalue()


@given(st.lists(MESSAGES, max_size=2))
def test_receive_message_returns_each_sent_value(messages):
    pipe = io.BytesIO(b"".join(map(encode, messages)))
    for expected in messages:
        actual = receive_message(pipe)
        assert actual.keys() == expected.keys()
        for name, value in expected.items():
            np.testing.assert_array_equal(actual[name], value, strict=isinstance(value, np.ndarray))
    assert not pipe.read()


@given(MESSAGES, st.data())
def test_receive_message_truncated_input_raises_eof_error(message, data):
    encoded = encode(message)
    with pytest.raises(EOFError):
        receive_message(io.BytesIO(encoded[: data.draw(st.integers(0, len(encoded) - 1))]))


@given(st.binary() | JSON_VALUES.map(lambda value: json.dumps(value).encode()))
def test_receive_message_invalid_header_raises_input_error(line):
    with pytest.raises(InputError, match="not a message header"):
        receive_message(io.BytesIO(line + b"\n"))


@given(st.lists(st.tuples(st.text(), JSON_VALUES, JSON_VALUES), max_size=2))
def test_receive_message_any_layout_gives_numeric_arrays_or_clear_error(layout):
    header = json.dumps({"fields": {}, "arrays": layout}).encode()
    with contextlib.suppress(InputError, EOFError):
        message = receive_message(io.BytesIO(header + b"\n" + bytes(1000)))
        assert all(array.dtype.kind in "biufc" for array in message.values())


@pytest.mark.parametrize("value", [object(), np.array(["a"]), np.array([None]), [{1, 2}]])
def test_send_message_unsupported_value_writes_nothing(value):
    with pytest.raises(InputError):
        send_message(pipe := io.BytesIO(), {"value": value})
    assert not pipe.getvalue()

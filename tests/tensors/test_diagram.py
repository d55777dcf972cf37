import itertools

import pytest

import ampverify
from ampverify import tensors as t
from ampverify.bcp import Composition


def test_value_costly_pattern_raises_with_operation_count():
    rotated = t.Matrix(t.Flat())
    complete = Composition((rotated,) * 21, tuple(itertools.combinations(range(7), 2)))
    with pytest.raises(ampverify.InputError, match=r"takes \S+e\+\d+ operations"):
        complete.mean(500)

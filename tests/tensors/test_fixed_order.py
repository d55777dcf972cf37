import numpy as np
import pytest
from hypothesis import given, settings

from ampverify import strategies
from ampverify.exact.dense import build_dense_member


@settings(max_examples=80)
@given(strategies.patterns(strategies.bcp_sets()))
def test_add_to_diagram_composed_tensors_matches_dense_einsum(pattern):
    expected = np.einsum(
        pattern.einsum, *(build_dense_member(tensor, 6) for tensor in pattern.tensors)
    )
    assert pattern.build_diagram(6).value() == pytest.approx(expected, rel=1e-9, abs=1e-9)

"""Any history gives the right rows or a clear error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from ampverify.isolation.worker_pool import MalformedResultError
from ampverify.models.solver_output import normalize_history

SHAPES = st.sampled_from([(24,), (8, 16)])
LAYOUTS = {
    "rows": lambda rows, shape: rows,
    "columns": lambda rows, shape: rows.T,
    "column vectors": lambda rows, shape: rows[:, :, None],
    "signal shape": lambda rows, shape: rows.reshape(-1, *shape),
}


@given(
    shape=SHAPES,
    returned_count=st.integers(2, 6),
    has_start=st.booleans(),
    layout=st.sampled_from(list(LAYOUTS)),
    unit=st.sampled_from([1.0, 1 + 1j]),
)
def test_normalize_history_valid_form_returns_rows(shape, returned_count, has_start, layout, unit):
    n = np.prod(shape)
    steps = unit * np.arange(1, returned_count * n + 1).reshape(-1, n)
    rows = np.vstack([np.zeros(n), steps]) if has_start else steps
    expected = [np.zeros(n), *(steps[min(t, returned_count - 1)] for t in range(6))]
    np.testing.assert_array_equal(
        normalize_history(LAYOUTS[layout](rows, shape), 6, shape), expected
    )


@given(shape=SHAPES, result_shape=array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=25))
def test_normalize_history_any_shape_keeps_values_or_raises(shape, result_shape):
    result = np.arange(1.0, np.prod(result_shape) + 1).reshape(result_shape)
    try:
        history = normalize_history(result, 6, shape)
    except MalformedResultError as error:
        message = str(error)
    else:
        assert history.shape == (7, np.prod(shape))
        assert history.max() == result.max()
        return
    assert f"shape {result_shape}" in message


def test_normalize_history_final_estimate_suggests_adapter():
    with pytest.raises(MalformedResultError, match="from_final"):
        normalize_history(np.ones(24), 6, (24,))

"""An outlier stands only if a second measurement repeats it."""

import numpy as np
import pytest

from ampverify.worker.recording.outliers import replace_outliers
from ampverify.worker.recording.readings import ONSAGER, create_reading


def create_readings(error_at_step_4):
    errors = {step: error_at_step_4 if step == 4 else 0.0 for step in range(2, 9)}
    return [create_reading(step, ONSAGER, 1 + error, 1, 1) for step, error in errors.items()]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [(0.3, 0.001, 0.001), (0.3, 0.29, 0.29), (0.3, -0.1, np.nan), (np.nan, 0, 0), (0.01, 0, 0.01)],
)
def test_replace_outliers_keeps_only_repeated_errors(first, second, expected):
    readings = replace_outliers(create_readings(first), lambda: create_readings(second))
    errors = [reading.error for reading in readings]
    assert errors == pytest.approx([0, 0, expected, 0, 0, 0, 0], nan_ok=True)

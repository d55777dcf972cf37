"""The gate in a test suite: `pytest examples/test_solver.py`."""

import ampverify
from examples.soft_threshold import solve


@ampverify.parametrize_with_checks([solve])
def test_amp(solver, check):
    check(solver)

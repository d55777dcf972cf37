"""pytest runs in Python 3.15, and the solver in the interpreter that pyproject.toml names."""

import ampverify


@ampverify.parametrize_with_checks(["sample_amp:solve"])
def test_amp(solver, check):
    check(solver)

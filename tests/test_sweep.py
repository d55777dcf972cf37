"""`nox -s sweep` times every public function."""

import inspect

import pytest

import ampverify
from benchmarks.sweep_cases import CALLS, COMMANDS


@pytest.mark.parametrize("module", ["", "amp", "exact", "strategies"])
def test_sweep_cases_include_every_public_function(module):
    package = getattr(ampverify, module) if module else ampverify
    timed_names = {name.split(":")[0].split(".")[-1] for name in [*CALLS, *COMMANDS]}
    assert {
        name for name in package.__all__ if inspect.isroutine(getattr(package, name))
    } <= timed_names

"""Run the gate on the JAX and PyTorch examples: `nox -s frameworks`."""

from pathlib import Path

import pytest

import ampverify

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = [
    pytest.mark.parametrize("suffix", ["", "_with_numpy_products"], ids=["native", "numpy"]),
    pytest.mark.parametrize("framework", ["jax", "torch"]),
]


def test_check_solver_correct_example_passes(framework, suffix):
    result = ampverify.check_solver(f"{EXAMPLES}/{framework}_amp.py:solve{suffix}")
    assert result.verdict == "pass", result


def test_check_solver_faulty_example_fails_onsager_check(framework, suffix):
    result = ampverify.check_solver(f"{EXAMPLES}/{framework}_amp.py:faulty{suffix}")
    verdicts = {check.id: check.verdict for check in result.results}
    assert verdicts["onsager"] == "fail", result

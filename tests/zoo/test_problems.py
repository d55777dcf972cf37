"""Each built-in problem passes its reference solver and fails a mutant, at a small size."""

from functools import partial

import pytest

import ampverify
from zoo.problems import PROBLEMS

SMALL = {"n": 600, "iterations": 5, "jobs": 1, "budget": 0.01}


def enlarge_error(mutant):
    """At this size the gate resolves 20%. The power study measures the zoo's own mutants."""
    keywords = {
        name: (lambda jacobian: 0.8 * jacobian) if name == "distort" else 0.8
        for name in mutant.keywords
        if name == "distort" or "factor" in name
    }
    return partial(mutant, **keywords)


@pytest.mark.parametrize("name", PROBLEMS)
def test_check_solver_reference_solver_passes(name):
    solver, options = next(iter(PROBLEMS[name].get_entries(False).values()))
    result = ampverify.check_solver(solver, **SMALL | options)
    assert result.verdict == "pass", result


@pytest.mark.parametrize("name", PROBLEMS)
def test_check_solver_first_mutant_fails_onsager(name):
    solver, options = next(iter(PROBLEMS[name].get_entries(True).values()))
    result = ampverify.check_solver(enlarge_error(solver), **SMALL | options)
    assert (result.results[1].id, result.results[1].verdict) == ("onsager", "fail"), result

"""Properties that every strategy shares: shrinking, printing and pickling."""

import pickle
from random import Random

import pytest
from hypothesis import Phase, find, given, settings

from ampverify import specs, strategies
from ampverify.claims import CLAIMS
from ampverify.functions import Square
from ampverify.tensors import Alternating, Rotated


def find_minimal_repr(strategy, condition=lambda _: True):
    options = settings(max_examples=2000, phases=[Phase.generate, Phase.shrink])
    return repr(find(strategy, condition, settings=options, random=Random(0)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("laws", "'gaussian'"),
        ("wigners", "Wigner('gaussian')"),
        ("rectangulars", "Rectangular('gaussian')"),
        ("ensembles", "Wigner('gaussian')"),
        ("vectors", "PeriodicVector()"),
        ("transforms", "Banded()"),
        ("tensors", "Diagonal()"),
        ("lipschitz_scalars", "Tanh()"),
        ("separable_maps", "Separable(Tanh())"),
        ("local_maps", "Local(Line(), scalar=Tanh())"),
        ("anisotropic_maps", "Anisotropic(Banded(), Tanh(), Banded())"),
        ("spectral_maps", "Spectral(Tanh())"),
        ("lipschitz_functions", "Mixed(Separable(Tanh()))"),
        ("tensor_polynomials", "TensorPolynomial((Term(Diagonal()),))"),
        ("networks", "Network((PeriodicVector(), PeriodicVector()), ((0, 1, 1),))"),
        ("gluings", "Gluing(((0, 0),))"),
    ],
)
def test_strategy_no_condition_shrinks_to_documented_example(name, expected):
    assert find_minimal_repr(getattr(strategies, name)()) == expected


def test_strategy_given_condition_shrinks_to_minimal_example():
    assert find_minimal_repr(strategies.laws(), lambda law: "skewed" in law) == "'skewed'"
    assert find_minimal_repr(strategies.networks(), lambda network: network.cycle_count) == (
        "Network((Diagonal(), Diagonal()), ((0, 1, 1), (0, 1, 1)))"
    )
    assert find_minimal_repr(
        strategies.local_maps(), lambda f: specs.contains_recipe(f, Square)
    ) == ("Local(Square(), scalar=Tanh())")
    assert find_minimal_repr(
        strategies.lipschitz_functions(), lambda f: specs.contains_recipe(f, Rotated)
    ) == ("Mixed(Anisotropic(Rotated(), Tanh(), Rotated()))")
    assert find_minimal_repr(
        strategies.tensor_polynomials(), lambda f: specs.contains_recipe(f, Alternating)
    ) == ("TensorPolynomial((Term(Alternating()),))")


def test_gluings_odd_visits_shrinks_to_minimal_lemma_e5_counterexample():
    def is_violation(gluing):
        return CLAIMS["lemma-e5"].check(gluing, None).verdict == "fail"

    assert (
        specs.parse_recipe(
            find_minimal_repr(strategies.gluings(max_edges=12, even=False), is_violation)
        ).edge_count
        == 4
    )


@given(
    strategies.ensembles()
    | strategies.networks()
    | strategies.lipschitz_functions()
    | strategies.tensor_polynomials()
)
def test_strategy_any_example_round_trips_through_repr_and_pickle(recipe):
    assert specs.parse_recipe(repr(recipe)) == recipe == pickle.loads(pickle.dumps(recipe))

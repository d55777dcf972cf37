import itertools
from functools import cache

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from ampverify import InputError, exact_moment, strategies
from ampverify.ensembles import LAWS, Wigner
from ampverify.exact import asymptotics, network_moments, tree_mean
from ampverify.exact.dense import enumerate_matrices
from ampverify.tensors import Diagonal, Network
from tests.oracles import run_dense_amp

SQUARED = [[0, 1], [0, 0, 1]]


def list_moments(law):
    return [LAWS[law].moment(k) for k in range(40)]


# law, n, E x1^3, E x1^4, E x2^2, E tree2^2, fourth central moment of mean(x1^3), E tr(A^4)/n
REFERENCE = [
    ("rademacher", 4, 0, 1.3125, 0.234375, 0.375, 6.072509765625, 0.9375),
    ("rademacher", 5, 0, 1.6, 0.512, 0.672, 10.160177152, 1.12),
    ("rademacher", 6, 0, 1.805555555556, 0.763888888889, 0.925925925926, 12.2497324785, 1.25),
    ("skewed", 4, 0.5625, 1.734375, 0.7880859375, 0.5859375, 230.391171545, 1.359375),
    ("skewed", 5, 0.5366563146, 1.96, 0.89, 0.888, 194.53250056, 1.48),
    (
        "skewed",
        6,
        0.51031036308,
        2.118055555556,
        1.037326388889,
        1.134259259259,
        147.590169005,
        1.5625,
    ),
]


@pytest.mark.parametrize("row", REFERENCE)
def test_exact_moment_small_n_matches_reference_values(row):
    law, n, *expected = row
    options = {"n": n, "entry_moments": list_moments(law)}

    @cache
    def compute_product_of_cubes(counts):
        return float(
            exact_moment(SQUARED, {(1, i): 3 * k for i, k in enumerate(counts)}, **options)
        )

    def compute_raw_moment(power):
        tuples = itertools.product(range(n), repeat=power)
        return np.mean(
            [compute_product_of_cubes(tuple(sorted(map(t.count, set(t))))) for t in tuples]
        )

    trace = Network((Diagonal(),), ((0, 0, 4),))
    actual = [
        *(exact_moment(SQUARED[:1], power, **options) for power in (3, 4)),
        *(
            exact_moment(SQUARED, 2, iteration=iteration, **options)
            for iteration in ("amp", "tree-sum")
        ),
        compute_raw_moment(4)
        - 4 * compute_raw_moment(3) * compute_raw_moment(1)
        + 6 * compute_raw_moment(2) * compute_raw_moment(1) ** 2
        - 3 * compute_raw_moment(1) ** 4,
        network_moments(trace, Wigner(law, 0), n, 1).mean / n,
    ]
    assert list(map(float, actual)) == pytest.approx(expected, rel=1e-9, abs=1e-12)


@settings(max_examples=40)
@given(
    strategies.polynomial_iterations() | strategies.polynomial_iterations(steps=3, max_degree=1),
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=3),
    st.integers(2, 5),
    st.booleans(),
)
def test_exact_moment_generated_iteration_matches_enumeration(
    polynomials, factors, n, random_start
):
    polynomials = [(1, 1, 1) if random_start else (0, 1), *polynomials[1:]]
    factors = [(len(polynomials) - lag, i) for lag, i in factors]
    matrices, probabilities = enumerate_matrices("skewed", n)
    starts = list(itertools.product([1.0, -2.0] if random_start else [1.0], repeat=n))
    runs = (run_dense_amp(matrices, polynomials, start) for start in starts)
    expected = np.mean([probabilities @ np.prod([x[t][:, i] for t, i in factors], 0) for x in runs])
    actual = exact_moment(
        polynomials,
        {factor: factors.count(factor) for factor in factors},
        n=n,
        entry_moments=list_moments("skewed"),
        start_moments=[sympy.Rational(1 + (-2) ** k, 2) for k in range(60)]
        if random_start
        else None,
    )
    assert float(actual) == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_asymptotics_symbolic_n_returns_leading_correction():
    assert str(exact_moment([[0, 1]], 3)) == "mu_3*(n - 1)/n**(3/2)"
    size = sympy.Symbol("N")
    expansion = asymptotics(exact_moment([[0, 1]], 4, n=size, entry_moments=[1, 0, 1, 0, 1]))
    assert (expansion.limit, expansion.correction, expansion.exponent) == (3, -8 / size, -1)


def test_exact_moment_at_documented_limit_matches_state_evolution():
    assert asymptotics(exact_moment([[0, 1], [0, 0, 0, 1]], 4)).limit == 3 * 15**2
    assert asymptotics(exact_moment([[0, 1], [0, 0, 1], [0, 0, 1]], 2)).limit == 27


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([[0, 1]], 4), {"entry_moments": [1, 0, 1]}, "from order 0 to 4"),
        (([[0, 1]], 2), {"entry_moments": [0, 1, 0, 3]}, "starts at order 0"),
        (([[0, 1]], 2), {"entry_moments": "gaussian"}, "list the moments"),
        (([[0, 1]], 2), {"start_moments": [1, 0]}, "start_moments ends at order 1"),
        (([0, 1], 2), {}, "lowest degree first"),
        (([[0, np.nan]], 2), {}, "finite"),
        (([[0, 1]], -1), {}, "power=-1"),
        (([[0, 1]], 2), {"n": 0}, "n=0"),
        (([[0, 1]], {3: 1}), {}, "step=3"),
        (([[0, 0, 0, 1]] * 4, 4), {}, r"about \de\+\d+ states"),
    ],
)
def test_exact_moment_invalid_input_raises_input_error(arguments, options, message):
    with pytest.raises(InputError, match=message):
        exact_moment(*arguments, **options)


def test_tree_mean_two_edge_path_is_nonzero_only_with_backtracking():
    path = (((),),)
    assert (tree_mean(path), asymptotics(tree_mean(path, backtracking=True)).limit) == (0, 1)


def test_exact_moment_onsager_scale_interpolates_to_no_onsager():
    polynomials, scale = [[0, 1], [1, 1, 1]], sympy.Symbol("s")
    moment = exact_moment(polynomials, 2, onsager_scale=scale)
    assert sympy.expand(moment.subs(scale, 1) - exact_moment(polynomials, 2)) == 0
    without_term = exact_moment(polynomials, 2, iteration="no-onsager")
    assert sympy.expand(moment.subs(scale, 0) - without_term) == 0
    assert sympy.expand(without_term - exact_moment(polynomials, 2)) != 0

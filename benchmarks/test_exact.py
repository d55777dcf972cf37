"""Wick counts against thewalrus, exact moments against SymPy, and the entrywise iteration."""

import itertools
import math
import random
from functools import cache

import numpy as np
import pytest
import sympy
from thewalrus import hafnian

import ampverify
from ampverify.amp import entrywise_amp
from ampverify.exact import Tree, glue
from benchmarks import baselines


def sample_pairable_trees(edge_count):
    """Two random trees, each glued to itself, so that the count is not 0.

    A vertex has three children at most, since thewalrus's time doubles with each pair of them.
    """

    def sample_tree(size, rng):
        nodes = [[]]
        for _ in range(size):
            rng.choice([node for node in nodes if len(node) < 3]).append(child := [])
            nodes.append(child)
        return convert_to_tuples(Tree(nodes[0]))

    rng = random.Random(edge_count)
    return [
        convert_to_tuples(
            glue(*[sample_tree(edge_count // 4, rng), sample_tree(edge_count // 4, rng)] * 2)
        )
        for _ in range(10)
    ]


def convert_to_tuples(tree):
    return tuple(map(convert_to_tuples, tree))


def count_with_hafnian(root):
    @cache
    def count_pairings(tree):
        if len(tree) % 2 or not tree:
            return float(not tree)
        pairs = np.zeros((len(tree), len(tree)))
        for i, j in zip(*np.triu_indices(len(tree), 1), strict=True):
            pairs[i, j] = pairs[j, i] = count_pairings(tuple(sorted(tree[i] + tree[j])))
        return np.real(hafnian(pairs, method="recursive"))  # the default loses digits here

    return count_pairings(root)


@pytest.mark.parametrize("implementation", ["ampverify", "thewalrus"])
@pytest.mark.parametrize("edge_count", [20, 60, 200])
def test_wick(run_benchmark, edge_count, implementation):
    trees, count_pairings = (
        sample_pairable_trees(edge_count),
        ampverify.wick if implementation == "ampverify" else count_with_hafnian,
    )
    counts = run_benchmark(
        f"wick edges={edge_count}", implementation, lambda: list(map(count_pairings, trees))
    )
    assert counts == pytest.approx(list(map(ampverify.wick, trees)), rel=1e-6)


SKEWED = [1, 0, 1, 2, 9, 44, 265, 1854, 14833, 133496, 1334961, 14684570, 176214841]


def compute_moment_with_sympy(n, power):
    """x^2 for f_0 = x and f_1 = x^2, as a polynomial in the entries, at one n."""
    pairs = list(itertools.combinations(range(n), 2))
    _, *symbols = sympy.ring(f"a:{len(pairs)}", sympy.ZZ)
    entry = dict(zip(pairs, symbols, strict=True))
    entry |= {(j, i): a for (i, j), a in entry.items()}
    first = [sum(entry[i, j] for j in range(n) if j != i) for i in range(n)]
    second = sum(entry[0, j] * first[j] ** 2 - 2 * entry[0, j] ** 2 * first[j] for j in range(1, n))
    terms = (c * math.prod(SKEWED[k] for k in powers) for powers, c in (second**power).items())
    return int(sum(terms)) / n ** (1.5 * power)


def compute_exact_moment(n, power):
    return float(ampverify.exact_moment([[0, 1], [0, 0, 1]], power, n=n, entry_moments=SKEWED))


@pytest.mark.parametrize("implementation", ["ampverify", "sympy"])
@pytest.mark.parametrize("n", [5, 8])
def test_exact_moment(run_benchmark, n, implementation):
    job = compute_exact_moment if implementation == "ampverify" else compute_moment_with_sympy
    assert run_benchmark(f"moment third n={n}", implementation, job, n, 3) == pytest.approx(
        compute_exact_moment(n, 3)
    )


def run_entrywise_amp(law, n, polynomials):
    return entrywise_amp(ampverify.wigner(law, n, rng=0, diagonal=0), polynomials)[-1]


@pytest.mark.parametrize("implementation", ["ampverify", "tuned"])
@pytest.mark.parametrize("law", [law for law in baselines.SAMPLERS if law != "t(9)"])
@pytest.mark.parametrize("n", [1003, 8192])
def test_entrywise(run_benchmark, n, law, implementation):
    job = run_entrywise_amp if implementation == "ampverify" else baselines.run_tuned_entrywise
    arguments = law, n, [[0, 1], *[[0.5, 0.5, 0.02]] * 9]
    result = run_benchmark(f"entrywise {law} n={n}", implementation, job, *arguments)
    assert 0.2 < np.mean(result**2) < 0.5

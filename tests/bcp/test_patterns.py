import itertools

import pytest

from ampverify import tensors as t
from ampverify.bcp import Composition, enumerate_compositions
from ampverify.bcp.patterns import enumerate_stars
from ampverify.tensors import Aligned, Matrix, OfOrder, Overlap, PeriodicVector


def test_compositions_six_legs_lists_each_admissible_pattern_once():
    def canonicalize(indices):
        rows = itertools.product(itertools.permutations(range(3)), itertools.permutations(indices))
        return min(
            sorted(tuple(names[k] for k in indices) for indices in row) for names, row in rows
        )

    expected = set()
    for vectors in (0, 2, 4, 6):
        cuts = list(itertools.accumulate([1] * vectors + [2] * (3 - vectors // 2), initial=0))
        for labels in itertools.product(range(3), repeat=6):
            indices = [labels[a:b] for a, b in itertools.pairwise(cuts)]
            sides = (set(side) for k in (1, 2) for side in itertools.combinations(set(labels), k))
            split = any(
                side != set(labels)
                and all(side >= set(indices) or not side & set(indices) for indices in indices)
                for side in sides
            )
            if not split and all(labels.count(k) % 2 == 0 for k in labels):
                expected.add(tuple(canonicalize(indices)))
    listed = [p.indices for p in enumerate_compositions([t.PeriodicVector(), t.IDENTITY], 6)]
    actual = [tuple(canonicalize(indices)) for indices in listed if sum(map(len, indices)) == 6]
    assert sorted(actual) == sorted(expected)


def test_composition_gaussian_vectors_has_exact_mean_and_variance():
    fourth_powers = Composition((t.GaussianVector(),) * 4, ((0,),) * 4)
    assert (fourth_powers.mean(7), fourth_powers.variance(7)) == (3 * 7, 96 * 7)


def test_enumerate_stars_up_to_eight_legs_are_admissible_patterns():
    tensors = [
        OfOrder(Overlap((0, 1, 1), PeriodicVector((1.0, 2.0))), 3),
        PeriodicVector((3.0, 1.0)),
    ]
    values = {round(pattern.mean(6), 6) for pattern in enumerate_compositions(tensors, 8)}
    stars = list(enumerate_stars(tensors, range(2, 9, 2)))
    assert len(stars) == 6  # each of three slots, with one or three vectors at the centre
    assert {round(star.mean(6), 6) for star in stars} <= values


def test_enumerate_stars_twelve_legs_include_the_fourth_moment():
    stars = enumerate_stars([Matrix(Aligned()), PeriodicVector()], range(12, 13))
    assert max(star.mean(16) for star in stars) == pytest.approx(16**2)

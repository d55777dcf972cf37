import itertools
from fractions import Fraction

import networkx
import numpy as np
import pytest

from ampverify.bcp.patterns import enumerate_even_labellings
from ampverify.errors import InputError, ResourceLimitError
from ampverify.exact.weingarten import compute_haar_mean, compute_haar_variance


def compute_unreduced_mean(indices, n):
    """(E.50) for one Haar matrix, with the Gram matrix of all pairings."""
    by_index = list(itertools.chain(*indices))
    by_tensor = [a for a, tensor_indices in enumerate(indices) for _ in tensor_indices]
    labellings = enumerate_even_labellings(len(by_index))
    pairings = [row for row in labellings if 2 * len(set(row)) == len(row)]

    def compute_overlaps(labels):
        graphs = (networkx.Graph(zip(labels, (~k for k in row), strict=True)) for row in pairings)
        return [float(n) ** networkx.number_connected_components(graph) for graph in graphs]

    gram = list(map(compute_overlaps, pairings))
    return compute_overlaps(by_index) @ np.linalg.solve(gram, compute_overlaps(by_tensor))


@pytest.mark.parametrize(
    "indices",
    [((0, 0, 1), (1,)), ((0, 1, 2), (2, 1), (0,)), ((1, 0, 0), (0, 1, 0)), ((0, 0, 0),) * 2],
)
def test_compute_haar_mean_orthogonal_matrix_matches_all_pairings(indices):
    assert compute_haar_mean(indices, (1,), 5) == pytest.approx(compute_unreduced_mean(indices, 5))


@pytest.mark.parametrize("n", [6, 1000])
def test_compute_haar_variance_sixth_powers_matches_moments_of_the_sphere(n):
    def compute_moment(*powers):
        """E of the product of x_k^powers[k], for x uniform on the sphere of radius sqrt(n)."""
        half = sum(powers) // 2
        gaussian = np.prod([np.prod(range(1, power, 2)) for power in powers])
        return Fraction(int(gaussian) * n**half, np.prod(range(n, n + 2 * half, 2), dtype=object))

    mean = n * compute_moment(6)
    square = n * compute_moment(12) + n * (n - 1) * compute_moment(6, 6)
    assert compute_haar_variance(((0,),) * 6, (1,), n) == square - mean**2


def test_compute_haar_mean_spectrum_gives_traces_of_powers():
    spectrum, n = (2.0, 0.5, 1.0), 7
    squares = np.resize(spectrum, n) ** 2
    assert compute_haar_mean(((0, 1), (0, 1)), spectrum, n) == np.sum(squares**2)
    assert compute_haar_variance(((0, 1), (0, 1)), spectrum, n) == 0
    # The squared norm of D u, for u uniform on the sphere of radius sqrt(n).
    expected = 2 * n**2 / (n + 2) * squares.var()
    assert compute_haar_variance(((0,), (0,)), spectrum, n) == pytest.approx(expected)


def test_compute_haar_mean_past_its_limits_is_refused():
    with pytest.raises(ResourceLimitError, match="14 legs"):
        compute_haar_mean(((0,),) * 14, (1,), 100)
    with pytest.raises(InputError, match="n=2"):
        compute_haar_mean(((0,),) * 6, (1,), 2)

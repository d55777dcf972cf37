import numpy as np
import pytest

from ampverify import tensors as t
from ampverify.bcp import Composition
from ampverify.exact.dense import build_dense_member


def test_contract_sparse_cycles_at_large_n_matches_dense_einsum():
    shifted = t.OfOrder(t.Transformed(t.Banded((1.0, 0.5))), 4)
    complete = Composition((shifted,) * 3, ((0, 1, 2, 3), (0, 1, 4, 5), (2, 3, 4, 5)))
    small = np.einsum(complete.einsum, *[build_dense_member(shifted, 12)] * 3, optimize=True)
    assert complete.mean(20_000) / 20_000 == pytest.approx(small / 12)

import numpy as np

from ampverify.tensors import (
    LowRank,
)


def test_low_rank_build_has_documented_singular_values():
    values = np.linalg.svdvals(LowRank(0.2, rows=10).build(160).reshape(10, 16, order="F"))
    np.testing.assert_allclose(values, [4, 4, *[0] * 8], atol=1e-12)

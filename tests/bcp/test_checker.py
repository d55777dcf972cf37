import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import ampverify
from ampverify import check_bcp
from ampverify import tensors as t


def test_check_bcp_hadamard_reports_smallest_pattern_and_exponent():
    family = {"H": lambda n: scipy.linalg.hadamard(n) / n**0.5, "ones": np.ones}
    result = check_bcp(family, sizes=[16, 32, 64])
    assert (result.outcome, result.exponent) == ("refuted", pytest.approx(1.5))
    assert np.einsum(result.einsum, *(family[name](16) for name in result.operands)) == 64
    assert check_bcp(family, sizes=[16, 32, 64], max_legs=8).outcome == "no violation found"


def test_check_bcp_sparse_order_three_reports_exponent():
    def build_fan(n):
        return scipy.sparse.coo_array((np.ones(n), (range(n), range(n), [0] * n)), (n, n, n))

    assert check_bcp(build_fan).exponent == pytest.approx(2)


@pytest.mark.parametrize(
    ("tensors", "options", "message"),
    [
        ([], {}, "empty"),
        ([np.eye(3)], {}, "function of n"),
        (t.Diagonal(), {}, "needs an order"),
        (lambda n: np.ones((n, 3)), {}, r"shape=\(16, 3\)"),
        (lambda n: np.full(n, np.nan), {}, "finite"),
        (np.ones, {"max_legs": 14}, "max_legs=14"),
        (np.ones, {"sizes": [4, 8]}, "three"),
    ],
)
def test_check_bcp_invalid_input_raises_input_error(tensors, options, message):
    with pytest.raises(ampverify.InputError, match=message):
        check_bcp(tensors, **options)

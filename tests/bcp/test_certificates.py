import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

from ampverify import check_bcp
from ampverify import tensors as t
from ampverify.exact.dense import build_dense_tensor


def build_bidiagonal(n):
    return scipy.sparse.eye(n) + scipy.sparse.eye(n, k=1)


@pytest.mark.parametrize(
    ("tensors", "condition"),
    [
        ([build_bidiagonal, np.ones], "Lemma E.1"),
        (lambda n: build_dense_tensor(t.Alternating(), n, 4), "Lemma E.4"),
        ([t.OfOrder(t.Alternating(), 4), t.GaussianVector(), t.IDENTITY], "Lemma E.4"),
        (t.Scaled(t.OfOrder(t.Transformed(t.Rotated()), 3), 2.0), "Proposition 2.17"),
    ],
)
def test_check_bcp_sufficient_condition_names_certificate(tensors, condition):
    result = check_bcp(tensors)
    assert result.outcome == "certified"
    assert result.condition.startswith(condition)


def test_check_bcp_mixed_conditions_refutes():
    assert check_bcp([t.OfOrder(t.Alternating(), 4), t.PeriodicVector()]).outcome == "refuted"

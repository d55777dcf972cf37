"""Every property can fail: it rejects a false version of its statement."""

import pytest

from ampverify.claims import CLAIMS
from ampverify.testing import assert_converges


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_first_control_is_rejected(claim):
    control, *_ = claim.controls.values()  # `ampverify verify` runs all of them
    with pytest.raises(AssertionError, match=r"^fail: "):
        assert_converges(claim, case=control)

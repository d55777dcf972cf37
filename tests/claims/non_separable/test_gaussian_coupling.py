from ampverify import functions as fn
from ampverify.claims import CLAIMS, Context
from ampverify.claims.non_separable.universality import SymmetricAmpCase
from ampverify.ensembles import Wigner
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
from ampverify.tensors import PeriodicVector


def test_check_case_input_that_is_often_zero_at_small_n_passes():
    # Each entry of u_2 is 0 with probability 0.95, so a sixth of the rank test's runs have u_2 = 0.
    function = fn.Mixed(fn.Separable(fn.SoftThreshold(1.96)))
    case = SymmetricAmpCase(function, PeriodicVector(), Wigner("gaussian"), 1)
    result = CLAIMS["gaussian-coupling"].check(case, Context(Stream(0), runner=Runner(1)))
    assert result.verdict == "pass"

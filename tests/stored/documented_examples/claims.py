import numpy as np
from hypothesis import given, settings

from ampverify import strategies
from ampverify.claims import Context
from ampverify.stats.runner import Runner
from ampverify.stats.staged import Band
from ampverify.stats.streams import Stream


@settings(max_examples=5, deadline=None, database=None, derandomize=True)
@given(strategies.wigners())
def test_a_product_keeps_the_norm(ensemble):
    def replicate(rng):
        return [np.mean((ensemble.draw(1000, rng) @ np.ones(1000)) ** 2)]

    context = Context(Stream(seed=0).child(ensemble), runner=Runner(1))
    band = Band("mean square", allowed=0.02, detectable=0.1, centre=1)
    assert context.settle(replicate, [band]).verdict == "pass"


test_a_product_keeps_the_norm()

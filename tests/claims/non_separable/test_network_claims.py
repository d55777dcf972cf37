"""The claims about networks and BCP reject false statements other than their own controls."""

import pytest

from ampverify import tensors as t
from ampverify.claims import CLAIMS, Context
from ampverify.claims.non_separable.fourth_moment import Fluctuation
from ampverify.claims.non_separable.haar_networks import HaarPattern
from ampverify.claims.non_separable.moment_matching import MomentMatchingCase
from ampverify.claims.non_separable.network_cases import NETWORK_PER_TENSOR_CLASS, scale_network
from ampverify.claims.non_separable.tensor_sets import TensorSet
from ampverify.ensembles import Wigner
from ampverify.errors import InputError
from ampverify.specs import parse_recipe
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

CONTEXT = Context(Stream(0), runner=Runner(1))


def check_case(claim_id, case):
    return CLAIMS[claim_id].check(case, CONTEXT)


@pytest.mark.parametrize("network", NETWORK_PER_TENSOR_CLASS[:3])
@pytest.mark.parametrize(("variance", "verdict"), [(1, "pass"), (0.999, "fail"), (1.02, "fail")])
def test_moment_matching_any_tensor_class_needs_unit_variance(network, variance, verdict):
    case = MomentMatchingCase(network, Wigner("laplace"), variance)
    assert check_case("moment-matching", case).verdict == verdict


def test_moment_matching_symmetric_law_does_not_attain_the_rate():
    case = MomentMatchingCase(NETWORK_PER_TENSOR_CLASS[0], Wigner("uniform"), attains_rate=True)
    assert check_case("moment-matching", case).verdict == "fail"


def test_moment_matching_mixed_law_is_refused():
    case = MomentMatchingCase(NETWORK_PER_TENSOR_CLASS[0], Wigner(("uniform", "skewed")))
    with pytest.raises(InputError, match="must be one law"):
        check_case("moment-matching", case)


@pytest.mark.parametrize(("power", "verdict"), [(0, "pass"), (0.02, "fail")])
def test_fourth_moment_scaled_network_fails_above_the_rate(power, verdict):
    tensor = t.OfOrder(t.Overlap((0, 1)), 2)
    network = t.Network((tensor, *[t.GaussianVector()] * 2), ((0, 1, 1), (0, 2, 1)))
    result = check_case(
        "fourth-moment", Fluctuation(scale_network(network, power), Wigner("sparse"))
    )
    assert result.verdict == verdict
    assert result.detectable <= -1.5


@pytest.mark.parametrize(("power", "verdict"), [(0, "pass"), (0.02, "fail")])
def test_haar_networks_scaled_fluctuation_fails_above_the_rate(power, verdict):
    case = HaarPattern(((0,), (0,)), t.Rotated((1.0, 0.5)), fluctuation_power=power)
    result = check_case("haar-networks", case)
    assert result.verdict == verdict
    assert result.detectable <= 2.5


@pytest.mark.parametrize("claim_id", ["bcp-families", "bcp-closure"])
@pytest.mark.parametrize(
    "tensors",
    [
        (t.Matrix(t.Aligned()), t.PeriodicVector((1.0, 0.5))),
        (t.Scaled(t.Matrix(t.Aligned()), -2.0), t.PeriodicVector((1.5,))),
        (t.OfOrder(t.Diagonal(t.Spike()), 2),),
    ],
)
def test_bcp_claims_set_outside_bcp_fails_at_the_default_depth(claim_id, tensors):
    assert check_case(claim_id, TensorSet(tensors)).verdict == "fail"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("HaarPattern(((0, 0),), Aligned())", "transform=Aligned"),
        ("QuantileCase((2.0,))", "levels="),
        ("QuantileCase((1.0,), (0.5, 1.0))", "shapes="),
        ("WeightedApproximation(Relu(), 0)", "power=0"),
    ],
)
def test_parse_recipe_case_outside_its_domain_is_refused(text, cause):
    with pytest.raises(InputError, match=f"cannot be read: {cause}"):
        parse_recipe(text)

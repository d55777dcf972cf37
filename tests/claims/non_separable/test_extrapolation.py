"""The extrapolated check, on errors whose dependence on n and on the sign of W is known."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from ampverify import functions as fn
from ampverify.claims import CLAIMS, PROFILES, Context
from ampverify.claims.non_separable import extrapolation
from ampverify.claims.non_separable.universality import AlignedMap
from ampverify.ensembles import LAWS
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream
from ampverify.tensors import Aligned, Banded, GaussianVector

CONTEXT = Context(Stream(0), runner=Runner(1))


@dataclass(frozen=True)
class KnownErrors:
    limit: float = 0.0
    negated_limit: float = 0.0
    coefficients: tuple = (3.0, 40.0, 0.0)  # of sign/sqrt(n), 1/n and n^(-3/2)
    law: str = "skewed"
    steps: int = 1
    tolerance: float = 0.04

    def list_statistic_names(self):
        return ["error"]

    def compute_evolution(self, n, paths, rng):
        return None

    def sample_errors(self, n, evolution, sign, rng):
        bias = np.dot(self.coefficients, [sign * n**-0.5, 1 / n, n**-1.5])
        limit = self.limit if sign == 1 else self.negated_limit
        return extrapolation.ErrorSample(limit + bias + 1e-4 * rng.standard_normal(1), [])


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (KnownErrors(), "pass"),
        (KnownErrors(negated_limit=1), "pass"),
        (KnownErrors(limit=0.05), "fail"),
        (KnownErrors(limit=0.05, negated_limit=-0.05), "fail"),
        (KnownErrors(coefficients=(0, 40, 0), law="sparse"), "pass"),
    ],
)
def test_check_limit_known_bias_recovers_the_limit_under_w(case, expected):
    result = extrapolation.check_limit(case, CONTEXT)
    assert result.verdict == expected
    assert result.estimate == pytest.approx(case.limit, abs=1e-3)


def test_check_limit_large_higher_order_bias_passes_at_larger_sizes():
    result = extrapolation.check_limit(KnownErrors(coefficients=(0, 0, 600)), CONTEXT)
    assert (result.verdict, result.decay.sizes) == ("pass", extrapolation.SIZES[1:])


def test_redraw_gaussian_vectors_equal_labels_stay_equal():
    case = fn.Mixed(fn.Separable(fn.Tanh()), shift=GaussianVector(1), offset=GaussianVector(1))
    function, other = extrapolation.redraw_gaussian_vectors(
        (case, GaussianVector(2)), np.random.default_rng(0)
    )
    assert function.shift == function.offset
    assert function.shift not in (case.shift, other)


def test_aligned_map_batch_equals_the_dense_matrix():
    x = np.random.default_rng(0).standard_normal((3, 20))
    dense = fn.Anisotropic(Aligned(), fn.Tanh(), Banded()).value_and_divergence(x + 1, None)
    for actual, expected in zip(
        AlignedMap(fn.Tanh()).value_and_divergence(x, None), dense, strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("claim_id", ["polynomial-universality", "lipschitz-universality"])
@pytest.mark.parametrize(("profile", "expected"), [("quick", 0.04), ("ci", 0.015)])
def test_explicit_examples_each_profile_have_the_documented_tolerance(claim_id, profile, expected):
    for case in CLAIMS[claim_id].explicit_examples(PROFILES[profile]):
        assert set(extrapolation.compute_tolerances(case)) == {expected}


def test_explicit_examples_lipschitz_cover_every_law():
    cases = CLAIMS["lipschitz-universality"].explicit_examples(PROFILES["quick"])
    assert {case.law for case in cases} == set(LAWS)


def test_onsager_equivalence_probed_divergence_times_0_95_fails(monkeypatch):
    claim, divergence = CLAIMS["onsager-equivalence"], fn.Map.divergence
    case = replace(claim.explicit_examples(PROFILES["quick"])[0], coefficients="probed")
    assert claim.check(case, CONTEXT).verdict == "pass"
    monkeypatch.setattr(fn.Map, "divergence", lambda *arguments: 0.95 * divergence(*arguments))
    assert claim.check(case, CONTEXT).verdict == "fail"

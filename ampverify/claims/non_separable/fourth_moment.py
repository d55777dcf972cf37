"""(C.24) and Lemma C.6: the fourth central moment of val(G)/n is O(n^-2)."""

from dataclasses import replace
from functools import partial

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable.concentration import KurtosisSampler, check_fourth_moment
from ampverify.claims.non_separable.network_cases import (
    NETWORK_PER_TENSOR_CLASS,
    SQUARE,
    TRACE_OF_SQUARE,
    scale_network,
    select_deterministic_class,
)
from ampverify.claims.non_separable.power_laws import SIZES, measure_rate
from ampverify.ensembles import LAWS, TwoPoint, Wigner
from ampverify.exact.networks import list_cumulant_terms
from ampverify.specs import contains_recipe, recipe
from ampverify.stats.moments import compute_excess_kurtosis
from ampverify.stats.results import CheckResult, Decay
from ampverify.stats.streams import create_generator_batch
from ampverify.tensors import Diagonal, Network, Overlap, PeriodicVector, Spike, Transformed

CLAIMED_EXPONENT = -2
KURTOSIS_SIZES = (16, 64)
BATCH_SIZE = 128  # gives a nearly Gaussian value's exponent a standard deviation of 0.15


@recipe
class HeavyTailedWigner:
    """Entries of variance 1/n that take a large value with probability `scale` n^-`power`."""

    scale: float
    power: float


@recipe
class Fluctuation:
    """A network under an ensemble with one law."""

    network: Network
    ensemble: Wigner | HeavyTailedWigner

    def get_ensemble(self, n: int) -> Wigner:
        if isinstance(self.ensemble, Wigner):
            return self.ensemble
        return Wigner(TwoPoint(self.ensemble.scale * n**-self.ensemble.power))

    def list_variance_terms(self, n: int) -> np.ndarray:
        """Return the terms of the exact variance of val/n."""
        return np.array(list_cumulant_terms(self.network, self.get_ensemble(n), n, 2)) / n**2

    def sample_kurtosis(self, n: int, rng: np.random.Generator) -> float:
        matrices = self.get_ensemble(n).draw(n, create_generator_batch(rng, BATCH_SIZE))
        values = self.network.value(matrices, draw=int(rng.integers(2**32)))
        return 3 + compute_excess_kurtosis(values - values.mean())


def check_case(case: Fluctuation, context: Context) -> CheckResult:
    variance = measure_rate(case.list_variance_terms)
    sampler = KurtosisSampler(case.sample_kurtosis, KURTOSIS_SIZES)
    result = check_fourth_moment(
        variance.exponent, variance.tolerance, sampler, CLAIMED_EXPONENT, context
    )
    squares = np.square(variance.magnitudes).tolist()
    return replace(
        variance.qualify_result(result),
        summary=f"the exact variance is {variance.description}; {result.summary}",
        scope={"n": list(SIZES), "n for the kurtosis": list(KURTOSIS_SIZES)},
        decay=Decay("squared variance of val/n", SIZES, squares, CLAIMED_EXPONENT),
    )


def has_effect(case: Fluctuation, context: Context) -> bool:
    """The value is not constant."""
    return measure_rate(case.list_variance_terms).exponent is not None


def _is_batched(network: Network) -> bool:
    """A cycle through a sparse tensor is contracted for one matrix at a time, which is slow."""
    return not (network.cycle_count and contains_recipe(network, Overlap | Transformed))


def _build_control(exponent: float) -> Fluctuation:
    """Return 1' W^2 1, scaled so that the fourth moment of val/n is of order n^`exponent`."""
    power = round((exponent - CLAIMED_EXPONENT) / 4, 6)
    return Fluctuation(scale_network(SQUARE, power), Wigner("uniform"))


_LINEAR = Network((PeriodicVector(), PeriodicVector((1.0, 0.5))), ((0, 1, 1),))
_SPIKED = Network((Diagonal(Spike()), Spike(), Spike()), ((0, 1, 0), (0, 2, 1)))  # n^1.5 W_11
_FIXED_LAWS = ("uniform16", "laplace", "skewed", "exponential", "sparse")
_ENSEMBLES = st.builds(Wigner, st.sampled_from(list(LAWS)), st.sampled_from([None, 0.0, 3.0]))
_NETWORKS = select_deterministic_class(partial(strategies.networks, max_matrices=2))

CLAIM = Claim(
    id="fourth-moment",
    source="(C.24), Lemma C.6",
    statement="For a network of BCP tensors, the fourth central moment of val/n is O(n^-2).",
    formulas=(
        r"\mathbb{E}\left(\frac{\mathrm{val}_G}{n} - \mathbb{E}\frac{\mathrm{val}_G}{n}\right)^4"
        r" \le \frac{C}{n^2}",
    ),
    case_type=Fluctuation,
    check=check_case,
    explicit_examples=lambda _: [
        Fluctuation(_LINEAR, Wigner("sparse")),
        Fluctuation(SQUARE, Wigner("rademacher")),
        Fluctuation(TRACE_OF_SQUARE, Wigner("exponential")),
        *map(Fluctuation, NETWORK_PER_TENSOR_CLASS, map(Wigner, _FIXED_LAWS), strict=True),
    ],
    controls={
        **{f"a fourth moment like n^{e:g}": _build_control(e) for e in (-1, -1.25, -1.5, -1.96)},
        "a kurtosis like n, from rare large entries": Fluctuation(_LINEAR, HeavyTailedWigner(8, 3)),
        "a vector of size sqrt(n) on one coordinate": Fluctuation(_SPIKED, Wigner("uniform")),
    },
    cases=st.builds(Fluctuation, _NETWORKS.filter(_is_batched), _ENSEMBLES),
    drawn_case_count=30,
    has_effect=has_effect,
    cpu_seconds=2,
)

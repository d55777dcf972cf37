"""Lemma 4.5: the mean of val(G)/n depends on the law of W only through O(n^-1/2)."""

from functools import partial

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.claims.non_separable.network_cases import (
    HAAR_PATH,
    NETWORK_PER_TENSOR_CLASS,
    SQUARE,
    scale_network,
    select_deterministic_class,
)
from ampverify.claims.non_separable.power_laws import SIZES, measure_rate
from ampverify.ensembles import LAWS, Wigner
from ampverify.exact.networks import list_cumulant_terms
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult, Decay
from ampverify.tensors import Diagonal, Network, OfOrder, Spike

CLAIMED_EXPONENT = -0.5


@recipe
class MomentMatchingCase:
    """A network under an ensemble with one law, whose variance is `variance`/n, and under GOE."""

    network: Network
    ensemble: Wigner
    variance: float = 1.0
    attains_rate: bool = False

    def list_gap_terms(self, n: int) -> np.ndarray:
        """Return the terms of the difference between the two exact means of val/n."""
        terms = list_cumulant_terms(self.network, self.ensemble, n, 1, self.variance)
        return np.subtract(terms, list_cumulant_terms(self.network, Wigner("gaussian"), n, 1)) / n


def check_case(case: MomentMatchingCase, context: Context) -> CheckResult:
    rate = measure_rate(case.list_gap_terms)
    excess = -np.inf if rate.exponent is None else rate.exponent - CLAIMED_EXPONENT
    limit = CLAIMED_EXPONENT + rate.tolerance
    result = make_exact_result(
        (abs(excess) if case.attains_rate else excess) < rate.tolerance,
        f"the exact gap between laws is {rate.description}",
        rate.exponent,
        detectable=limit,
        ruled_out=f"an exponent of {limit:g} or more",
        scope={"n": list(SIZES)},
        decay=Decay("gap between laws", SIZES, rate.magnitudes, CLAIMED_EXPONENT),
    )
    return rate.qualify_result(result)


def has_effect(case: MomentMatchingCase, context: Context) -> bool:
    """The two means differ."""
    return measure_rate(case.list_gap_terms).exponent is not None


_CUBES = Network((OfOrder(Diagonal(), 3),) * 2, ((0, 1, 1),) * 3)  # the sum of W_ij^3
# sqrt(n)^5 times the sum over j of W_1j^4
_SPIKED = Network(
    (Diagonal(Spike()), Diagonal(), *[Spike()] * 4),
    (*[(0, 1, 1)] * 4, *((0, leaf, 0) for leaf in range(2, 6))),
)
_SKEWED, _RADEMACHER = Wigner("skewed"), Wigner("rademacher")
_FIXED_LAWS = ("skewed", "sparse", "uniform", "exponential", "rademacher")
# The skewed laws come first: only they can have a gap as large as n^(-1/2).
_LAWS = sorted(LAWS, key=lambda name: LAWS[name].moment(3) == 0)
_ENSEMBLES = st.builds(Wigner, st.sampled_from(_LAWS), st.sampled_from([None, 0.0, 3.0]))
_NETWORKS = select_deterministic_class(partial(strategies.networks, max_cycles=2))

CLAIM = Claim(
    id="moment-matching",
    source="Lemma 4.5",
    statement="For a network of BCP tensors, the mean of val/n differs between two Wigner laws by "
    "O(n^(-1/2)). A skewed law attains the rate.",
    formulas=(
        r"\left| \mathbb{E}\frac{\mathrm{val}_G(W)}{n} - \mathbb{E}\frac{\mathrm{val}_G(W')}{n}"
        r"\right| \le \frac{C}{\sqrt{n}}",
    ),
    case_type=MomentMatchingCase,
    check=check_case,
    explicit_examples=lambda _: [
        MomentMatchingCase(_CUBES, _SKEWED, attains_rate=True),
        MomentMatchingCase(SQUARE, _RADEMACHER),
        *map(MomentMatchingCase, NETWORK_PER_TENSOR_CLASS, map(Wigner, _FIXED_LAWS), strict=True),
    ],
    controls={
        "variance 1.04/n": MomentMatchingCase(SQUARE, _RADEMACHER, variance=1.04),
        "variance 1.02/n": MomentMatchingCase(SQUARE, _RADEMACHER, variance=1.02),
        "variance 1.02/n, in a Haar basis": MomentMatchingCase(HAAR_PATH, _SKEWED, variance=1.02),
        "a gap like n^-0.2": MomentMatchingCase(scale_network(_CUBES, 0.3), _SKEWED),
        "a gap like n^-0.49": MomentMatchingCase(scale_network(_CUBES, 0.01), _SKEWED),
        "a vector of size sqrt(n) on one coordinate": MomentMatchingCase(_SPIKED, _RADEMACHER),
    },
    cases=st.builds(
        MomentMatchingCase, _NETWORKS.filter(lambda network: network.matrix_count > 1), _ENSEMBLES
    ),
    drawn_case_count=40,
    has_effect=has_effect,
    cpu_seconds=3,
)

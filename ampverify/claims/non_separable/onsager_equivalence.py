"""Corollary 2.10: Onsager coefficients with the same limit give the same state evolution."""

from dataclasses import replace

from hypothesis import strategies as st

from ampverify import strategies
from ampverify.claims.claim import Claim
from ampverify.claims.non_separable import extrapolation, universality
from ampverify.claims.non_separable.lipschitz_universality import CLASSES
from ampverify.claims.non_separable.universality import AlignedMap, SymmetricAmpCase
from ampverify.ensembles import Wigner
from ampverify.functions import Mixed, Tanh
from ampverify.tensors import PeriodicVector

STEPS = 2
_SAMPLE_CASE = universality.build_control(*CLASSES[0], STEPS, coefficients="sample")
_PROBED_CASE = replace(_SAMPLE_CASE, coefficients="probed")
# Under a discrete law the first iterate lies on a lattice. The sample divergence of a function with
# a kink then has a bias of order n^-1/2, which the extrapolation does not cancel.
_DRAWN_ENSEMBLE = Wigner("uniform")

CLAIM = Claim(
    id="onsager-equivalence",
    source="Corollary 2.10",
    statement="Expected, sample and Monte Carlo divergences, used as Onsager coefficients, lead to "
    "one state evolution.",
    formulas=(
        r"\bar{b}_{ts} - b_{ts} \to 0 \Rightarrow "
        r"\phi(\bar{z}_{1:T}) - \mathbb{E}\,\phi(Z_{1:T}) \to 0",
    ),
    case_type=SymmetricAmpCase,
    check=extrapolation.check_limit,
    explicit_examples=lambda _: [
        replace(_SAMPLE_CASE, coefficients="expected"),
        _SAMPLE_CASE,
        _PROBED_CASE,
    ],
    controls={
        "sample coefficients plus 0.04": replace(_SAMPLE_CASE, offset=0.04),
        "probed coefficients minus 0.04": replace(_PROBED_CASE, offset=-0.04),
        "Example 1.1": replace(
            _SAMPLE_CASE, function=Mixed(AlignedMap(Tanh())), start=PeriodicVector()
        ),
    },
    cases=st.builds(
        replace,
        universality.build_case_strategy(strategies.lipschitz_functions, STEPS, _DRAWN_ENSEMBLE),
        coefficients=st.sampled_from(["sample", "probed"]),
    ),
    has_effect=universality.has_effect,
    cpu_seconds=8,
)

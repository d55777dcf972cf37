"""Proposition 4.20, as an experiment: for how many steps does state evolution hold?"""

import math
from functools import partial

import numpy as np
from hypothesis import strategies as st

from ampverify.amp.horizon import sample_horizon
from ampverify.claims.claim import TREE_PAIRINGS, Claim, Context
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band


@recipe
class Horizon:
    """AMP with f = x^`degree` leaves state evolution by step `constant` log N / log D."""

    degree: int
    law: str = "rademacher"
    n: int = 1024
    constant: float = 1.0

    def compute_step_bound(self) -> int:
        return math.floor(self.constant * math.log2(self.n) / math.log2(max(self.degree, 2)))


def _sample_horizon(case: Horizon, rng: np.random.Generator) -> np.ndarray:
    """A horizon past the bound is returned as one step more than the bound."""
    return np.array([sample_horizon(case.degree, case.law, case.n, case.compute_step_bound(), rng)])


def check_case(case: Horizon, context: Context) -> CheckResult:
    bound = case.compute_step_bound()
    band = Band("median step of departure", bound, bound + 1, upper_only=True)
    return context.settle(partial(_sample_horizon, case), [band], scope={"n": case.n})


CLAIM = Claim(
    id="iteration-horizon",
    paper=TREE_PAIRINGS,
    source="Proposition 4.20",
    statement="An experiment: with f = x^D normalised, the second moment leaves state evolution "
    "by step log N / log D.",
    formulas=[
        r"f(x) = \frac{x^D}{\sqrt{(2D-1)!!}}, \quad \tau_t = 1",
        r"\mathrm{median}\, \min\left\{t : \frac{\|x^t\|^2}{N} \notin (1/2, 2)\right\} "
        r"\le \frac{\log N}{\log D}",
    ],
    case_type=Horizon,
    check=check_case,
    explicit_examples=lambda profile: [
        Horizon(2),
        Horizon(4),
        Horizon(2, n=profile.size),
        Horizon(4, "gaussian", profile.dense_size),
    ],
    controls={
        "a bound of 2 steps where the median is 3": Horizon(4, constant=0.5),
        "linear f shows no such departure": Horizon(1),
    },
    cases=st.builds(
        Horizon,
        st.sampled_from([2, 4, 6]),
        st.sampled_from(["rademacher", "skewed", "sparse"]),
        st.sampled_from(range(256, 769, 64)),
    ),
    cpu_seconds=1,
)

"""(E.46) and (E.47): patterns over tensors in shared Haar bases have mean O(n), and concentrate."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import numpy as np
import opt_einsum
from hypothesis import strategies as st
lazy import scipy.stats

from ampverify import strategies
from ampverify import tensors as t
from ampverify.bcp import Composition
from ampverify.bcp.convergence import compute_local_exponents
from ampverify.bcp.patterns import Indices
from ampverify.claims.claim import Claim, Context, combine_results, make_exact_result
from ampverify.claims.non_separable.concentration import KurtosisSampler, check_fourth_moment
from ampverify.errors import InputError
from ampverify.specs import recipe
from ampverify.stats.moments import compute_excess_kurtosis
from ampverify.stats.results import CheckResult, Decay
from ampverify.stats.staged import Band
lazy from ampverify.exact.weingarten import compute_haar_mean, compute_haar_variance

MEAN_EXPONENT, FOURTH_MOMENT_EXPONENT = 1, 2
SIZES = (60, 6_000, 600_000)  # multiples of each period up to 6
EXPONENT_TOLERANCE = 0.005  # corrections of order 1/n move an exact exponent by up to 0.002
KURTOSIS_SIZES, KURTOSIS_BATCH_SIZE = (8, 24), 96
SAMPLED_MEAN_SIZE, SAMPLED_MEAN_BATCH_SIZE = 6, 8
ROUNDING_ERROR = 1e-9  # of a sampled value that is constant


@recipe
class HaarPattern:
    """The pattern of tensors (E.44) with these indices, and K on every leg.

    Its mean is multiplied by n^`mean_power`, and the remainder by n^`fluctuation_power`.
    """

    indices: Indices
    transform: t.Rotated
    mean_power: float = 0.0
    fluctuation_power: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.transform, t.Rotated):
            raise InputError(f"transform={self.transform!r} must be Rotated, which has Haar bases")

    def sample_value(self, n: int, rng: np.random.Generator) -> float:
        """Return the unscaled value of the library's tensors in a new basis."""
        family = t.Transformed(replace(self.transform, basis=int(rng.integers(2**62))))
        tensors = tuple(t.OfOrder(family, len(tensor_indices)) for tensor_indices in self.indices)
        return Composition(tensors, self.indices).mean(n)

    def sample_kurtosis(self, n: int, rng: np.random.Generator) -> float:
        """Return the kurtosis of the difference between two independent values, from one batch."""
        bases = scipy.stats.ortho_group.rvs(n, 2 * KURTOSIS_BATCH_SIZE, rng)
        left, right = np.split(bases, 2)
        matrices = left * np.resize(self.transform.spectrum, n) @ right
        axes = [
            ["batch", f"i{index}", f"j{tensor}"]
            for tensor, tensor_indices in enumerate(self.indices)
            for index in tensor_indices
        ]
        operands = itertools.chain.from_iterable((matrices, labels) for labels in axes)
        values = opt_einsum.contract(*operands, ["batch"])
        return 3 + compute_excess_kurtosis(values - values.mean()) / 2


@cache
def _list_magnitudes(
    compute_moment: Callable[..., Fraction], indices: Indices, spectrum: tuple[float, ...]
) -> list[float]:
    return [abs(float(compute_moment(indices, spectrum, n))) for n in SIZES]


def _measure_moment(case: HaarPattern, order: int) -> tuple[float | None, Decay]:
    """Return the exponent of the exact mean (`order` 1) or variance (2), or None if it is 0."""
    compute_moment = compute_haar_mean if order == 1 else compute_haar_variance
    unscaled = _list_magnitudes(compute_moment, case.indices, case.transform.spectrum)
    power = case.mean_power if order == 1 else 2 * case.fluctuation_power
    values = [value * n**power for n, value in zip(SIZES, unscaled, strict=True)]
    exponent = float(compute_local_exponents(SIZES, values)[-1]) if values[-1] else None
    return exponent, Decay("mean" if order == 1 else "variance", SIZES, values, exponent=1)


def _check_mean(case: HaarPattern) -> CheckResult:
    exponent, decay = _measure_moment(case, 1)
    limit = MEAN_EXPONENT + EXPONENT_TOLERANCE
    return make_exact_result(
        exponent is None or exponent < limit,
        "the exact mean is " + ("0" if exponent is None else f"of order n^{exponent:.2f}"),
        exponent,
        detectable=limit,
        ruled_out=f"an exponent of {limit:g} or more",
        weakness=EXPONENT_TOLERANCE,
        decay=decay,
    )


def _check_differences(case: HaarPattern, context: Context) -> CheckResult:
    exponent, decay = _measure_moment(case, 2)
    sampler = KurtosisSampler(case.sample_kurtosis, KURTOSIS_SIZES)
    result = check_fourth_moment(
        exponent, EXPONENT_TOLERANCE, sampler, FOURTH_MOMENT_EXPONENT, context
    )
    return replace(result, decay=decay)


def _sample_mean(case: HaarPattern, rng: np.random.Generator) -> np.ndarray:
    values = [[case.sample_value(SAMPLED_MEAN_SIZE, rng)] for _ in range(SAMPLED_MEAN_BATCH_SIZE)]
    return np.mean(values, axis=0)


def _check_sampled_mean(case: HaarPattern, context: Context) -> CheckResult:
    """Compare the Weingarten calculus with the library's Haar bases and tensors."""
    arguments = case.indices, case.transform.spectrum, SAMPLED_MEAN_SIZE
    mean = float(compute_haar_mean(*arguments))
    deviation = math.sqrt(compute_haar_variance(*arguments) / SAMPLED_MEAN_BATCH_SIZE)
    name = f"sampled mean at n={SAMPLED_MEAN_SIZE}"
    band = Band.from_mean(name, mean, deviation + ROUNDING_ERROR)
    return context.settle(partial(_sample_mean, case), [band], weakness=0)


def check_case(case: HaarPattern, context: Context) -> CheckResult:
    context = replace(context, budget=context.budget.split(2))  # two of the tests are sampled
    results = [
        _check_differences(case, context),
        _check_mean(case),
        _check_sampled_mean(case, context.derive_context("mean")),
    ]
    scope = {"n": list(SIZES), "n for the kurtosis": list(KURTOSIS_SIZES)}
    return combine_results(results, scope=scope)


def has_effect(case: HaarPattern, context: Context) -> bool:
    """The value is not constant."""
    return _measure_moment(case, 2)[0] is not None


_FOURTH_POWER = ((0,),) * 4  # the sum over i of (K 1)[i]^4
_TWO_TENSORS, _TRANSFORM = ((0, 0, 1), (1,)), t.Rotated((1.0, 0.7))
_ORDERS = st.just(tuple(t.OfOrder(t.Diagonal(), order) for order in (1, 2, 3)))

CLAIM = Claim(
    id="haar-networks",
    source="(E.46), (E.47)",
    statement="For tensors in shared Haar bases, a pattern has mean O(n) and differences with "
    "fourth moment O(n^2). Sampled means equal their Weingarten values.",
    formulas=(
        r"|\mathbb{E}\,\mathrm{val}_G(L)| \le C n",
        r"\mathbb{E}\left(\mathrm{val}_G(L) - \mathrm{val}_G(\bar{L})\right)^4 \le C n^2",
    ),
    case_type=HaarPattern,
    check=check_case,
    explicit_examples=lambda _: [
        HaarPattern(_FOURTH_POWER, t.Rotated()),
        HaarPattern(_TWO_TENSORS, _TRANSFORM),
    ],
    controls={
        "a fourth moment like n^2.5": HaarPattern(
            _TWO_TENSORS, _TRANSFORM, fluctuation_power=0.125
        ),
        "a fourth moment like n^2.04": HaarPattern(
            _TWO_TENSORS, _TRANSFORM, fluctuation_power=0.01
        ),
        "a mean like n^1.01": HaarPattern(_TWO_TENSORS, _TRANSFORM, mean_power=0.01),
    },
    cases=st.builds(
        HaarPattern,
        strategies.patterns(_ORDERS, 6).map(lambda pattern: pattern.indices),
        strategies.transforms("rotated"),
    ),
    has_effect=has_effect,
    cpu_seconds=4,
)

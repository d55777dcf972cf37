"""(4.4), (4.5): maps that meet the Lipschitz condition (4.7) meet Assumption 4.1."""

from dataclasses import replace
from functools import partial

import numpy as np
from hypothesis import strategies as st

from ampverify import functions as fn
from ampverify import strategies
from ampverify.claims.claim import Claim, Context
from ampverify.specs import recipe
from ampverify.stats.rates import fit_log_log_slopes
from ampverify.stats.results import CheckResult, Decay
from ampverify.stats.staged import Band
from ampverify.strategies.choice import choose_in_order
from ampverify.tensors import Banded, Flat, Rotated

CLAIMED_EXPONENT = -0.5
SIZES, BATCH_SIZE = (49, 784), 24  # an exponent then has a standard deviation of about 0.05
ALLOWED_EXCESS, DETECTABLE_EXCESS = 0.1, 0.25  # a saturating map has a bias of about 0.05
CORRELATION = 0.6  # of Z_1 and Z_2
_QUANTITIES = ("(4.4)", "(4.5) for t = s", "(4.5) for t > s")


@recipe
class StabilityCase:
    """A map f of Z_1, whose input has a perturbation of norm n^`power`."""

    map: fn.Map
    power: float = 0.0


def _sample_errors(case: StabilityCase, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return the root mean square of each left side. The batch without E estimates the means."""
    first, noise = rng.standard_normal((2, BATCH_SIZE, n))
    second = CORRELATION * first + (1 - CORRELATION**2) ** 0.5 * noise
    # E may depend on Z. Along Z_1, it moves each inner product by the order that the bound allows.
    perturbation = n**case.power * first / np.linalg.norm(first, axis=1, keepdims=True)

    def compute_inner_products(offset: np.ndarray | float) -> np.ndarray:
        image = case.map(first + offset)
        return np.vecdot(np.array([image, first + offset, second + offset]), image) / n

    means = compute_inner_products(0.0).mean(axis=1, keepdims=True)
    return np.sqrt(np.mean((compute_inner_products(perturbation) - means) ** 2, axis=1))


def _sample_error_table(case: StabilityCase, rng: np.random.Generator) -> np.ndarray:
    return np.transpose([_sample_errors(case, n, rng) for n in SIZES])


def _sample_exponents(case: StabilityCase, rng: np.random.Generator) -> np.ndarray:
    return fit_log_log_slopes(SIZES, _sample_error_table(case, rng))


def check_case(case: StabilityCase, context: Context) -> CheckResult:
    bands = [
        Band(f"exponent in {name}", ALLOWED_EXCESS, DETECTABLE_EXCESS, CLAIMED_EXPONENT, True)
        for name in _QUANTITIES
    ]
    result = context.settle(partial(_sample_exponents, case), bands, scope={"n": list(SIZES)})
    errors = _sample_error_table(case, context.stream.child("plot").create_generator())
    decay = Decay("largest error", SIZES, errors.max(axis=0).tolist(), CLAIMED_EXPONENT)
    return replace(result, decay=decay)


_TANH, _CUBIC, _BAND = fn.Tanh(), fn.Polynomial((0.0, 1.0, 0.0, 0.1)), Banded((0.8, 0.6))

CLAIM = Claim(
    id="lipschitz-stability",
    source="Assumption 4.1; (4.4), (4.5), (4.7)",
    statement="For Lipschitz and pseudo-Lipschitz maps of Gaussian inputs, inner products stay "
    "within O(n^(-1/2)) of their means under a perturbation of bounded norm.",
    formulas=(
        r"\frac{1}{n}\left| \|f(Z_s + E_s)\|^2 - \mathbb{E}\|f(Z_s)\|^2 \right| \prec n^{-1/2}",
        r"\frac{1}{n}\left| (Z_t + E_t)^\top f(Z_s + E_s) - \mathbb{E}\,Z_t^\top f(Z_s) \right|"
        r" \prec n^{-1/2}",
    ),
    case_type=StabilityCase,
    check=check_case,
    explicit_examples=lambda _: [
        StabilityCase(fn.Separable(_TANH)),
        StabilityCase(fn.Anisotropic(_BAND, _CUBIC, _BAND)),
        StabilityCase(fn.Anisotropic(Rotated(), _TANH, Rotated((1.0, 0.7)))),
        StabilityCase(fn.Spectral(_CUBIC)),
    ],
    controls={
        "a perturbation of norm n^0.25": StabilityCase(fn.Separable(_TANH), power=0.25),
        "a map with Lipschitz constant sqrt(n)": StabilityCase(
            fn.Anisotropic(Banded(), _TANH, Flat())
        ),
    },
    cases=st.builds(
        StabilityCase,
        choose_in_order(
            strategies.separable_maps(),
            strategies.anisotropic_maps(),
            strategies.local_maps(),
            strategies.spectral_maps(),
        ),
    ),
)

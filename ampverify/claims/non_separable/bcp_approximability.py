"""Definition 2.7 and Lemma D.1: polynomial approximants close in on Lipschitz maps."""

from functools import partial

import numpy as np
from hypothesis import strategies as st

from ampverify import functions as fn
from ampverify import strategies
from ampverify.amp import symmetric_amp
from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable.extrapolation import spawn_batch
from ampverify.ensembles import Wigner
from ampverify.functions.approximants import Approximable, fit_approximant
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
from ampverify.stats.streams import Stream
from ampverify.strategies.choice import choose_in_order
from ampverify.tensors import Banded, GaussianVector, Rotated

START, SIZE, RUN_COUNT = GaussianVector(), 576, 3
_FIT_INPUT_SCALE = 1.15  # fitting on wider inputs keeps a polynomial bounded on the iterates' tails


@recipe
class Approximation:
    """One AMP step with `map`, against approximants of degree 1 and of the given degree."""

    map: Approximable
    ensemble: Wigner
    degree: int = 7


def _sample_error_ratios(
    case: Approximation, fits: list[Approximable], rng: np.random.Generator
) -> np.ndarray:
    """Return medians over a batch, since a polynomial's error has heavy tails."""
    generators = spawn_batch(rng, RUN_COUNT)
    matrix, gaussian = case.ensemble.draw(SIZE, generators), generators.standard_normal(SIZE)

    def compute_outputs(f: Approximable) -> np.ndarray:
        run = symmetric_amp(matrix, START, [f])
        return np.array([f(gaussian), run.inputs[:, 1], run.outputs[:, 1]])

    target = compute_outputs(case.map)
    linear, higher = (np.sum((compute_outputs(fit) - target) ** 2, axis=-1) for fit in fits)
    return np.median(higher / linear, axis=1)


def check_case(case: Approximation, context: Context) -> CheckResult:
    inputs = _FIT_INPUT_SCALE * Stream(0, "fit").create_generator().standard_normal((48, SIZE))
    fits = [fit_approximant(case.map, inputs, degree) for degree in (1, case.degree)]
    bands = [
        Band(
            f"error of degree {case.degree} over degree 1, {input_name}", 0.5, 0.7, upper_only=True
        )
        for input_name in ("on Gaussian inputs", "on iterates", "in the next iterate")
    ]
    return context.settle(partial(_sample_error_ratios, case, fits), bands, scope={"n": SIZE})


def _has_effect(case: Approximation, context: Context) -> bool:
    """Return whether the target is not linear, and so whether there is an error to reduce."""
    return case.map != fn.Spectral(fn.Relu())  # singular values are positive


_TANH, _BAND = fn.Tanh(2.0), Banded((0.8, 0.6))
_ENSEMBLE = Wigner("rademacher")
_MAPS = (
    fn.Separable(fn.Relu()),
    fn.Local(fn.Square(), _TANH),
    fn.Anisotropic(_BAND, fn.Clip(), _BAND),
    fn.Anisotropic(Rotated(), _TANH, Rotated((1.0, 0.7))),
    fn.Spectral(fn.SoftThreshold(0.5)),
)
_MAP_STRATEGY = choose_in_order(
    strategies.separable_maps(),
    strategies.anisotropic_maps(),
    st.builds(fn.Local, st.just(fn.Line()), strategies.lipschitz_scalars()),
    strategies.spectral_maps(),
)

CLAIM = Claim(
    id="bcp-approximability",
    source="Definition 2.7, Lemma D.1",
    statement="Polynomial approximants of local, anisotropic and spectral maps close in as their "
    "degree grows, on Gaussian inputs and on AMP iterates.",
    formulas=(
        r"\frac{1}{n} \mathbb{E} \|f(Z) - p(Z)\|^2 < \epsilon, \quad "
        r"\frac{1}{\sqrt{n}} \|z_t - \tilde{z}_t\| < \iota(\epsilon)",
    ),
    case_type=Approximation,
    check=check_case,
    explicit_examples=lambda _: [Approximation(f, _ENSEMBLE) for f in _MAPS],
    controls={
        "degree held at 1": Approximation(_MAPS[0], _ENSEMBLE, degree=1),
        "degree held at 5, for sin(3 x)": Approximation(fn.Separable(fn.Sine(3.0)), _ENSEMBLE, 5),
    },
    cases=st.builds(Approximation, _MAP_STRATEGY, strategies.wigners()),
    has_effect=_has_effect,
    cpu_seconds=1,
)

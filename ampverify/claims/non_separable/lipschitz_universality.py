"""Theorem 2.9: Lipschitz local, anisotropic and spectral AMP has the Gaussian state evolution."""

from dataclasses import replace

from ampverify import functions as fn
from ampverify import strategies
from ampverify.claims.claim import Claim, Profile
from ampverify.claims.non_separable import extrapolation, universality
from ampverify.claims.non_separable.universality import AlignedMap, SymmetricAmpCase
from ampverify.ensembles import Wigner
from ampverify.tensors import Banded, GaussianVector, LowRank, PeriodicVector, Rotated, Vector

STEPS = 2
_MEMORY, _TANH = (1.0, -0.5), fn.Tanh(2.0)
_SIDE, _BAND = PeriodicVector((0.5, -1.0, 0.0)), Banded((0.8, 0.6))

CLASSES: list[tuple[fn.Function, Vector]] = [
    (fn.Mixed(fn.Separable(_TANH), _MEMORY, _SIDE), PeriodicVector()),
    (fn.Mixed(fn.Local(fn.Line(), _TANH, "median"), _MEMORY, _SIDE), PeriodicVector()),
    (fn.Mixed(fn.Local(fn.Square(), _TANH), _MEMORY, _SIDE), PeriodicVector()),
    (fn.Mixed(fn.Local(fn.RandomGraph(), fn.Relu()), _MEMORY, _SIDE), PeriodicVector((1.5, -1.0))),
    (fn.Mixed(fn.Anisotropic(_BAND, _TANH, _BAND), _MEMORY, _SIDE), PeriodicVector()),
    (
        fn.Mixed(fn.Anisotropic(Rotated(), _TANH, Rotated((1.0, 0.7))), _MEMORY, GaussianVector(1)),
        GaussianVector(),
    ),
    (fn.Mixed(fn.Spectral(fn.SoftThreshold(0.5)), _MEMORY, LowRank()), GaussianVector()),
]

CLASS_NAMES = (
    "separable",
    "median filter",
    "image filter",
    "graph filter",
    "banded",
    "rotated",
    "spectral",
)
# The laws of each class's explicit examples. Together they cover every built-in law.
_LAWS = (
    ("exponential", "gaussian"),
    ("uniform16",),
    ("sparse",),
    ("uniform",),
    ("laplace",),
    ("skewed",),
    ("rademacher",),
)


def _list_explicit_examples(profile: Profile) -> list[SymmetricAmpCase]:
    """Return every class, and a longer iteration with a memory of three steps."""
    examples = universality.list_explicit_examples(CLASSES, _LAWS, STEPS, profile)
    function = fn.Mixed(fn.Separable(_TANH), (1.0, 0.5, -0.5), _SIDE)
    return [
        *examples,
        replace(examples[0], function=function, ensemble=Wigner("rademacher"), steps=4),
    ]


_ONSAGER_CONTROLS = {
    f"Onsager term times 0.9, {name}": universality.build_control(*pair, STEPS, onsager=0.9)
    for name, pair in zip(CLASS_NAMES, CLASSES, strict=True)
}
_NON_UNIVERSAL_CONTROLS = {
    f"Example 1.1 with {scalar}, {law}": universality.build_control(
        fn.Mixed(AlignedMap(scalar)), PeriodicVector(), STEPS, law
    )
    for scalar in (fn.Tanh(), fn.Relu(), fn.Sine())
    for law in ("rademacher", "uniform", "skewed", "sparse")
}

CLAIM = Claim(
    id="lipschitz-universality",
    source="Theorem 2.9; Propositions 2.14b, 2.17b, 2.19; Remark 2.11",
    statement="With Lipschitz local, anisotropic or spectral functions and side information, test "
    "functions of the AMP iterates reach state evolution under every Wigner law.",
    formulas=universality.FORMULAS,
    case_type=SymmetricAmpCase,
    check=extrapolation.check_limit,
    explicit_examples=_list_explicit_examples,
    controls=_ONSAGER_CONTROLS | _NON_UNIVERSAL_CONTROLS,
    cases=universality.build_case_strategy(strategies.lipschitz_functions, STEPS),
    drawn_case_count=30,
    has_effect=universality.has_effect,
    cpu_seconds=27,
)

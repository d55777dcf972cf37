"""Assumptions 2.2 and 3.2: our matrices are what the theorems ask for."""

import math
from functools import partial

import numpy as np

from ampverify import strategies
from ampverify.claims.claim import Claim, Context, combine_results, summarise_bands
from ampverify.ensembles import LAWS, Law, Rectangular, ThreePoint, Wigner, as_law
from ampverify.ensembles.matrices import as_laws
from ampverify.specs import recipe
from ampverify.stats.rates import fit_log_log_slopes
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band, run_sequential_test

SIZES = (48, 384)
ROUNDING_ERROR = 1e-6  # of float32 entries
_VARIANCE_BAND = "error in moment 2"


@recipe
class MisscaledLaw(Law):
    """A law that reports the moments of the named `law`, but samples with another `variance`."""

    law: str
    variance: float

    def moment(self, k: int) -> float:
        return as_law(self.law).moment(k)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return math.sqrt(self.variance) * as_law(self.law).sample(size, rng)


def _select_independent_entries(
    case: Wigner | Rectangular, entries_table: np.ndarray
) -> np.ndarray:
    return (
        entries_table[np.tri(len(entries_table), k=-1, dtype=bool)]
        if isinstance(case, Wigner)
        else entries_table.ravel()
    )


def _sample_statistics(case: Wigner | Rectangular, rng: np.random.Generator) -> dict[str, float]:
    moments = []
    for n in SIZES:
        matrix = case.draw(n, rng)
        x, r = rng.standard_normal(n), rng.standard_normal(matrix.shape[0])
        products = np.concatenate([matrix @ x, matrix.T @ r])
        dense = matrix.toarray()
        entries = _select_independent_entries(case, dense) * math.sqrt(len(dense))
        squares = entries * entries
        cubes = squares * entries
        sums = entries.sum(), squares.sum(), cubes.sum(), squares @ squares, cubes @ cubes
        moments.append(np.array(sums) / entries.size)
    # A symmetric operator is its own transpose, so the second half of this tests symmetry.
    mismatch = np.abs(products - np.concatenate([dense @ x, dense.T @ r])).max()
    growth = fit_log_log_slopes(SIZES, np.transpose(moments)[3:])
    return {
        "asymmetry or error of products": mismatch,
        "growth exponent of moment 4": growth[0],
        "growth exponent of moment 6": growth[1],
        **{f"error in moment {k}": moments[-1][k - 1] for k in range(1, 5)},
        "error in the diagonal's variance": np.mean(dense.diagonal() ** 2) * len(dense),
    }


def _sample_deviations(
    case: Wigner | Rectangular, targets: dict[str, float], rng: np.random.Generator
) -> np.ndarray:
    measured = _sample_statistics(case, rng)
    return np.array([measured[name] - target for name, target in targets.items()])


def check_case(case: Wigner | Rectangular, context: Context) -> CheckResult:
    """Scaled moments 1 to 4 are the exact ones, and moments 4 and 6 do not grow with n."""
    laws, (m, n) = as_laws(case.law), case.draw(SIZES[-1], 0).shape
    counts = np.bincount(
        _select_independent_entries(case, np.add.outer(range(m), range(n)) % len(laws))
    )
    bands = [Band("asymmetry or error of products", 1e-9, 1e-8)]
    bands += [Band(f"growth exponent of moment {k}", 0.5, 1.25, upper_only=True) for k in (4, 6)]
    targets = {band.name: 0.0 for band in bands}

    def add_band(name: str, value: float, variance: float) -> None:
        if math.isfinite(variance):  # a median is within one standard deviation of its mean
            noise = math.sqrt(abs(variance)) + ROUNDING_ERROR
            bands.append(Band(name, noise, 3.5 * noise))
            targets[name] = value

    for k in range(1, 5):
        mean, square = np.array([(law.moment(k), law.moment(2 * k)) for law in laws]).T
        variance = counts @ (square - mean**2) / counts.sum() ** 2
        add_band(f"error in moment {k}", counts @ mean / counts.sum(), variance)
    if isinstance(case, Wigner):
        default_factor = 2 if case.law == "gaussian" else 1  # the GOE has twice the variance there
        factor = default_factor if case.diagonal is None else case.diagonal
        variance = factor**2 * (max(law.moment(4) for law in laws) - 1) / n
        add_band("error in the diagonal's variance", factor, variance)
    # The limits have different units. The one on the variance is the one to compare between laws.
    sample = partial(context.runner.map, partial(_sample_deviations, case, targets), context.stream)
    results = [
        summarise_bands(
            [result], [band], weakness=band.detectable if band.name == _VARIANCE_BAND else 0
        )
        for result, band in zip(
            run_sequential_test(sample, bands, context.budget), bands, strict=True
        )
    ]
    return combine_results(results, scope={"n": list(SIZES)})


# Every built-in law, and one each for the storage of very sparse, scipy and mixed laws.
_LAWS = (*LAWS, ThreePoint(0.01), "gamma(3)", ("gaussian", "skewed"))

CLAIM = Claim(
    id="wigner-moments",
    source="Assumptions 2.2, 3.2",
    statement="Entries are symmetric, have mean 0 and variance 1/n, and k-th moments O(n^(-k/2)).",
    formulas=(
        r"\mathbb{E} W_{ij} = 0, \quad \mathbb{E} W_{ij}^2 = 1/n",
        r"\mathbb{E} |W_{ij}|^k \le C_k n^{-k/2}",
    ),
    case_type=Wigner | Rectangular,
    check=check_case,
    explicit_examples=lambda _: [
        *map(Wigner, _LAWS),
        *map(Rectangular, _LAWS),
        Wigner("gaussian", 0.0),
    ],
    controls={
        "Student law with no fourth moment": Wigner("t(3)"),
        "variance 1.02/n": Wigner(MisscaledLaw("uniform", 1.02)),
    },
    cases=strategies.wigners() | strategies.rectangulars(),
    cpu_seconds=2,
)

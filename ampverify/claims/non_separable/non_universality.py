"""Example 1.1: for the denoiser O g(v), Gaussian and other matrices have different limits."""

from functools import partial

import numpy as np

from ampverify.amp.quadrature import compute_expectation
from ampverify.claims.claim import Claim, Context
from ampverify.claims.non_separable.extrapolation import spawn_batch
from ampverify.ensembles import as_law, haar, rectangular
from ampverify.functions import Relu, Scalar, Tanh
from ampverify.functions.maps import Generators
from ampverify.specs import recipe
from ampverify.stats.moments import compute_excess_kurtosis
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
from ampverify.tensors.transforms import reflect

SIZE, RUN_COUNT = 1024, 8
# Relative to the limit. The measured bias at this size is about 0.1.
ALLOWED_BIAS, DETECTABLE_ERROR = 0.13, 0.28


@recipe
class NonUniversalCase:
    """O has a constant first row and column if `aligned`, and is Haar otherwise.

    The gap between the laws is compared with `limit_factor` times its predicted limit.
    """

    law: str
    scalar: Scalar
    aligned: bool = True
    limit_factor: float = 1.0

    def compute_limit(self) -> float:
        """The excess kurtosis of W theta_2: the law's own, times the first coordinate's share^2."""
        g = self.scalar
        mean, power, derivative = (
            compute_expectation(f, g.breakpoints, 1, 1)
            for f in (g, lambda x: g(x) ** 2, g.derivative)
        )
        variance = power + derivative**2  # W theta_2 holds an Onsager term, since O has trace n - 2
        return float((as_law(self.law).moment(4) - 3) * (mean**2 / variance) ** 2)

    def sample_matrix_product(self, law: str, n: int, rng: Generators) -> np.ndarray:
        """Return W theta_2 for the signal of all ones, with a row for each replicate of a batch."""
        w = rectangular(law, n, n, rng=rng)
        inner = self.scalar.evaluate(w.rmatvec(w.matvec(np.ones(n))))
        return w.matvec(reflect(inner.T).T if self.aligned else haar(n, rng=rng).matvec(inner))


def _sample_fraction_of_limit(
    case: NonUniversalCase, limit: float, rng: np.random.Generator
) -> np.ndarray:
    actual, gaussian = (
        compute_excess_kurtosis(case.sample_matrix_product(law, SIZE, spawn_batch(rng, RUN_COUNT)))
        for law in (case.law, "gaussian")
    )
    return np.array([np.mean(actual - gaussian) / limit])


def check_case(case: NonUniversalCase, context: Context) -> CheckResult:
    """The gap between laws is the non-zero one that the example's mechanism predicts."""
    limit = case.limit_factor * case.compute_limit()
    band = Band(
        f"kurtosis gap over its limit ({limit:.2f})", ALLOWED_BIAS, DETECTABLE_ERROR, centre=1
    )
    sample = partial(_sample_fraction_of_limit, case, limit)
    return context.settle(sample, [band], scope={"n": SIZE})


CLAIM = Claim(
    id="non-universality",
    source="Example 1.1",
    statement="If an orthogonal matrix gathers the denoiser's mean on one coordinate, the law of "
    "W theta_2 keeps a trace of the law of W.",
    formulas=(
        r"\theta_2[1] \approx c \sqrt{n}, \quad c = \mathbb{E}\, g(1 + \xi)",
        r"\kappa_4(W \theta_2) \to c^4 \kappa_4(\sqrt{n}\, W_{11})",
    ),
    case_type=NonUniversalCase,
    check=check_case,
    explicit_examples=lambda _: [
        NonUniversalCase("rademacher", Tanh()),
        NonUniversalCase("sparse", Tanh()),
        NonUniversalCase("laplace", Relu()),
    ],
    controls={
        "a Haar matrix in its place": NonUniversalCase("sparse", Tanh(), aligned=False),
        "the limit times 0.75": NonUniversalCase("sparse", Tanh(), limit_factor=0.75),
    },
    cpu_seconds=2,
)

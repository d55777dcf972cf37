"""Example 3.6: AMP for the design W K follows (3.24)."""

from dataclasses import replace
from typing import Literal

import numpy as np

from ampverify.amp import linear_state_evolution
from ampverify.claims.claim import Claim
from ampverify.claims.non_separable import extrapolation
from ampverify.claims.non_separable.extrapolation import ErrorSample
from ampverify.ensembles import rectangular
from ampverify.functions import Anisotropic, SoftThreshold
from ampverify.specs import recipe
from ampverify.stats.streams import GeneratorBatch
from ampverify.tensors import PeriodicVector, Rotated
from ampverify.tensors.transforms import apply_transform

NOISE_STD = 0.2
SIGNAL, THRESHOLD = PeriodicVector((2.0, 0, 0, 0, -2.0, 0, 0, 0)), SoftThreshold(1.0)


@recipe
class Design:
    """m = n. The paper prints the "unwhitened coefficient"; "no whitening" drops (K'K)^-1.

    W has entries of variance `variance`/m. A pass rules out a relative error of `tolerance`.
    """

    law: str
    colouring: Rotated
    fault: Literal["unwhitened coefficient", "no whitening"] | None = None
    variance: float = 1.0
    steps: int = 3
    tolerance: float = 0.06

    @property
    def inverse_transpose(self) -> Rotated:
        return replace(self.colouring, spectrum=tuple(1 / d for d in self.colouring.spectrum))

    def build_reference(self) -> Design:
        return Design("gaussian", self.colouring, steps=self.steps)

    def list_statistic_names(self) -> list[str]:
        return [f"relative error of the MSE at step {t + 1}" for t in range(self.steps)]

    def compute_evolution(self, n: int, paths: int, rng: np.random.Generator) -> np.ndarray:
        """Sample (3.24). In the variable K x, the iteration is (3.10) with an anisotropic map."""
        signal = SIGNAL.build(n)
        evolution = linear_state_evolution(
            apply_transform(self.colouring, signal),
            Anisotropic(self.colouring, THRESHOLD, self.inverse_transpose),
            self.steps,
            ratio=1,
            noise_var=NOISE_STD**2,
            rng=rng,
            chains=1,
            paths=paths,
        )
        normals = apply_transform(self.inverse_transpose, rng.standard_normal((paths, n)), True)
        noises = np.multiply.outer(np.sqrt(evolution.covariance.diagonal()), normals)
        return np.mean((THRESHOLD(signal + noises) - signal) ** 2, axis=(1, 2))

    def sample_errors(
        self, n: int, evolution: np.ndarray, sign: int, rng: GeneratorBatch
    ) -> ErrorSample:
        """Return the mean squared error after each step of (3.18), relative to `evolution`."""
        k, signal = self.colouring, SIGNAL.build(n)
        matrix = rectangular(self.law, n, n, rng=rng)
        w = extrapolation.ScaledMatrix(matrix, sign * self.variance**0.5)
        residual = y = w.matvec(apply_transform(k, signal)) + NOISE_STD * rng.standard_normal(n)
        x, errors = np.zeros(y.shape), []
        for _ in range(self.steps):
            backprojection = w.rmatvec(residual)
            v = coefficient_input = x + apply_transform(
                self.inverse_transpose, backprojection, True
            )
            if self.fault:
                coefficient_input = x + apply_transform(k, backprojection, transposed=True)
            b = THRESHOLD.derivative(coefficient_input).mean(axis=1, keepdims=True)
            x = THRESHOLD(coefficient_input if self.fault == "no whitening" else v)
            residual = y - w.matvec(apply_transform(k, x)) + b * residual
            errors.append(np.mean((x - signal) ** 2, axis=1))
        return ErrorSample(np.transpose(errors) / evolution - 1, [])


_CASE = Design("rademacher", Rotated((1.3, 0.6)))

CLAIM = Claim(
    id="correlated-design",
    source="Example 3.6",
    statement="With the design W K and a whitening step, the error of soft-threshold AMP follows "
    "(3.24) under every law.",
    formulas=(
        r"\theta_{t+1} = \eta(\theta_t + (K^\top K)^{-1} (W K)^\top r_t)",
        r"\frac{1}{n} \|\theta_{t+1} - \theta_*\|^2 - "
        r"\frac{1}{n} \mathbb{E} \|\eta(\theta_* + K^{-1} Y_t) - \theta_*\|^2 \to 0",
    ),
    case_type=Design,
    check=extrapolation.check_limit,
    explicit_examples=lambda _: [
        replace(_CASE, law="gaussian"),
        _CASE,
        Design("skewed", Rotated((1.0, 0.7, 1.2))),
    ],
    controls={
        "whitening left out": replace(_CASE, fault="no whitening"),
        "variance 1.05/m": replace(_CASE, variance=1.05),
    },
    cpu_seconds=4,
)

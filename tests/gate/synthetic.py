"""Inputs for the checks, with statistics whose correct verdict is known."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from ampverify.gate.calibration import Calibration
from ampverify.gate.checks.check import CheckContext, Sizes
from ampverify.gate.coefficients import CoefficientEstimate
from ampverify.gate.estimators.inferred_sample import InferredSample, RunStatistics
from ampverify.gate.estimators.linear import LinearEstimator
from ampverify.models.linear import LinearModel
from ampverify.stats.confirmation import ReplicateCache, TwoStageTest
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream


@dataclass(frozen=True)
class RecordingTest(TwoStageTest):
    """A `TwoStageTest` that records the limits it is given, also through its copies."""

    budget: ErrorBudget = field(default_factory=ErrorBudget)
    recorded: SimpleNamespace = field(default_factory=SimpleNamespace)

    def run(self, replicates, sizes, get_statistics, bands, factor=1):
        self.recorded.limits = np.array([(band.allowed, band.detectable) for band in bands])
        self.recorded.confirmation_margin_factor = factor
        return super().run(replicates, sizes, get_statistics, bands, factor)


def create_context(experiment=None, n=2000, sample=None):
    experiment, sizes = experiment or SimpleNamespace(model=LinearModel()), Sizes(n, 2 * n)
    return CheckContext(
        experiment, Runner(1), Stream(0), RecordingTest(), sizes, sizes, None, lambda: sample
    )


def create_sample_context(
    factors=(1, 1, 1), std=0.001, error=0.1, noise=(0, 0), only_at=None, n=2000, **overrides
):
    """The coefficients are 0.4 times `factors`, which like `error` may be a function of `rng`."""
    count = 3 if callable(factors) else len(factors)

    def measure_run(size, rng):
        means = factors(rng) if callable(factors) else factors
        means = np.array(means) if only_at in (None, size) else np.ones(count)
        actuals = 0.4 * (means + std * rng.normal(size=count))
        estimates = [CoefficientEstimate(b, 0.4, b, 1, 1, 0, 0) for b in actuals]
        errors = np.array(error(rng) if callable(error) else [error], float)
        return RunStatistics(errors, estimates, dict.fromkeys(range(2, count + 2), noise))

    estimator = LinearEstimator()
    fields = {"tested_indices": [*range(count)], "robust_stds": [std] * count} | overrides
    calibration = Calibration(estimator, estimator.list_coefficients(count + 1), **fields)
    replicates = ReplicateCache(measure_run, Runner(1), Stream(0))
    return create_context(n=n, sample=InferredSample(calibration, replicates, "no products"))

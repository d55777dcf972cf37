"""A user's `state_evolution(iterations)` agrees with that of y = A x + noise for their denoiser."""

from functools import partial

import numpy as np

from ampverify.gate.checks.check import Check, CheckContext, choose_sizes, combine_results
from ampverify.gate.checks.user_functions import call_on_pseudo_data, sample_injected_values
from ampverify.isolation.worker_pool import MalformedResultError
from ampverify.models.experiment import SolverExperiment, call_function
from ampverify.models.measurement import MeasurementModel
from ampverify.stats.confirmation import ReplicateCache
from ampverify.stats.results import CheckResult
from ampverify.stats.staged import Band
lazy from ampverify.amp import linear_state_evolution
lazy from ampverify.functions import Custom

_ALLOWED, _DETECTABLE = 0.02, 0.06  # relative errors of the mean squared error
_SIZE_FACTOR = 64  # no matrix is sampled, so the signal can be this much longer
_STREAM = "evolution"  # this label determines the seeds


def _sample_relative_errors(
    experiment: SolverExperiment, n: int, rng: np.random.Generator
) -> np.ndarray:
    pool, model, step_count = experiment.pool, experiment.model, experiment.step_count
    assert isinstance(model, MeasurementModel)  # CHECK.applies_to
    values = sample_injected_values(model, n, rng)
    actual = call_function(pool, "state_evolution", {"iterations": step_count}, values)
    if actual.shape not in ((step_count,), (step_count + 1,)) or not np.isfinite(actual).all():
        raise MalformedResultError(
            f"the state evolution must return {step_count} finite errors, not {actual!s:.80}"
        )

    def create_denoiser(sigma: float) -> Custom:
        denoise = partial(call_on_pseudo_data, pool, "denoiser", values, sigma)
        return Custom(denoise, trace=lambda _: 0.0)  # the errors do not depend on the divergence

    expected = linear_state_evolution(
        values["signal"],
        create_denoiser,
        step_count,
        ratio=model.ratio,
        noise_var=model.noise_var,
        rng=rng,
        chains=1,
        paths=1,
    )
    return actual[-step_count:] / expected.mse - 1


def check_state_evolution(context: CheckContext) -> CheckResult:
    sample_errors = partial(_sample_relative_errors, context.experiment)
    replicates = ReplicateCache(sample_errors, context.runner, context.stream.child(_STREAM))
    bands = [
        Band(f"step {step}: relative error of the predicted MSE", _ALLOWED, _DETECTABLE)
        for step in range(1, context.experiment.step_count + 1)
    ]
    n = max(context.sizes.screening, _SIZE_FACTOR * context.small_sizes.screening)
    sizes = choose_sizes(context.experiment.model, n)
    return combine_results(CHECK.id, context.test.run(replicates, sizes, np.asarray, bands))


CHECK = Check(
    "state-evolution",
    check_state_evolution,
    required_role="state_evolution",
    applies_to=lambda model: isinstance(model, MeasurementModel),
)

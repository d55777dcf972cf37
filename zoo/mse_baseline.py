"""The usual test, "error within x% of state evolution", on the zoo: `nox -s power`.

It has every advantage: the gate's own low-noise problems, about as many runs as fit in the gate's
time, the median over them, and a prediction for each solver's own denoiser.
"""

import sys
from functools import partial

import numpy as np
from joblib import Parallel, delayed

from ampverify import amp
from ampverify.functions import Custom
from ampverify.isolation.worker_pool import WorkerPool
from ampverify.models.experiment import NonFiniteEstimateError, SolverExperiment
from ampverify.models.linear import LinearModel
from zoo import denoisers
from zoo.solvers import CONTROLS, MUTANTS

DENOISERS = {
    "per-coordinate-variances": denoisers.denoise_bayes,
    "final-only": denoisers.threshold_garrote,
}
MODEL, STEP_COUNT, TIMEOUT = LinearModel(), 6, 60  # the gate's defaults
PREDICTION_SIZE = 400_000  # long enough that the prediction's own noise is negligible


def predict_errors(denoise, signal):
    def create_denoiser(sigma):
        return Custom(lambda v: denoise(v, sigma)[0], trace=lambda _: 0.0)

    evolution = amp.linear_state_evolution(
        signal, create_denoiser, STEP_COUNT, ratio=MODEL.ratio, noise_var=MODEL.noise_var, chains=1
    )
    return evolution.mse / np.mean(signal**2)


def measure_deviation(name, solver, run_count):
    """Return the largest relative deviation of a step's median error from its prediction."""
    denoise = solver.keywords.get("denoise") if isinstance(solver, partial) else None
    rng = np.random.default_rng(0)
    with WorkerPool({"solver": solver}, None, TIMEOUT, 1) as pool:
        experiment = SolverExperiment(pool, MODEL, STEP_COUNT)
        try:
            errors = [
                MODEL.compute_errors(experiment.sample_trajectory(MODEL.default_size, rng))
                for _ in range(run_count)
            ]
        except NonFiniteEstimateError:
            return np.inf
    predicted = predict_errors(
        denoise or DENOISERS.get(name, denoisers.threshold_soft),
        MODEL.sample_signal(PREDICTION_SIZE, rng),
    )
    return np.abs(np.median(errors, axis=0) / predicted - 1).max()


def main(run_count):
    solvers = {**CONTROLS, **{name: solver for name, (solver, _) in MUTANTS.items()}}
    calls = (delayed(measure_deviation)(*item, run_count) for item in solvers.items())
    deviations = dict(zip(solvers, Parallel(-1)(calls), strict=True))
    textbook = [name for name in CONTROLS if not name.startswith(("damped", "starting", "early"))]
    groups = {"all controls": CONTROLS, "those that follow state evolution": textbook}
    for label, controls in groups.items():
        limit = max(deviations[name] for name in controls)
        caught = [name for name in MUTANTS if deviations[name] > limit]
        print(
            f"{label}: x = {limit:.0%} catches {len(caught)} of {len(MUTANTS)}: {', '.join(caught)}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))

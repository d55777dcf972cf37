"""What Examples 3.4 and 3.5 share: AMP (3.10) on noisy measurements of a matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ampverify.amp import StateEvolution, linear_amp, linear_state_evolution
from ampverify.claims.claim import Context, summarise_bands
from ampverify.claims.non_separable.extrapolation import ScaledMatrix
from ampverify.ensembles import Rectangular
from ampverify.functions import Map
from ampverify.functions.maps import Generators
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.runner import choose_batch_size
from ampverify.stats.staged import Band, run_sequential_test
from ampverify.stats.streams import GeneratorBatch, Stream

STEPS = 6
FORMULAS = (
    r"r_t = x - W \theta_t + b_t r_{t-1}, \quad \theta_{t+1} = \eta(\theta_t + W^\top r_t)",
    r"\frac{1}{n} \|\theta_{t+1} - \theta_*\|^2 - "
    r"\frac{1}{n} \mathbb{E} \|\eta(\theta_* + Y_t) - \theta_*\|^2 \to 0",
)
ERROR_BANDS = [Band(f"relative error of the MSE at step {t + 1}", 0.02, 0.08) for t in range(STEPS)]
_STAGES = (13, 19, 27, 38, 60, 100, 180, 320)  # a run is expensive, so the stages are short
_PREDICTION_COORDINATES = 2**18  # for an error near 0.5%, well within the allowed bias


@recipe
class Sensing:
    """The entries of W follow `law`, with variance `variance`/m."""

    law: str
    onsager: bool = True
    variance: float = 1.0


@dataclass(frozen=True)
class Experiment:
    """`signal` holds the matrix column after column. The paper states no noise level."""

    signal: np.ndarray
    denoiser: Map
    ratio: float
    noise: float

    def sample_estimates(self, case: Sensing, rng: Generators) -> np.ndarray:
        """Return the estimate after each step, with a leading axis if `rng` is a batch."""
        matrix = Rectangular(case.law, self.ratio).draw(self.signal.size, rng)
        matrix = ScaledMatrix(matrix, case.variance**0.5)
        y = matrix.matvec(self.signal) + self.noise * rng.standard_normal(matrix.shape[-2])
        return linear_amp(matrix, y, self.denoiser, STEPS, onsager=None if case.onsager else 0)

    def compute_prediction(self, rng: np.random.Generator, chains: int = 1) -> StateEvolution:
        return linear_state_evolution(
            self.signal,
            self.denoiser,
            STEPS,
            ratio=self.ratio,
            noise_var=self.noise**2,
            rng=rng,
            chains=chains,
            paths=1,
        )

    @cached_property
    def prediction(self) -> StateEvolution:
        """An accurate state evolution, from a fixed stream."""
        chains = _PREDICTION_COORDINATES // self.signal.size
        return self.compute_prediction(Stream(0, "prediction").create_generator(), chains)

    def compute_mse(self, estimates: np.ndarray) -> np.ndarray:
        return np.mean((estimates - self.signal) ** 2, axis=-1)


def check_runs(
    sample: Callable[[GeneratorBatch], np.ndarray], bands: Sequence[Band], n: int, context: Context
) -> CheckResult:
    """Test the statistics of single runs of size `n`, which `sample` returns for a batch."""
    map_batches = partial(
        context.runner.map_batches, sample, context.stream, batch_size=choose_batch_size(n)
    )
    results = run_sequential_test(
        lambda indices: list(map_batches(indices)), bands, context.budget, _STAGES
    )
    return summarise_bands(results, bands, scope={"n": n, "steps": STEPS})

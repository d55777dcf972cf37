"""Linear AMP with a user's denoiser, and its state evolution. Both run in the worker process."""

import inspect
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from ampverify.amp import Mixture, PhaseTransition, compute_state_evolution, find_phase_transition
from ampverify.amp.linear import iterate_linear_amp
from ampverify.amp.posterior import PosteriorMean, create_posterior_mean
from ampverify.amp.priors import DEFAULT_SIZE, resolve_prior
from ampverify.amp.risk import BAYES, CheckedDenoiser, detect_shape
from ampverify.ensembles import rectangular
from ampverify.errors import InputError
from ampverify.functions import Custom
from ampverify.functions.divergence import estimate_divergence, sample_sign_probes
from ampverify.models import LinearModel
from ampverify.stats.streams import Stream
from ampverify.studies.observable import Observable
from ampverify.studies.worker_requests import resolve_code

# In units of sigma / sqrt(n): long enough to see a jump, with a bias that falls as 1/n.
_DIVERGENCE_STEP = 2
# Of the signal's mean square. Below the minimum sigma could be 0; above the maximum, overflow.
_MIN_ERROR, _MAX_ERROR = 1e-24, 1e12
_PRIOR_SAMPLE_COUNT = 2**18
_SIGNAL_COUNT = 256  # so that state evolution's sampling error is 1/16 of one run's
_STREAM_LABEL = "prediction"  # part of a seed


class Prediction(NamedTuple):
    """The error of state evolution after each step, and its standard error."""

    mse: np.ndarray
    mse_error: np.ndarray


class _Measurements(NamedTuple):
    matrix: Any
    signal: np.ndarray
    noise: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, kw_only=True)
class DenoiserAmp(Observable):
    """The problems of `model`, and a denoiser. `prepare` must be called first.

    `posterior_means` holds the denoiser "bayes" for each sparsity. With `needs_matrix`, the
    denoiser receives a signal that is a vector as a square matrix.
    """

    model: LinearModel
    seed: int
    is_bayes: bool
    posterior_means: Mapping[float, PosteriorMean] = field(default_factory=dict)
    needs_matrix: bool = False
    denoise: Any = None
    sampler: Any = None

    def bind(self, code: dict[str, Any]) -> Self:
        denoise = None if self.is_bayes else resolve_code(code, "denoiser")
        sampler = resolve_code(code, "signal") if "signal" in code else None
        return replace(self, denoise=denoise, sampler=sampler)

    def _create_generator(self) -> np.random.Generator:
        return Stream(self.seed, _STREAM_LABEL).create_generator()

    def has_sparsity(self) -> bool:
        """Test whether the signal depends on the setting `sparsity`."""
        if self.sampler is not None:
            return "sparsity" in inspect.signature(self.sampler).parameters
        return self.model.signal_source.name in ("sparse", "low-rank")

    def get_model(self, sparsity: float) -> LinearModel:
        """Return the model at this sparsity, with the user's sampler if there is one."""
        if self.sampler is None and sparsity == self.model.sparsity:
            return self.model
        signal = self.sampler or self.model.signal
        if self.sampler is not None and self.has_sparsity():
            signal = partial(self.sampler, sparsity=sparsity)
        return attrs.evolve(self.model, signal=signal, sparsity=sparsity)

    def _sample_signal(self, model: LinearModel, n: int, rng: np.random.Generator) -> np.ndarray:
        signal, side = model.sample_signal(n, rng), math.isqrt(n)
        if self.needs_matrix and side**2 != n:
            raise InputError(f"sizes holds n={n}, and must hold squares for a denoiser of matrices")
        return signal.reshape((side, side) if self.needs_matrix else model.get_signal_shape(n))

    def _describe_prior(self, sparsity: float, n: int) -> dict[str, Any]:
        """Return the arguments of state evolution that describe the signal."""
        model = self.get_model(sparsity)
        return {
            "signal": lambda _, rng: self._sample_signal(model, n, rng),
            "n": model.round_size(n),
            "rng": self._create_generator(),
        }

    def detect_matrix_input(self, n: int) -> bool:
        """Test whether the denoiser refuses a vector of length `n`, and accepts a matrix."""
        rng = self._create_generator()
        signal = self._sample_signal(self.get_model(self.model.sparsity), n, rng)
        return detect_shape(CheckedDenoiser(self.denoise, rng), signal) != signal.shape

    def fit_posterior_mean(self, sparsity: float) -> PosteriorMean:
        signal = self._describe_prior(sparsity, DEFAULT_SIZE)
        if self.sampler is None and self.model.signal_source.name == "sparse":
            signal["signal"] = Mixture((1 - sparsity, sparsity), (0, 0), (0, 1))
        prior = resolve_prior(signal["signal"], signal["n"])
        return create_posterior_mean(prior, prior.tabulate(_PRIOR_SAMPLE_COUNT, signal["rng"]))

    def prepare(self, sparsities: list[float]) -> Self:
        """Return a copy with what every run at these `sparsities` shares."""
        if not self.is_bayes:
            needs_matrix = self.call(DenoiserAmp.detect_matrix_input, DEFAULT_SIZE)
            return replace(self, needs_matrix=needs_matrix)
        means = {value: self.call(DenoiserAmp.fit_posterior_mean, value) for value in sparsities}
        return replace(self, posterior_means=means)

    def _get_denoiser(self, sparsity: float) -> Any:
        return self.posterior_means[sparsity] if self.is_bayes else self.denoise

    def predict_errors(self, n: int, step_count: int) -> Prediction:
        """Return the state evolution of signals of length `n`."""
        model = self.model
        result = compute_state_evolution(
            self._get_denoiser(model.sparsity),
            ratio=model.get_row_count(model.round_size(n)) / model.round_size(n),
            noise_var=model.noise_var,
            iterations=step_count,
            samples=min(_SIGNAL_COUNT * n, _PRIOR_SAMPLE_COUNT),
            **self._describe_prior(model.sparsity, n),
        )
        return Prediction(result.mse, result.mse_error)

    def predict_transition(self, sparsity: float, sample_count: int) -> PhaseTransition:
        prior = self._describe_prior(sparsity, DEFAULT_SIZE)
        return find_phase_transition(self._get_denoiser(sparsity), samples=sample_count, **prior)

    def sample_measurements(
        self, law: Any, n: int, ratio: float, noise_var: float, sparsity: float, rng: Any
    ) -> _Measurements:
        signal = self._sample_signal(self.get_model(sparsity), n, rng)
        row_count = max(1, int(ratio * signal.size))
        noise = math.sqrt(noise_var) * rng.standard_normal(row_count)
        matrix = rectangular(law, row_count, signal.size, rng=rng)
        return _Measurements(matrix, signal, noise, matrix @ signal.ravel() + noise)

    def iterate_errors(
        self, measurements: _Measurements, sparsity: float, rng: np.random.Generator
    ) -> Iterator[float]:
        """Yield the mean squared error after each step, until AMP has converged or diverged."""
        denoiser = CheckedDenoiser(self._get_denoiser(sparsity), rng)
        shape, signal = measurements.signal.shape, measurements.signal.ravel()

        def create_map(sigma: float) -> Custom:
            def denoise(v: np.ndarray) -> np.ndarray:
                return denoiser(v.reshape(shape), sigma).ravel()

            def compute_divergence(v: np.ndarray) -> float:
                step_size = _DIVERGENCE_STEP * sigma / math.sqrt(v.size)
                probes = sample_sign_probes(1, v.size, rng)
                return estimate_divergence(denoise, v, probes, step_size)

            return Custom(denoise, compute_divergence)

        iterates = iterate_linear_amp(measurements.matrix, measurements.y, create_map, rng)
        power = signal @ signal / signal.size
        for estimate in itertools.islice(iterates, 0, None, 2):
            difference = estimate - signal
            yield (error := float(difference @ difference) / signal.size)
            if not _MIN_ERROR * power < error < _MAX_ERROR * power:
                return


@dataclass(frozen=True, kw_only=True)
class DenoiserMse(Observable):
    """The mean squared error of `amp` after `step_count` steps. `limits` is indexed by n."""

    amp: DenoiserAmp
    step_count: int
    limits: Mapping[int, float]

    def bind(self, code: dict[str, Any]) -> Self:
        return replace(self, amp=self.amp.bind(code))

    def _run(self, law: Any, n: int, rng: Any) -> tuple[np.ndarray, _Measurements]:
        model = self.amp.model
        measurements = self.amp.sample_measurements(
            law, n, model.ratio, model.noise_var, model.sparsity, rng
        )
        iterator = self.amp.iterate_errors(measurements, model.sparsity, rng)
        errors = list(itertools.islice(iterator, self.step_count))
        return np.pad(errors, (0, self.step_count - len(errors)), "edge"), measurements

    def measure_errors(self, law: Any, n: int, rng: Any) -> np.ndarray:
        return self._run(law, n, rng)[0]

    def measure(self, law: Any, n: int, rng: Any) -> list[float]:
        errors, (_, signal, noise, y) = self._run(law, n, rng)
        noise_var = self.amp.model.noise_var
        # The energies of y and of the noise have known means, so they are control variates.
        y_energy = np.mean(y**2) / (np.vdot(signal, signal) / y.size + noise_var)
        return [errors[-1], self.limits[n], y_energy - 1, np.mean(noise**2) / noise_var - 1]


def create_denoiser_amp(denoiser: Any, model: Any, seed: int, user_code: Any) -> DenoiserAmp:
    """Return the prepared experiment. A user's sampler stays in the worker, as "signal"."""
    if user_code.has_role("signal"):
        model = attrs.evolve(model, signal="sparse")
    is_bayes = isinstance(denoiser, str) and denoiser == BAYES
    amp = DenoiserAmp(model=model, seed=seed, is_bayes=is_bayes, isolation=user_code)
    return amp.prepare([model.sparsity])

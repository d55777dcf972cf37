"""Empirical moments of the iterates of symmetric AMP and of the entrywise iteration."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ampverify import specs
from ampverify.amp import StateEvolution, entrywise_amp, symmetric_amp, symmetric_state_evolution
from ampverify.ensembles import wigner
from ampverify.ensembles.laws import as_law
from ampverify.ensembles.matrices import get_diagonal_variance
from ampverify.errors import InputError, ResourceLimitError
from ampverify.exact.evolution import compute_gaussian_moment, compute_polynomial_state_evolution
from ampverify.functions import Function, as_function
from ampverify.studies.observable import Observable
from ampverify.studies.study import Study
from ampverify.studies.user_code import UserCode
from ampverify.studies.worker_requests import resolve_code
lazy from ampverify.exact.moments import N, asymptotics, compute_empirical_variance, exact_moment

QUANTILE_PROBABILITIES = (np.arange(41) + 0.5) / 41  # an odd number, so that one is the median


def _compute_empirical_moment(x: np.ndarray, order: int) -> np.ndarray:
    """Products are many times faster than `x ** order`."""
    square = x * x
    return np.vecdot(*{2: (x, x), 3: (square, x), 4: (square, square)}[order]) / x.shape[-1]


@dataclass(frozen=True, kw_only=True)
class IterateMoment(Observable):
    """An empirical moment of the last iterate. Iterates have the shape (..., steps, n)."""

    moment: int
    step_count: int
    quantile_index: int = -1  # of the iterate whose quantiles `summarize_run` returns

    def sample_iterates(self, law: Any, n: int, rng: Any) -> np.ndarray:
        raise NotImplementedError

    def predict_variances(self, n: int, path_count: int, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def summarize_run(self, law: Any, n: int, rng: Any) -> np.ndarray:
        """Return each iterate's mean square, and then the quantiles of one iterate."""
        z = self.sample_iterates(law, n, rng)
        quantiles = np.quantile(z[..., self.quantile_index, :], QUANTILE_PROBABILITIES, axis=-1)
        return np.concatenate([_compute_empirical_moment(z, 2), quantiles.T], axis=-1)

    def _build_rows(
        self, iterates: np.ndarray, limit: Any, start_value: float, diagonal_variance: float
    ) -> np.ndarray:
        """The first iterate is W times a constant, so two of its moments are known at every n."""
        first, last = iterates[..., 0, :], iterates[..., -1, :]
        expected_square = start_value**2 * (1 + (diagonal_variance - 1) / first.shape[-1])
        controls = first.mean(axis=-1), _compute_empirical_moment(first, 2) - expected_square
        value = _compute_empirical_moment(last, self.moment)
        return np.stack(np.broadcast_arrays(value, limit, *controls), axis=-1)


@dataclass(frozen=True, kw_only=True)
class SymmetricMoment(IterateMoment):
    """Symmetric AMP, started from all ones. `limits` holds the limit at each n, if it is exact."""

    function: Any = None
    limits: Mapping[int, float] = field(default_factory=dict)

    def bind(self, code: dict[str, Any]) -> Self:
        return replace(self, function=resolve_code(code, "function"))

    def _list_functions(self) -> list[Function]:
        return [as_function(self.function)] * (self.step_count - 1)

    def _sample_evolution(self, n: int, path_count: int, rng: Any) -> StateEvolution:
        return symmetric_state_evolution(
            np.ones(n), self._list_functions(), rng=rng, chains=1, paths=path_count
        )

    def supports_batches(self) -> bool:
        """A user's function that may draw from np.random needs a seed for each replicate."""
        return as_function(self.function).batched

    def compute_exact_limit(self, n: int) -> float | None:
        """Return the limit of the moment, or None if state evolution has to be sampled."""
        if self.moment % 2:
            return 0.0
        evolution = self._sample_evolution(n, 1, 0)
        if evolution.covariance_error[-1, -1] != 0:
            return None
        return float(compute_gaussian_moment(self.moment, evolution.covariance[-1, -1]))

    def sample_iterates(self, law: Any, n: int, rng: Any) -> np.ndarray:
        return symmetric_amp(wigner(law, n, rng=rng), 1.0, self._list_functions(), rng=rng).outputs

    def predict_variances(self, n: int, path_count: int, rng: np.random.Generator) -> np.ndarray:
        return self._sample_evolution(n, path_count, rng).covariance.diagonal()

    def _sample_limit(self, n: int, rng: np.random.Generator) -> float:
        return compute_gaussian_moment(self.moment, self.predict_variances(n, 1, rng)[-1])

    def measure(self, law: Any, n: int, rng: Any) -> np.ndarray:
        z = self.sample_iterates(law, n, rng)
        limit: Any = self.limits.get(n)
        # Each replicate samples its own state evolution, so the interval includes that error.
        if limit is None and self.is_batched:
            limit = [self._sample_limit(n, generator) for generator in rng.generators]
        elif limit is None:
            limit = self._sample_limit(n, rng)
        return self._build_rows(z, limit, 1, get_diagonal_variance(law))


@dataclass(frozen=True, kw_only=True)
class EntrywiseMoment(IterateMoment):
    """The first `step_count` steps of the entrywise polynomial iteration, with exact values."""

    polynomials: tuple[tuple[Any, ...], ...]

    def sample_iterates(self, law: Any, n: int, rng: Any) -> np.ndarray:
        return entrywise_amp(wigner(law, n, rng=rng, diagonal=0), self.polynomials)[..., 1:, :]

    def predict_variances(self, n: int, path_count: int, rng: np.random.Generator) -> np.ndarray:
        steps = range(1, self.step_count + 1)
        return np.array([_compute_variance(self.polynomials[:step]) for step in steps])

    def measure(self, law: Any, n: int, rng: Any) -> np.ndarray:
        limit = float(compute_gaussian_moment(self.moment, _compute_variance(self.polynomials)))
        start_value = float(sum(self.polynomials[0]))
        return self._build_rows(self.sample_iterates(law, n, rng), limit, start_value, 0)

    def compute_exact(self, statistic: str, law: Any, sizes: np.ndarray) -> list[float] | None:
        """Return the bias or the variance at each size, or None if it is not tractable."""
        try:
            expression = _derive_expression(self.polynomials, self.moment, statistic)
        except ResourceLimitError:
            return None
        if expression is None:
            return None
        entry_moments = {
            symbol: as_law(law).moment(int(symbol.name.removeprefix("mu_")))
            for symbol in expression.free_symbols - {N}
        }
        expression = expression.subs(entry_moments)
        return [abs(float(expression.subs(N, int(n)))) for n in sizes]


@functools.lru_cache(maxsize=64)
def _compute_variance(polynomials: Any) -> float:
    return float(compute_polynomial_state_evolution(polynomials)[1])


@functools.lru_cache(maxsize=8)
def _derive_expression(polynomials: Any, moment: int, statistic: str) -> Any:
    if statistic == "bias":
        mean = exact_moment(polynomials, moment)
        return mean - asymptotics(mean).limit
    return compute_empirical_variance(polynomials, moment) if statistic == "variance" else None


def create_iterate_moment(study: Study, user_code: UserCode | None) -> IterateMoment:
    """Return the observable of a study of `function` or `polynomials`."""
    if study.polynomials is not None:
        polynomials = tuple(map(tuple, study.polynomials))
        return EntrywiseMoment(
            polynomials=polynomials,
            moment=study.moment,
            step_count=len(polynomials),
            is_batched=True,
        )
    observable = SymmetricMoment(moment=study.moment, step_count=study.steps, isolation=user_code)
    if user_code is None:
        function = study.function
        if isinstance(function, str):
            function = specs.parse_recipe(function)
        if not callable(function):
            raise InputError(f"function={study.function!r} must be a recipe, or file.py:name")
        observable = replace(observable, function=function)
    limits = {n: observable.call(SymmetricMoment.compute_exact_limit, n) for n in study.sizes}
    return replace(
        observable,
        limits={n: limit for n, limit in limits.items() if limit is not None},
        is_batched=observable.call(SymmetricMoment.supports_batches),
    )

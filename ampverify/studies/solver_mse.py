"""A solver's mean squared error on the gate's problems."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ampverify.ensembles import rectangular
from ampverify.errors import TargetError
from ampverify.isolation.worker_pool import MalformedResultError, UndecidableError
from ampverify.models import Model
from ampverify.models.design_matrices import DenseMatrix
from ampverify.models.experiment import call_function, run_solver
from ampverify.models.problem import Problem
from ampverify.stats.streams import Stream
from ampverify.studies import worker_requests
from ampverify.studies.observable import Observable
from ampverify.studies.user_code import UserCode

OWN_LAW = "model's matrix"  # stands for the law of a matrix that has no independent entries
_PROBE_COUNT = 8  # problems that must agree on a value before it counts as constant
_MAX_CONSTANT_DIFFERENCE = 1e-12  # relative; a signal's fixed energy differs by rounding
_STREAM_LABEL = "prediction"  # part of a seed


@contextmanager
def _name_cell_in_errors(law: Any, n: int) -> Iterator[None]:
    try:
        yield
    except (MalformedResultError, UndecidableError) as failure:
        raise TargetError(f"with law={law!r} and n={n}: {failure}") from None


def _are_constant(values: list[Any]) -> bool:
    return all(
        np.shape(value) == np.shape(values[0])
        and np.allclose(value, values[0], _MAX_CONSTANT_DIFFERENCE, 0)
        for value in values
    )


@dataclass(frozen=True, kw_only=True)
class SolverMse(Observable):
    """The error after `step_count` steps, against a reference.

    The reference is `limits[n]`, or else the user's prediction for each problem, or else the same
    solver on a Gaussian matrix. `is_linear` holds for y = A x + noise with independent entries.
    """

    user_code: UserCode
    model: Model
    is_linear: bool
    step_count: int
    limits: Mapping[int, float] = field(default_factory=dict)

    def _iterate_problems(
        self, laws: list[Any], n: int, rng: np.random.Generator
    ) -> Iterator[tuple[Problem, float]]:
        """Yield one problem for each law, all with one signal, and a control variate."""
        model: Any = self.user_code.bind_model(self.model)
        if not self.is_linear:
            seed = int(rng.integers(2**63))
            for law in laws:
                entry_law = None if law == OWN_LAW else law
                yield model.sample_problem(n, np.random.default_rng(seed), entry_law), 0.0
            return
        # `Model.sample_problem` does not return the noise, whose energy is the control variate.
        signal = model.sample_signal(n, rng)
        row_count, shape = model.get_row_count(signal.size), model.get_signal_shape(n)
        noise, seed = rng.standard_normal(row_count), int(rng.integers(2**32))
        values = model.compute_injected_values(signal)
        for law in laws:
            matrix = rectangular(law, row_count, signal.size, rng=rng).toarray()
            y = matrix @ signal + math.sqrt(model.noise_var) * noise
            problem = Problem(DenseMatrix(matrix), y, signal, shape, values, seed)
            yield problem, float(np.mean(noise**2)) - 1

    def _solve(self, problem: Problem) -> np.ndarray:
        model = self.user_code.bind_model(self.model)
        trajectory = run_solver(self.user_code.get_pool(), model, problem, self.step_count)
        return model.compute_errors(trajectory) * np.mean(np.abs(problem.get_signal()) ** 2)

    def _predict(self, problem: Problem) -> float:
        arguments, values = {"iterations": self.step_count}, problem.get_injected_values()
        errors = call_function(self.user_code.get_pool(), "prediction", arguments, values)
        if errors.ndim != 1 or not errors.size or not np.isfinite(errors[-1]):
            raise MalformedResultError(
                f"the prediction returned {np.array2string(errors.ravel(), 200, threshold=6)} "
                f"with shape={errors.shape}, not one finite error for each iteration"
            )
        return float(errors[-1])

    def precompute_predictions(self, law: Any, sizes: list[int], seed: int) -> Self:
        """Return a copy with the prediction at each size at which no replicate can change it."""
        names = self.user_code.call(worker_requests.list_keywords, "prediction")
        if "signal" in names or "rng" in names:
            return self
        stream, limits = Stream(seed, _STREAM_LABEL), {}
        for n in sizes:
            generators = map(stream.child(n).create_generator, range(_PROBE_COUNT))
            with _name_cell_in_errors(law, n):
                problems = [next(self._iterate_problems([law], n, rng))[0] for rng in generators]
                named = [name for name in names if name in problems[0].values]
                if all(_are_constant([p.values[name] for p in problems]) for name in named):
                    # The two calls have different global seeds, so a Monte Carlo result differs.
                    predictions = list(map(self._predict, problems[:2]))
                    if _are_constant(predictions):
                        limits[n] = predictions[0]
        return replace(self, limits=limits)

    def measure_errors(self, law: Any, n: int, rng: np.random.Generator) -> np.ndarray:
        with _name_cell_in_errors(law, n):
            return self._solve(next(self._iterate_problems([law], n, rng))[0])

    def measure(self, law: Any, n: int, rng: np.random.Generator) -> list[float]:
        with _name_cell_in_errors(law, n):
            problems = self._iterate_problems([law, "gaussian"], n, rng)
            problem, control_variate = next(problems)
            error = self._solve(problem)[-1]
            if n in self.limits:
                return [error, self.limits[n], control_variate, 0]
            if self.user_code.has_role("prediction"):
                return [error, self._predict(problem), control_variate, 0]
            return [error, 0 if law == OWN_LAW else self._solve(next(problems)[0])[-1], 0, 0]

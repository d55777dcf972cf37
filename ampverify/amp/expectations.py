"""The Gaussian expectations that one step of state evolution needs, exactly or by sampling.

Both classes take the functions f_1, f_2, ... in turn. For f_t and the covariance of Z_1..Z_t they
return E <f_t, u> for u = start (if any), f_1, ..., f_t, and E div_s f_t for each s.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np

from ampverify.amp.quadrature import compute_expectation, compute_product_expectation
from ampverify.errors import require_count, require_memory
from ampverify.functions import Function, Mixed, Separable
from ampverify.functions.batching import evaluate_batch_with_divergence
from ampverify.functions.scalars import Scalar
from ampverify.stats.streams import wrap_generators
from ampverify.tensors.vectors import as_vector

_MAX_ATOMS = 32  # each atom costs one quadrature for each pair of steps
# A mean over 2^17 coordinates has a relative error near 0.3%.
# The limit on paths bounds the time of a function that is called once for each.
_MIN_COORDINATES, _MAX_PATHS = 2**17, 1024


class Expectations(Protocol):
    def extend(
        self, function: Function, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...


class MonteCarloExpectations:
    """Averages over paths Z_1, Z_2, ... that are extended one step at a time."""

    def __init__(
        self,
        n: int,
        start: np.ndarray | None,
        steps: int,
        paths: int | None,
        rng: np.random.Generator,
    ) -> None:
        """By default, there are enough `paths` to sample `_MIN_COORDINATES` coordinates."""
        path_count = (
            min(_MAX_PATHS, 1 + _MIN_COORDINATES // n)
            if paths is None
            else require_count("paths", paths)
        )
        require_memory(16 * path_count * n * (steps + 2), f"sampling {steps} steps with n={n}")
        self._rng, self._start_count = rng, int(start is not None)
        self._paths = np.empty((steps, path_count, n))
        self._outputs = np.empty((self._start_count + steps, path_count, n))
        self._outputs[: self._start_count] = start

    def extend(self, function: Function, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        paths, outputs = (
            self._paths[: len(covariance)],
            self._outputs[: self._start_count + len(covariance)],
        )
        past, cross = covariance[:-1, :-1], covariance[:-1, -1]
        regression = np.linalg.lstsq(past, cross, rcond=1e-12)[0]
        self._rng.standard_normal(out=paths[-1])
        residual_variance = max(covariance[-1, -1] - cross @ regression, 0)
        paths[-1] = np.tensordot(np.append(regression, np.sqrt(residual_variance)), paths, 1)
        generators = wrap_generators([self._rng] * paths.shape[1])
        outputs[-1], divergences = evaluate_batch_with_divergence(
            function, paths.swapaxes(0, 1), generators
        )
        return np.tensordot(outputs, outputs[-1]) / len(divergences), divergences.mean(axis=0)


@dataclass(frozen=True)
class _Output:
    """scalar(weights . Z + shift) + offset; of the start, only the offset."""

    scalar: Scalar | None
    weights: np.ndarray
    shift: np.ndarray
    offset: np.ndarray
    mean: np.ndarray  # of the scalar, at each atom
    derivative: np.ndarray


class QuadratureExpectations:
    """Quadrature for separable functions, where the coordinates fall into a few atoms.

    `counts` says how many coordinates each atom has. `encode_side` turns side information into a
    row (a, b) for each atom, meaning the value a + b G, with one standard normal G a coordinate.
    """

    def __init__(
        self, counts: np.ndarray, encode_side: Callable[[Any], np.ndarray], start: Any
    ) -> None:
        self._counts, self._encode_side = counts, encode_side
        self._outputs: list[_Output] = []
        if start is not None:
            zeros, offset = np.zeros(counts.size), encode_side(start)
            self._outputs.append(_Output(None, np.empty(0), 0 * offset, offset, zeros, zeros))

    @classmethod
    def create_if_applicable(
        cls, n: int, start: np.ndarray | None, functions: list[Function]
    ) -> QuadratureExpectations | None:
        """Group the coordinates into atoms, if the functions and their side information allow."""
        mixed = [f for f in functions if isinstance(f, Mixed) and isinstance(f.map, Separable)]
        if len(mixed) < len(functions):
            return None
        sides = [0.0 if start is None else start, *(v for f in mixed for v in (f.shift, f.offset))]
        atoms = np.zeros(n, int)
        for side in sides:
            values, codes = np.unique(as_vector(side, n, "side information"), return_inverse=True)
            _, first, atoms, counts = np.unique(atoms * values.size + codes, True, True, True)
            if counts.size > _MAX_ATOMS:
                return None
        return cls(counts, lambda v: np.outer(as_vector(v, n, "side")[first], [1, 0]), start)

    def extend(self, function: Function, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mixed = cast(Mixed, function)
        scalar = cast(Separable, mixed.map).scalar
        weights, shift = mixed.get_row_weights(len(covariance)), self._encode_side(mixed.shift)
        variance = weights @ covariance @ weights
        mean, derivative = (
            np.array(
                [compute_expectation(f, scalar.breakpoints, a, variance + b * b) for a, b in shift]
            )
            for f in (scalar, scalar.derivative)
        )
        new = _Output(scalar, weights, shift, self._encode_side(mixed.offset), mean, derivative)
        self._outputs.append(new)
        products = [
            self._counts @ _compute_output_product(old, new, covariance) for old in self._outputs
        ]
        return np.array(products), weights * (self._counts @ derivative)


def _compute_output_product(old: _Output, new: _Output, covariance: np.ndarray) -> np.ndarray:
    """E old new, at each atom."""
    total = np.sum(old.offset * new.offset, axis=1)
    for f, offset in ((old, new.offset), (new, old.offset)):  # Stein's lemma gives E f G
        total += f.mean * offset[:, 0] + f.derivative * f.shift[:, 1] * offset[:, 1]
    if old.scalar and new.scalar:
        weights = np.array(
            [np.pad(old.weights, (0, len(covariance) - old.weights.size)), new.weights]
        )
        noise = weights @ covariance @ weights.T
        for atom, (means, loadings) in enumerate(np.stack([old.shift, new.shift], axis=2)):
            joint = noise + np.outer(loadings, loadings)
            total[atom] += compute_product_expectation(old.scalar, new.scalar, means, joint)
    return total

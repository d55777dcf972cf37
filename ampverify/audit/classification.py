"""The check `class`: the function class that a denoiser appears to be in, if it is Lipschitz.

Statement numbers refer to "On Universality of Non-Separable Approximate Message Passing
Algorithms".
"""

import math
from typing import NamedTuple

import numpy as np

from ampverify.audit import lipschitz
from ampverify.audit.denoiser import SIZES, IsolatedDenoiser
from ampverify.stats.results import CheckResult

_RELATIVE_TOLERANCE = 1e-4  # the rounding error of float32 code stays below it
_COMMUTATOR_TOLERANCE = 0.03  # nested finite differences cross a few kinks
_JACOBIAN_STEP = 1e-5  # in units of sigma; short, so that few kinks are crossed
_MIN_OUTPUT_CHANGE = 1e-7  # in units of sigma; above the rounding error of a fast transform
_PERTURBED_INPUT_COUNT = 32
_PERTURBATION = 4  # in units of sigma; enough to leave the dead zone of a threshold
_AVERAGING_STEP = 0.3  # in units of sigma a coordinate; long enough to average over rounding
_MAX_LIPSCHITZ_GROWTH = 2  # from the smallest size to the largest, where sqrt(n) gives 4
_MIN_STEEPNESS = 4  # a local slope this many times the averaged one is reported in its place
_MEASUREMENT_REMARK = "the verdict rests on the measurements alone"


class _FunctionClass(NamedTuple):
    """A structure, and the statement that covers the Lipschitz functions that have it."""

    description: str
    statement: str | None = None


class _Influence(NamedTuple):
    """The largest number of outputs that one input changes, and whether it is only its own."""

    output_count: int
    is_separable: bool


def _is_close(
    actual: np.ndarray, expected: np.ndarray, tolerance: float = _RELATIVE_TOLERANCE
) -> bool:
    return bool(np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(actual))


class _Probe:
    """The denoiser, with a fixed random state, near one noisy signal `v` of length `n`."""

    def __init__(self, denoiser: IsolatedDenoiser, n: int, rng: np.random.Generator) -> None:
        self.denoiser, self.n, self.rng = denoiser, n, rng
        self.signal = denoiser.sample_signal(n, rng)
        self.sigma = 0.5 * math.sqrt(np.mean(self.signal**2))
        self.v = self.signal + self.sample_noise()
        self.output = self(self.v)

    def __call__(self, v: np.ndarray) -> np.ndarray:
        return self.denoiser.denoise(v, self.sigma, seed=0)

    def sample_noise(self) -> np.ndarray:
        return self.sigma * self.rng.standard_normal(self.n)

    def measure_influence(self) -> _Influence:
        output_count, is_separable = 0, True
        for index in self.rng.choice(self.n, _PERTURBED_INPUT_COUNT, replace=False):
            perturbed = self.v.copy()
            perturbed[index] += self.sigma * self.rng.choice([-_PERTURBATION, _PERTURBATION])
            changes = np.abs(self(perturbed) - self.output)
            changed_indices = np.flatnonzero(changes > _MIN_OUTPUT_CHANGE * self.sigma)
            output_count = max(output_count, changed_indices.size)
            is_separable = is_separable and set(changed_indices) <= {index}
        return _Influence(output_count, is_separable)

    def is_spectral(self) -> bool:
        """Test whether the denoiser commutes with rotations of the rows and of the columns."""
        side = math.isqrt(self.n)
        left, right = np.linalg.qr(self.rng.standard_normal((2, side, side)))[0]

        def rotate(x: np.ndarray) -> np.ndarray:
            return (left @ x.reshape(side, side) @ right).ravel()

        return _is_close(rotate(self.output), self(rotate(self.v)))

    def is_additive(self) -> bool:
        """Test whether changes to disjoint coordinates add up, as they do for K g(v)."""
        change, mask = self.sample_noise(), self.rng.random(self.n) < 0.5
        total = self(self.v + change * mask) + self(self.v + change * ~mask)
        return _is_close(total, self.output + self(self.v + change))

    def has_commuting_jacobians(self) -> bool:
        """Test whether two Jacobians commute, as those of K g(K' v) do for an orthogonal K."""
        other, direction = self.signal + self.sample_noise(), self.sample_noise()

        def apply_jacobian(point: np.ndarray, vector: np.ndarray) -> np.ndarray:
            step = _JACOBIAN_STEP * vector
            return (self(point + step) - self(point - step)) / (2 * _JACOBIAN_STEP)

        product = apply_jacobian(self.v, apply_jacobian(other, direction))
        reversed_product = apply_jacobian(other, apply_jacobian(self.v, direction))
        return bool(product.any()) and _is_close(product, reversed_product, _COMMUTATOR_TOLERANCE)

    def estimate_lipschitz_constant(self) -> float:
        """Return a lower bound from steps that are comparable to the noise."""
        step_norm = _AVERAGING_STEP * self.sigma * math.sqrt(self.n)
        return max(
            lipschitz.estimate_by_power_iteration(self, self.v, direction, step_norm)
            for direction in (self.sample_noise(), np.ones(self.n), self.v)
        )

    def search_near_signal(self) -> lipschitz.SegmentResult:
        """Search between two noisy signals, where AMP evaluates the denoiser."""
        return lipschitz.search_segment(self, self.v, self.signal + self.sample_noise(), self.sigma)

    def search_multiples(self, first: float, last: float) -> lipschitz.SegmentResult:
        """Search from `first * v` to `last * v`, which crosses a threshold on any norm."""
        return lipschitz.search_segment(self, first * self.v, last * self.v, self.sigma)


def _identify_class(small: _Probe, large: _Probe) -> _FunctionClass:
    small_count = small.measure_influence().output_count
    large_count, is_separable = large.measure_influence()
    if is_separable and not large_count:
        return _FunctionClass("constant on these inputs")
    if is_separable:
        return _FunctionClass("separable", "Example 2.8")
    if large.is_spectral():
        return _FunctionClass("spectral", "Proposition 2.19")
    if large_count < small.n / 2 and large_count <= 2 * small_count:
        description = f"local, one input moving up to {large_count} outputs"
        return _FunctionClass(description, "Proposition 2.14")
    if large.is_additive():
        description = "anisotropic, a matrix after a separable map"
        return _FunctionClass(description, "Proposition 2.17 if it is generic")
    if large.has_commuting_jacobians():
        description = "anisotropic, separable in another basis"
        return _FunctionClass(description, "Proposition 2.17 if that basis is generic")
    return _FunctionClass("in no class that the paper covers")


def _search_segments(smallest: _Probe, largest: _Probe) -> list[lipschitz.SegmentResult]:
    """Most searches use the smallest size, where a call is cheapest.

    The ends are no simple fractions, so that no grid point lies exactly on the origin.
    """
    return [
        smallest.search_near_signal(),
        smallest.search_multiples(-1 / math.pi, 1),  # through the origin
        smallest.search_multiples(1, 8 * math.pi),  # across thresholds above the signal
        smallest.search_multiples(-8 * math.pi, -1 / math.pi),
        largest.search_near_signal(),
    ]


def _describe_violation(violation: lipschitz.Violation) -> str:
    match violation.cause:
        case "jump":
            return f"it is discontinuous, with a jump of {violation.magnitude:.2g}"
        case "cusp":
            return f"its slope reaches {violation.magnitude:.2g} and grows as the step shrinks"
        case "growth":
            return f"its slope reaches {violation.magnitude:.2g} and grows with the input"


def check_class(denoiser: IsolatedDenoiser, rng: np.random.Generator) -> CheckResult:
    """Name the class of `denoiser`, and cite its statement only if the denoiser is Lipschitz.

    Theorem 2.9 needs one Lipschitz constant for all inputs and sizes. After a jump or a cusp the
    other checks decide alone, as for a denoiser in no covered class. A slope that grows with the
    input or with n is inconclusive, since they cannot measure beyond their inputs and sizes.
    """
    smallest, middle, largest = (_Probe(denoiser, n, rng) for n in SIZES)
    first_estimate = smallest.estimate_lipschitz_constant()
    estimate = largest.estimate_lipschitz_constant()
    if not _is_close(smallest(smallest.v), smallest.output):
        summary = "is not classified: two calls with one input and one seed differ"
        return CheckResult("class", "pass", f"{summary}, so {_MEASUREMENT_REMARK}")
    function_class = _identify_class(middle, largest)
    summary = f"appears {function_class.description}"

    growth = lipschitz.find_superlinear_growth(smallest, smallest.v, smallest.sample_noise())
    if growth:
        summary += f", but {_describe_violation(growth)}, so no theorem applies"
        return CheckResult("class", "inconclusive", summary)
    if estimate > _MAX_LIPSCHITZ_GROWTH * max(first_estimate, 1):
        summary += (
            f", but its slope is {estimate:.2f} at n={largest.n}, up from {first_estimate:.2f} "
            f"at n={smallest.n}, so no theorem applies"
        )
        return CheckResult("class", "inconclusive", summary, estimate)
    searches = _search_segments(smallest, largest)
    if violations := [search.violation for search in searches if search.violation]:
        summary += f", but {_describe_violation(violations[0])}, so no theorem applies"
        return CheckResult("class", "pass", f"{summary} and {_MEASUREMENT_REMARK}")

    local_slope = max(search.lipschitz_bound for search in searches)
    if local_slope > _MIN_STEEPNESS * estimate:
        estimate = local_slope
    if function_class.statement:
        summary += f" ({function_class.statement})"
    return CheckResult("class", "pass", f"{summary}; Lipschitz estimate {estimate:.2f}", estimate)

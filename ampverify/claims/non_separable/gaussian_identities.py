"""Lemmas F.3 to F.5: Stein's lemma, Wick's rule and hypercontractivity, by exact quadrature."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy.special import roots_hermitenorm

from ampverify import strategies
from ampverify import tensors as t
from ampverify.bcp import Composition
from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.ensembles import ThreePoint, TwoPoint
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult

Monomials = tuple[tuple[float, int, int], ...]  # (c, i, j) is c x^i y^j
FiniteLaw = TwoPoint | ThreePoint
TOLERANCE = 1e-10  # relative rounding error of the quadrature


@recipe
class Stein:
    """A polynomial of two variables with the given correlation. A `law` replaces the Gaussian."""

    polynomial: Monomials
    correlation: float = 0.0
    law: FiniteLaw | None = None


@recipe
class Tails:
    polynomial: Monomials
    law: FiniteLaw | None = None


@recipe
class Wick:
    """T[xi_(labels[0]), xi_(labels[1]), ...] at n = 2."""

    tensor: t.Tensor
    labels: tuple[int, ...]
    law: FiniteLaw | None = None


def _iterate_quadrature_points(
    law: FiniteLaw | None, size: int, degree: int
) -> Iterator[tuple[float, np.ndarray]]:
    """Weights and points that integrate polynomials of the given degree in each entry."""
    if isinstance(law, ThreePoint):
        nodes = np.array([-1, 0, 1]) / math.sqrt(law.density)
        weights = np.array([law.density / 2, 1 - law.density, law.density / 2])
    elif law:
        nodes, weights = np.array(law.values), np.array([1 - law.probability, law.probability])
    else:
        nodes, weights = roots_hermitenorm(degree // 2 + 1)
    for node_indices in map(list, itertools.product(range(nodes.size), repeat=size)):
        yield math.prod(weights[node_indices] / weights.sum()), nodes[node_indices]


def _evaluate_polynomial(polynomial: Monomials, x: float, y: float) -> float:
    return sum(c * x**i * y**j for c, i, j in polynomial)


def _check_equality(name: str, left: np.ndarray | float, right: np.ndarray | float) -> CheckResult:
    error = float(np.max(np.abs(left - right) / (1 + np.abs(right))))
    return make_exact_result(
        error < TOLERANCE,
        f"the sides of {name} differ by {error:.1e}",
        error,
        ruled_out=f"a relative difference above {TOLERANCE:g}",
        values={"magnitude": float(np.max(np.abs(right)))},
    )


def _check_stein(case: Stein) -> CheckResult:
    sigma = np.array([[1, case.correlation], [case.correlation, 1]])
    x_derivative = tuple((c * i, i - 1, j) for c, i, j in case.polynomial if i)
    y_derivative = tuple((c * j, i, j - 1) for c, i, j in case.polynomial if j)
    left, right = np.zeros(2), np.zeros(2)
    for weight, point in _iterate_quadrature_points(
        case.law, 2, 1 + max(i + j for _, i, j in case.polynomial)
    ):
        x = np.linalg.cholesky(sigma) @ point
        left += weight * x * _evaluate_polynomial(case.polynomial, *x)
        right += (
            weight
            * sigma
            @ [_evaluate_polynomial(x_derivative, *x), _evaluate_polynomial(y_derivative, *x)]
        )
    return _check_equality("(F.26)", left, right)


def _check_tails(case: Tails) -> CheckResult:
    """(F.30) names no constants. It follows from |p|_q <= (q - 1)^(k/2) |p|_2, which does."""
    degree = max(i + j for _, i, j in case.polynomial)
    points = [
        (w, _evaluate_polynomial(case.polynomial, *x))
        for w, x in _iterate_quadrature_points(case.law, 2, 8 * degree)
    ]
    weights, values = np.transpose(points)
    centred = values - weights @ values
    norms = {q: (weights @ centred**q) ** (1 / q) for q in (2, 4, 6, 8)}
    bound_fraction = max(norms[q] / ((q - 1) ** (degree / 2) * norms[2] + 1e-9) for q in (4, 6, 8))
    return make_exact_result(
        bound_fraction <= 1,
        f"the moments reach {bound_fraction:.2f} of their bound",
        bound_fraction,
        ruled_out="a moment above its bound",
        values={"magnitude": float(norms[2])},
    )


def _check_wick(case: Wick) -> CheckResult:
    labels, order = sorted(set(case.labels)), len(case.labels)
    mean = 0.0
    for weight, point in _iterate_quadrature_points(
        case.law, 2 * len(labels), max(map(case.labels.count, labels))
    ):
        *first, last = (point.reshape(-1, 2)[labels.index(label)] for label in case.labels)
        mean += weight * case.tensor.apply(first) @ last
    tensors: tuple[Any, ...] = (t.OfOrder(case.tensor, order), *map(t.GaussianVector, case.labels))
    paired = Composition(tensors, (tuple(range(order)), *((k,) for k in range(order))))
    return _check_equality("(F.28)", mean, paired.mean(2))


def check_case(case: Stein | Tails | Wick, context: Context) -> CheckResult:
    if isinstance(case, Stein):
        return _check_stein(case)
    return _check_tails(case) if isinstance(case, Tails) else _check_wick(case)


def has_effect(case: Stein | Tails | Wick, context: Context) -> bool:
    """The right side is not 0."""
    values = check_case(case, context).values
    return values is not None and values["magnitude"] > TOLERANCE


_TERM = st.tuples(st.sampled_from([1.0, -2.0, 0.5]), st.integers(0, 3), st.integers(0, 3))
_POLYNOMIALS = st.lists(_TERM, min_size=1, max_size=3).map(tuple)
_LABELS = st.lists(st.integers(0, 1), min_size=4, max_size=4).map(tuple)
_CUBIC, _TWO_POINT_LAW = ((1.0, 3, 0), (0.5, 1, 1)), TwoPoint(0.001)
_NEARLY_GAUSSIAN_LAW = ThreePoint(1 / 3)  # it has the Gaussian moments up to the fifth

CLAIM = Claim(
    id="gaussian-identities",
    source="Lemmas F.3-F.5",
    statement="Gaussian vectors obey Stein's lemma and Wick's rule, and their polynomials have "
    "hypercontractive moments.",
    formulas=(
        r"\mathbb{E}[X g(X)] = \Sigma\,\mathbb{E} \nabla g(X)",
        r"\mathbb{E}\,T[\xi_{\sigma(1)}, \ldots, \xi_{\sigma(d)}] = \sum_{\tau} \sum_{i} T[i]"
        r" \prod_{(a, b) \in \tau} \mathbf{1}\{i_a = i_b\}",
        r"\|p - \mathbb{E} p\|_q \le (q - 1)^{k/2} \|p - \mathbb{E} p\|_2",
    ),
    case_type=Stein | Tails | Wick,
    check=check_case,
    explicit_examples=lambda _: [Stein(_CUBIC, 0.6), Tails(_CUBIC), Wick(t.Overlap(), (0,) * 6)],
    controls={
        "Stein's lemma for a two-point law": Stein(_CUBIC, 0.6, _TWO_POINT_LAW),
        "Stein's lemma for a law with five Gaussian moments": Stein(
            ((1.0, 5, 0),), law=_NEARLY_GAUSSIAN_LAW
        ),
        "Wick's rule for a law with five Gaussian moments": Wick(
            t.Diagonal(), (0,) * 6, _NEARLY_GAUSSIAN_LAW
        ),
        "the tails of a two-point law": Tails(_CUBIC, _TWO_POINT_LAW),
        "Wick's rule for a two-point law": Wick(t.Diagonal(), (0,) * 4, _TWO_POINT_LAW),
    },
    cases=st.builds(Stein, _POLYNOMIALS, st.sampled_from([0.0, 0.6, -0.9]))
    | st.builds(Tails, _POLYNOMIALS)
    | st.builds(Wick, strategies.tensors(), _LABELS),
    drawn_case_count=30,
    has_effect=has_effect,
)

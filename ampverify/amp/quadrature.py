"""Gaussian expectations of piecewise smooth functions, by Gauss-Legendre panels."""

import math
from collections.abc import Callable

import numpy as np

from ampverify.functions.scalars import Scalar

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_NODE_BASIS, _DENSITY = np.array([_NODES**0, 1 + _NODES]), _WEIGHTS[None] / math.sqrt(2 * math.pi)
_BLOCK_SIZE = 48  # means at once, so that every array stays in cache
_MAX_NEGLIGIBLE_CORRELATION = 1e-14  # some tens of float64 roundings
# Panel edges in standard deviations. The Gaussian mass beyond 12 is below 1e-32.
_EDGES = np.array([-12, -9, -6.5, -4.5, -3, -2, -1, 0, 1, 2, 3, 4.5, 6.5, 9, 12])


def _build_quadrature_rule(cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a standard normal, with extra panel edges along the last axis."""
    fixed = np.broadcast_to(_EDGES, (*cuts.shape[:-1], _EDGES.size))
    edges = np.sort(np.concatenate([fixed, np.clip(cuts, _EDGES[0], _EDGES[-1])], axis=-1))
    half = np.diff(edges) / 2
    # As matrix products: broadcasting along an axis of 12 is several times slower.
    nodes = np.stack([edges[..., :-1], half], axis=-1).reshape(-1, 2) @ _NODE_BASIS
    weights = np.exp(-0.5 * nodes * nodes)
    weights *= half.reshape(-1, 1) @ _DENSITY
    return nodes.reshape(*cuts.shape[:-1], -1), weights.reshape(*cuts.shape[:-1], -1)


def compute_expectation(
    f: Callable[[np.ndarray], np.ndarray],
    breakpoints: tuple[float, ...],
    mean: float | np.ndarray,
    variance: float,
) -> np.ndarray:
    """E f(X) for X ~ N(mean, variance), for each mean."""
    centre = np.asarray(mean, float)
    if variance <= 0:
        return f(centre)
    deviation = math.sqrt(variance)
    cuts = (np.array(breakpoints) - centre[..., None]) / deviation
    is_in_range = (np.abs(np.atleast_2d(cuts)) < _EDGES[-1]).any(
        axis=0
    )  # the rest add empty panels
    nodes, weights = _build_quadrature_rule(cuts[..., is_in_range])
    nodes *= deviation
    nodes += centre[..., None]
    return np.vecdot(weights, f(nodes))


def compute_product_expectation(
    f: Scalar, g: Scalar, means: np.ndarray, covariance: np.ndarray
) -> float:
    """E f(X) g(Y) for jointly Gaussian X and Y."""
    scale = np.sqrt(np.abs(covariance.diagonal())).prod()
    # Odd functions make iterates that are independent, up to rounding.
    if covariance[0, 0] <= 0 or abs(covariance[0, 1]) <= _MAX_NEGLIGIBLE_CORRELATION * scale:
        factors = zip((f, g), means, covariance.diagonal(), strict=True)
        return float(math.prod(compute_expectation(h, h.breakpoints, *law) for h, *law in factors))
    regression_slope = covariance[0, 1] / covariance[0, 0]
    residual_variance = covariance[1, 1] - regression_slope * covariance[0, 1]

    def evaluate_integrand(x: np.ndarray) -> np.ndarray:
        centres = np.ravel(means[1] + regression_slope * (x - means[0]))
        blocks = (centres[k : k + _BLOCK_SIZE] for k in range(0, centres.size, _BLOCK_SIZE))
        inner = np.concatenate(
            [compute_expectation(g, g.breakpoints, block, residual_variance) for block in blocks]
        )
        return f(x) * inner.reshape(x.shape)

    # Seen from X, a kink of g is blurred over a width that shrinks as the correlation nears 1.
    smoothing_width = math.sqrt(max(residual_variance, 0))
    kinks = [point + k * smoothing_width for point in g.breakpoints for k in (-4, 0, 4)]
    cuts = (*f.breakpoints, *(means[0] + (kink - means[1]) / regression_slope for kink in kinks))
    return float(compute_expectation(evaluate_integrand, cuts, means[0], covariance[0, 0]))

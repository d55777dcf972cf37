"""Moments of a standardised `scipy.stats` distribution, free of cancellation."""

import itertools
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.stats
from scipy.integrate import IntegrationWarning, quad

# Central moments are expanded in raw moments, which SciPy often has in closed form, as the first
# choice if the mean is within this many standard deviations of 0.
_MAX_MEAN_IN_STDS = 2
# The expansion is rejected if its terms exceed their sum by this factor, since SciPy integrates
# raw moments to a relative error of 1.5e-8.
_MAX_CANCELLATION = 100
# A tail too heavy for direct summation needs closed-form raw moments, which allow a larger factor.
_MAX_FALLBACK_CANCELLATION = 10_000
# SciPy's skewness and kurtosis of some continuous laws lose (mean / std)^4 in relative accuracy.
_MAX_MEAN_IN_STDS_FOR_KURTOSIS = 10
# Quadrature is split at these distances from the mean, in standard deviations, to find the mass.
_BREAKPOINTS = (-64, -16, -4, -1, 0, 1, 4, 16, 64)
_QUADRATURE_TOLERANCE = 1e-8  # SciPy's densities are about this accurate at large shape parameters
_QUADRATURE_INTERVAL_LIMIT = 200  # SciPy's default of 50 is too few for a singular density
_INITIAL_HALF_WIDTH_IN_STDS = 8  # of the summation window, which doubles until the sum converges
_MAX_HALF_WIDTH = 2**21  # a wider window takes seconds
_SUMMATION_TOLERANCE = 1e-10


def _expand_raw_moments(
    distribution: Any, mean: float, std: float, k: int, max_cancellation: float = _MAX_CANCELLATION
) -> float | None:
    """Return moment `k` by the binomial theorem, or None if that would be inaccurate."""
    try:
        with warnings.catch_warnings(action="error"):  # SciPy warns if it does not converge
            raw_moments = [distribution.moment(j) for j in range(k + 1)]
    except IntegrationWarning, RuntimeWarning:
        return None
    if not np.isfinite(raw_moments).all():
        return math.nan
    terms = [math.comb(k, j) * raw_moments[j] * (-mean) ** (k - j) for j in range(k + 1)]
    if sum(map(abs, terms)) > max_cancellation * max(abs(sum(terms)), std**k):
        return None
    return float(sum(terms) / std**k)


def _integrate_moment(distribution: Any, mean: float, std: float, k: int) -> float | None:
    """Return moment `k` of a continuous distribution, or None if the integral fails."""

    def compute_integrand(z: float) -> float:
        density = distribution.pdf(mean + std * z)
        return std * density * np.float64(z) ** k if density else 0.0

    lower, upper = ((bound - mean) / std for bound in distribution.support())
    bounds = [lower, *(z for z in _BREAKPOINTS if lower < z < upper), upper]
    options = {"epsrel": _QUADRATURE_TOLERANCE, "limit": _QUADRATURE_INTERVAL_LIMIT}
    try:
        with (
            warnings.catch_warnings(action="error", category=IntegrationWarning),
            np.errstate(over="ignore"),
        ):
            intervals = itertools.pairwise(bounds)
            return math.fsum(quad(compute_integrand, *ends, **options)[0] for ends in intervals)
    except IntegrationWarning:
        return None


def _sum_moment(distribution: Any, mean: float, std: float, k: int) -> float | None:
    """Return moment `k` of a distribution on the integers, or None if the sum does not converge."""
    lower, upper = distribution.support()
    centre, half_width = round(mean), math.ceil(_INITIAL_HALF_WIDTH_IN_STDS * std)
    previous_magnitude = math.inf
    while half_width <= _MAX_HALF_WIDTH:
        values = np.arange(max(lower, centre - half_width), min(upper, centre + half_width) + 1)
        terms = distribution.pmf(values) * ((values - mean) / std) ** k
        magnitude = np.abs(terms).sum()
        if abs(magnitude - previous_magnitude) <= _SUMMATION_TOLERANCE * magnitude:
            return float(terms.sum())
        previous_magnitude, half_width = magnitude, 2 * half_width
    return None


def compute_standardised_moment(distribution: Any, mean: float, std: float, k: int) -> float:
    """Return E ((X - `mean`) / `std`)^k for a frozen `distribution` with loc=0 and scale=1."""
    if k <= 2:
        return (1.0, 0.0, 1.0)[k]
    family = distribution.dist
    if hasattr(family, "xk"):  # rv_discrete(values=(xk, pk)), whose values need not be integers
        return float(family.pk @ ((family.xk - mean) / std) ** k)
    is_discrete = isinstance(family, scipy.stats.rv_discrete)
    is_near_origin = abs(mean) <= _MAX_MEAN_IN_STDS * std
    if k <= 4 and (is_discrete or abs(mean) <= _MAX_MEAN_IN_STDS_FOR_KURTOSIS * std):
        skewness, excess_kurtosis = distribution.stats("sk")
        return float(skewness if k == 3 else excess_kurtosis + 3)
    compute_directly = _sum_moment if is_discrete else _integrate_moment
    methods: list[Callable[..., float | None]]
    if k % 2 and np.isinf(distribution.support()).all():
        methods = [compute_directly]  # in SciPy's integral, two divergent tails would cancel
    elif is_near_origin:
        methods = [_expand_raw_moments, compute_directly]
    else:
        fallback = partial(_expand_raw_moments, max_cancellation=_MAX_FALLBACK_CANCELLATION)
        methods = [compute_directly, fallback]
    for method in methods:
        moment = method(distribution, mean, std, k)
        if moment is not None:
            return moment
    return math.nan

"""The error of linear AMP at each step, for any denoiser."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
lazy from matplotlib import pyplot, ticker

from ampverify.amp.fixed_points import FixedPoint, find_fixed_points
from ampverify.amp.risk import Risk, compute_standard_error, create_risk
from ampverify.amp.state_evolution import MAX_STEPS
from ampverify.errors import ResourceLimitError, require_count, require_within
from ampverify.stats.streams import Seed

_SEPARABLE_SAMPLE_COUNT = 2**20  # the sparsity of a sampler is then known to about 0.3%
# In units of the signal. Below the minimum, rounding would swamp the noise, so the risk is taken
# to be proportional to the variance. Above the maximum, the iteration has diverged.
_MIN_SIGMA, _MAX_SIGMA = 1e-12, 1e50
_MAX_PRINTED_STEPS = 12


@dataclass(frozen=True, eq=False)
class DenoiserEvolution:
    """The result of `compute_state_evolution`. It prints as a table.

    Attributes
    ----------
    mse, mse_error : numpy.ndarray
        Entry t - 1 is the mean squared error per coordinate after step t, and its standard
        error. Both are infinite once the iteration has diverged.
    sigma : numpy.ndarray
        Entry t - 1 is the noise level that the denoiser receives at step t.
    ratio, noise_var : float
        The arguments of `compute_state_evolution`.
    fixed_points : tuple of FixedPoint
        Every stable and unstable fixed point, by increasing noise level. They are computed on
        first use.

    Examples
    --------
    >>> import ampverify, scipy.stats
    >>> result = ampverify.compute_state_evolution(
    ...     "bayes", scipy.stats.norm(), ratio=1, noise_var=0.5, iterations=3
    ... )
    >>> [(round(point.mse, 3), point.is_stable) for point in result.fixed_points]
    [(0.5, True)]
    """

    mse: np.ndarray
    mse_error: np.ndarray
    sigma: np.ndarray
    ratio: float
    noise_var: float
    _risk: Risk = field(repr=False)

    @cached_property
    def fixed_points(self) -> tuple[FixedPoint, ...]:
        return find_fixed_points(self._risk, self.ratio, self.noise_var)

    def __repr__(self) -> str:
        settings = f"ratio={self.ratio:g}, noise_var={self.noise_var:g}"
        lines = [f"State evolution at {settings}, by {self._risk.method}"]
        lines.append(f"{'step':>4}  {'mse':>10}  {'error':>7}")
        indices = np.linspace(0, self.mse.size - 1, min(self.mse.size, _MAX_PRINTED_STEPS))
        for index in indices.round().astype(int):
            lines.append(f"{index + 1:4}  {self.mse[index]:10.4g}  {self.mse_error[index]:7.1e}")
        for point in self.fixed_points:
            stability = "stable" if point.is_stable else "unstable"
            value = f"mse {point.mse:.4g} +- {point.mse_error:.1g}"
            lines.append(f"{stability} fixed point: {value}, slope {point.slope:.3f}")
        return "\n".join(lines if self.fixed_points else [*lines, "no fixed point"])

    def plot(self, axes: Any = None) -> Any:
        """Draw the error against the step on matplotlib `axes`, or new ones, and return them."""
        axes = axes or pyplot.subplots(layout="constrained")[1]
        steps, margins = np.arange(1, self.mse.size + 1), 2 * self.mse_error
        [line] = axes.semilogy(steps, self.mse, marker=".", label="state evolution")
        colour = line.get_color()
        with np.errstate(invalid="ignore"):  # after divergence
            band = self.mse - margins, self.mse + margins
        axes.fill_between(steps, *band, color=colour, alpha=0.2, linewidth=0)
        for point in self.fixed_points:
            if point.mse > 0:
                stability, style = ("stable", "--") if point.is_stable else ("unstable", ":")
                label = f"{stability} fixed point"
                axes.axhline(point.mse, color=colour, linestyle=style, linewidth=1, label=label)
        axes.set(xlabel="step", ylabel="mean squared error")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        axes.legend(frameon=False)
        return axes


def _iterate_chain(chain: Any, ratio: float, noise_var: float, step_count: int) -> np.ndarray:
    """Return the chain's error before the first step, and after each."""
    errors, scale = np.full(step_count + 1, np.inf), math.sqrt(chain.power)
    errors[0] = chain.power
    for step in range(step_count):
        sigma = math.sqrt(noise_var + errors[step] / ratio)
        if sigma > _MAX_SIGMA * (scale or 1):
            break
        resolved_sigma = max(sigma, _MIN_SIGMA * (scale or 1))
        errors[step + 1] = chain.evaluate(resolved_sigma) * (sigma / resolved_sigma) ** 2
        chain.resample_noise()
    return errors


def compute_state_evolution(
    denoise: Any,
    signal: Any,
    *,
    ratio: float,
    noise_var: float,
    iterations: int,
    n: int | None = None,
    samples: int | None = None,
    rng: Seed = 0,
) -> DenoiserEvolution:
    """Predict the error of AMP at each step, for measurements y = A x + noise.

    AMP starts from x = 0, and the entries of A have variance 1/m. Each step denoises the signal
    plus Gaussian noise of variance ``noise_var + mse / ratio``. A denoiser that is found to be
    separable is integrated by quadrature, and any other by Monte Carlo.

    Parameters
    ----------
    denoise : callable or "bayes"
        ``denoise(v, sigma)`` returns the estimate. ``"bayes"`` is the posterior mean of a prior
        whose coordinates are independent, and distributed as those of `signal`.
    signal : array, scipy.stats distribution, Mixture, callable or str
        The signal itself, the law of its coordinates, ``sampler(n, rng)``, or a signal name or
        file as the audit takes it.
    ratio : float
        The number of measurements over the number of unknowns, m/n.
    noise_var : float
        The variance of the noise in each measurement.
    iterations : int
        The number of steps, at most 1,000.
    n : int, optional
        The length of a sampled signal. The default is 4,096.
    samples : int, optional
        The number of coordinates to sample. Four times as many halve the standard error. The
        default is 2^18, or 2^20 for a sampler with a separable denoiser.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    DenoiserEvolution
        The errors as `mse`, their standard errors, and the fixed points.

    Raises
    ------
    InputError
        If an argument has the wrong form, or the denoiser returns an invalid estimate.

    Examples
    --------
    >>> import numpy as np
    >>> import ampverify
    >>> def denoise(v, sigma):
    ...     return np.sign(v) * np.maximum(np.abs(v) - 1.4 * sigma, 0)
    >>> result = ampverify.compute_state_evolution(
    ...     denoise, "sparse", ratio=0.5, noise_var=0.0025, iterations=10
    ... )
    >>> result.mse[[0, -1]].round(3)
    array([0.041, 0.002])
    """
    require_within("ratio", ratio, Real, 1e-9, 1e9)
    require_within("noise_var", noise_var, Real, 0, 1e100)
    if require_count("iterations", iterations) > MAX_STEPS:
        raise ResourceLimitError(f"iterations={iterations} is past the limit of {MAX_STEPS}")
    ratio, noise_var = float(ratio), float(noise_var)
    risk = create_risk(denoise, signal, n, samples, rng, _SEPARABLE_SAMPLE_COUNT)
    runs = np.array([_iterate_chain(chain, ratio, noise_var, iterations) for chain in risk.chains])
    mse = runs.mean(axis=0)
    with np.errstate(invalid="ignore"):
        mse_error = np.where(np.isfinite(mse), compute_standard_error(runs), np.inf)
    sigma = np.sqrt(noise_var + mse[:-1] / ratio)
    return DenoiserEvolution(mse[1:], mse_error[1:], sigma, ratio, noise_var, risk)

"""The least number of measurements from which AMP recovers a noiseless signal.

Without noise, a step multiplies the variance sigma^2 by risk(sigma) / (sigma^2 ratio). The error
falls to 0 if that factor is below 1 at every sigma up to the first step's.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib import pyplot

from ampverify.amp.risk import Risk, compute_standard_error, create_risk
from ampverify.stats.streams import Seed

_SEPARABLE_SAMPLE_COUNT = 2**22  # a sampler's transition is then known to about 0.0003
# In units of the signal. Float32 code resolves the smallest. The largest is the first step's
# noise at ratio=0.001.
_INITIAL_LEVELS = np.logspace(-4, 1.5, 23)
_MAX_EXTRA_DECADES = 5
_MAX_SETTLED_GROWTH = 1.001  # of risk / sigma^2 over the last decade of sigma
_MIN_UNBOUNDED_GROWTH = 2  # an error that stays as the noise vanishes gives 100
_REFINEMENT_COUNT = 4  # each halves the grid around the critical noise level


@dataclass(frozen=True, eq=False)
class PhaseTransition:
    """The result of `find_phase_transition`. ``float()`` of it is `ratio`.

    Attributes
    ----------
    ratio, error : float
        The least m/n that recovers the signal, and its numerical error. `ratio` is infinite if
        the denoiser's error does not vanish with the noise.
    critical_sigma : float
        The noise level at which AMP stalls just below the transition. It is 0 if the error that
        remains there is arbitrarily small, as for soft thresholding.
    sigma, relative_risk : numpy.ndarray
        The noise levels that were tried, and the denoiser's mean squared error over sigma^2 at
        each. A step reduces the error where this is below m/n.

    Examples
    --------
    >>> import ampverify
    >>> round(ampverify.find_phase_transition(lambda v, sigma: v, "sparse").ratio, 3)
    1.0
    """

    ratio: float
    error: float
    critical_sigma: float
    sigma: np.ndarray
    relative_risk: np.ndarray

    def __float__(self) -> float:
        return self.ratio

    def __repr__(self) -> str:
        if math.isinf(self.ratio):
            return "No phase transition: the denoiser's error does not vanish with the noise"
        return f"Phase transition at m/n = {self.ratio:.4f} +- {self.error:.4f}"

    def plot(self, axes: Any = None) -> Any:
        """Draw `relative_risk` on matplotlib `axes`, or new ones, and return them."""
        axes = axes or pyplot.subplots(layout="constrained")[1]
        [line] = axes.semilogx(self.sigma, self.relative_risk, marker=".", label="denoiser")
        if math.isinf(self.ratio):
            axes.set_yscale("log")
        else:
            label = f"transition, m/n = {self.ratio:.3f}"
            axes.axhline(self.ratio, color=line.get_color(), linestyle="--", label=label)
        axes.set(xlabel="noise level sigma", ylabel="mean squared error / sigma^2")
        axes.legend(frameon=False)
        return axes


class _RelativeRiskCurve:
    """Each chain's risk / sigma^2, at the noise levels that have been added."""

    def __init__(self, risk: Risk) -> None:
        self._risk, self.chain_values = risk, dict[float, np.ndarray]()

    def add(self, sigma: float) -> float:
        """Evaluate the curve at `sigma`, and return the mean over chains."""
        if sigma not in self.chain_values:
            self.chain_values[sigma] = self._risk.evaluate(sigma) / sigma**2
        return float(self.chain_values[sigma].mean())

    def get_points(self) -> tuple[np.ndarray, np.ndarray]:
        sigmas = sorted(self.chain_values)
        return np.array(sigmas), np.array(list(map(self.add, sigmas)))

    def find_critical_index(self) -> tuple[int, float]:
        """Return the index of the point that limits recovery, and the least ratio.

        At a given ratio, AMP starts at sigma^2 = power / ratio and never meets a larger one.
        """
        sigmas, values = self.get_points()
        maxima, starting_ratios = np.maximum.accumulate(values), self._risk.power / sigmas**2
        if not (is_reached := maxima >= starting_ratios).any():
            return int(values.argmax()), float(maxima[-1])
        last = max(1, int(is_reached.argmax()))
        if maxima[last] == maxima[last - 1]:
            return int(values[:last].argmax()), float(maxima[last])
        pair = slice(last - 1, last + 1)  # the curve is still rising where AMP starts
        crossing = np.interp(0, maxima[pair] - starting_ratios[pair], maxima[pair])
        return last, float(crossing)


def find_phase_transition(
    denoise: Any, signal: Any, *, n: int | None = None, samples: int | None = None, rng: Seed = 0
) -> PhaseTransition:
    """Find the least m/n at which state evolution recovers a noiseless signal from x = 0.

    The result assumes that the denoiser's error does not fall as the noise grows.

    Parameters
    ----------
    denoise : callable or "bayes"
        ``denoise(v, sigma)``, or ``"bayes"`` for the posterior mean of a separable prior.
    signal : array, scipy.stats distribution, Mixture, callable or str
        The signal, in any form that `compute_state_evolution` takes.
    n : int, optional
        The length of a sampled signal. The default is 4,096.
    samples : int, optional
        The number of coordinates to sample. Four times as many halve the error. The default is
        2^18, or 2^22 for a sampler with a separable denoiser.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    PhaseTransition
        The ratio and its numerical error. ``float()`` of it is the ratio.

    Raises
    ------
    InputError
        If an argument has the wrong form, or the denoiser returns an invalid estimate.

    Examples
    --------
    >>> import ampverify
    >>> prior = ampverify.amp.Mixture(weights=(0.6, 0.4), means=(0, 0), deviations=(0, 1))
    >>> round(float(ampverify.find_phase_transition("bayes", prior)), 2)
    0.59
    """
    risk = create_risk(denoise, signal, n, samples, rng, _SEPARABLE_SAMPLE_COUNT)
    curve, levels = _RelativeRiskCurve(risk), math.sqrt(risk.power) * _INITIAL_LEVELS
    for sigma in levels:
        curve.add(sigma)
    smallest, previous = levels[0], curve.add(10 * levels[0])
    for _ in range(_MAX_EXTRA_DECADES):  # follow a curve that still rises as sigma falls
        if curve.add(smallest) <= _MAX_SETTLED_GROWTH * previous:
            break
        smallest, previous = smallest / 10, curve.add(smallest)
    if curve.add(smallest) > _MIN_UNBOUNDED_GROWTH * previous:
        return PhaseTransition(math.inf, 0.0, 0.0, *curve.get_points())

    index, ratio = curve.find_critical_index()
    grid_error = abs(curve.add(smallest) - previous)
    for _ in range(_REFINEMENT_COUNT):
        if index == 0:
            break
        sigmas = curve.get_points()[0]
        for neighbor in sigmas[index - 1 : index + 2 : 2]:
            curve.add(math.sqrt(neighbor * sigmas[index]))
        coarse_ratio, (index, ratio) = ratio, curve.find_critical_index()
        grid_error = abs(ratio - coarse_ratio)
    sigmas, values = curve.get_points()
    error = math.hypot(compute_standard_error(curve.chain_values[sigmas[index]]), grid_error)
    is_at_zero = values[0] >= ratio - error
    return PhaseTransition(ratio, error, 0.0 if is_at_zero else sigmas[index], sigmas, values)

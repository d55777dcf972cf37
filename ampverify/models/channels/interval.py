"""The base of the channels that reveal an interval for each real coordinate of A x + noise."""

import math

lazy import numpy as np
lazy from scipy import special

from ampverify.models.channels.channel import Channel

_LOG_NORMALIZER = math.log(2 * math.pi) / 2
_MAX_BOUND = 1e8  # stands for an infinite bound, in standard deviations


class IntervalChannel(Channel):
    def get_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the interval that each entry of the real array `y` stands for."""
        raise NotImplementedError

    def compute_score(
        self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        deviation = np.sqrt(variance + self.component_noise_var)
        lower, upper = (
            np.clip((bound - mean.view(float)) / deviation, -_MAX_BOUND, _MAX_BOUND)
            for bound in self.get_bounds(y.view(float))
        )
        # Reflect each interval into the lower tail, where `log_ndtr` keeps its precision.
        sign = np.where(lower + upper > 0, -1.0, 1.0)
        lower, upper = np.sort([sign * lower, sign * upper], axis=0)
        log_upper = special.log_ndtr(upper)
        log_mass = log_upper + np.log(-np.expm1(special.log_ndtr(lower) - log_upper))
        lower_ratio = np.exp(-(lower**2) / 2 - _LOG_NORMALIZER - log_mass)
        upper_ratio = np.exp(-(upper**2) / 2 - _LOG_NORMALIZER - log_mass)
        shift = lower_ratio - upper_ratio
        curvature = np.clip(shift**2 + upper * upper_ratio - lower * lower_ratio, 0, 1)
        return (sign * shift / deviation).view(self.dtype), curvature / deviation**2

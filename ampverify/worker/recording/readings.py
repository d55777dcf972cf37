"""What record and replay reports about one run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ampverify.worker.recording.lineage import COLUMNS
from ampverify.worker.recording.prober import Prober, get_magnitude
from ampverify.worker.recording.sites import Site

# The quantities that a reading can measure.
ONSAGER = "onsager"  # the coefficient subtracted from A x
ADJOINT_ONSAGER = "adjoint-onsager"  # the coefficient subtracted from A's
LINEAR_STEP = "linear-step"  # the weight of VAMP's linear step, relative to the extrinsic one
DIVERGENCE = "divergence"  # the mean slope of an extrinsic estimate
DAMPING_WEIGHT = "damping-weight"  # implied by the fixed point of an entirely linear solver
MEMORY = "memory"  # a coefficient b_ts of an iteration with full memory

FIXED_POINT = 0  # in place of a step number

# An error is relative to the coefficient, unless that passes on less than this fraction of the
# memory from step to step. The tolerance is then absolute.
MIN_LOOP_GAIN = 0.1
# The mean slope of a denoiser for a signal of density 0.1, to which a divergence is compared.
DIVERGENCE_SCALE = 0.2
_UNIT_SLOPE_TOLERANCE = 1e-3


class Reading(NamedTuple):
    """One coefficient at one step. `actual` is NaN if the coefficient exists but was not read.

    Under damping, every value from `lower` to `upper` belongs to some valid convention. `part`
    names a block or an entry of the coefficient, or is empty.
    """

    step: int
    quantity: str
    part: str
    actual: float
    expected: float
    scale: float
    lower: float
    upper: float

    @property
    def error(self) -> float:
        """The relative distance from the valid values."""
        return (self.actual - min(self.upper, max(self.lower, self.actual))) / self.scale


def create_reading(
    step: int, quantity: str, actual: float, expected: float, scale: float, part: str = ""
) -> Reading:
    expected = float(expected)
    return Reading(step, quantity, part, float(actual), expected, float(scale), expected, expected)


class SiteFit(NamedTuple):
    """The recursion at one site: query = f(result - memory @ coefficient).

    `jacobian` is the mean Jacobian of f, and `slope` its root mean square. `is_linear` means that
    the mean is the whole Jacobian. `coefficient` is None if it cannot affect the query or be
    perturbed, and NaN if the responses do not fit this form. `is_saturated` means that few
    coordinates respond.
    """

    jacobian: np.ndarray
    slope: float
    is_linear: bool
    is_saturated: bool = False
    coefficient: np.ndarray | None = None
    standard_error: float = 0.0
    is_separable: bool = True  # false if f was seen to couple rows

    @property
    def is_unread(self) -> bool:
        values = self.jacobian if self.coefficient is None else self.jacobian + self.coefficient
        return not np.isfinite(values).all()

    def invert_jacobian(self) -> np.ndarray:
        if self.jacobian.shape[1] == 1:
            return 1 / self.jacobian
        return np.linalg.pinv(np.nan_to_num(self.jacobian))


def has_linear_source(prober: Prober, site: Site, fits: dict[Site, SiteFit]) -> bool:
    """Whether the coefficient at `site` only measures the damping of a linear residual."""
    source = prober.get_source(site)
    if site.space != COLUMNS or source is None or source.space == COLUMNS:
        return False
    return fits[source].is_linear


def is_plain_residual(site: Site, fit: SiteFit) -> bool:
    """Whether the query is y - A x plus old values. Damping or a score would scale it."""
    slope = abs(get_magnitude(fit.jacobian))
    return site.space != COLUMNS and fit.is_linear and abs(slope - 1) < _UNIT_SLOPE_TOLERANCE


def get_quantity(prober: Prober, site: Site) -> str:
    is_one_sided = prober.run.tape.lineage.row_space == COLUMNS
    return ADJOINT_ONSAGER if site.space == COLUMNS and not is_one_sided else ONSAGER


def get_error_scale(reaction: float, fit: SiteFit) -> float:
    return max(abs(reaction), MIN_LOOP_GAIN / (fit.slope or 1))


def get_display_unit(
    prober: Prober, site: Site, fits: dict[Site, SiteFit], reaction: float
) -> float:
    """Return the factor that makes a coefficient positive, and dimensionless where possible.

    The memory of a linear site is a multiple of the residual, and the factor undoes that multiple.
    """
    previous = prober.get_previous(site)
    if fits[site].is_linear and site.space != COLUMNS and previous and fits[previous].is_linear:
        return -get_magnitude(fits[previous].jacobian) or 1.0
    return -1.0 if reaction < 0 else 1.0

"""The Lipschitz function of Lemma E.8, which takes quantiles close to given singular values."""

import numpy as np

from ampverify.functions.scalars import Scalar
from ampverify.specs import recipe


@recipe
class PiecewiseLinear(Scalar):
    """The interpolation of `values` at the increasing `knots`, which is constant outside them."""

    knots: tuple[float, ...]
    values: tuple[float, ...]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, self.knots, self.values)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        slopes = np.pad(np.diff(self.values) / np.diff(self.knots), 1)
        return slopes[np.searchsorted(self.knots, x)]

    @property
    def breakpoints(self) -> tuple[float, ...]:
        return self.knots


def fit_quantile_map(
    quantiles: np.ndarray, targets: np.ndarray, max_slope: float
) -> PiecewiseLinear:
    """Return g of (E.164): it is 0 at `quantiles[0]`, and rises towards each of the `targets`.

    Both arrays are sorted, and `targets[j]` is the target at `quantiles[j + 1]`.
    """
    values = [0.0]
    for target, step in zip(targets.tolist(), np.diff(quantiles).tolist(), strict=True):
        values.append(min(target, values[-1] + max_slope * step))
    return PiecewiseLinear(tuple(quantiles.tolist()), tuple(values))

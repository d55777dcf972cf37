"""Anisotropic maps (Proposition 2.17): separable in another basis."""

from typing import Any

import numpy as np

from ampverify.functions.maps import FusedDivergenceMap, Generators
from ampverify.functions.scalars import Scalar
from ampverify.specs import recipe
from ampverify.stats.moments import unwrap_scalar
from ampverify.tensors.transforms import Transform, apply_transform, compute_column_products


@recipe
class Anisotropic(FusedDivergenceMap):
    """The map K_outer g(K_inner' x), which is separable in another basis (Proposition 2.17).

    Parameters
    ----------
    outer : Transform
        The matrix K_outer, a recipe from `ampverify.tensors`.
    scalar : Scalar
        The function g.
    inner : Transform
        The matrix K_inner.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify import functions, tensors
    >>> basis = tensors.Rotated()
    >>> identity = Anisotropic(basis, functions.Polynomial(), basis)
    >>> np.allclose(identity(np.arange(4.0)), np.arange(4.0))
    True
    """

    outer: Transform
    scalar: Scalar
    inner: Transform

    def __call__(self, x: np.ndarray) -> np.ndarray:
        value = self.scalar.evaluate(apply_transform(self.inner, x, transposed=True))
        return apply_transform(self.outer, value)

    def value_and_divergence(self, x: np.ndarray, rng: Generators) -> tuple[np.ndarray, Any]:
        coordinates = apply_transform(self.inner, x, transposed=True)
        value, derivative = self.scalar.evaluate_with_derivative(coordinates)
        trace = np.vecdot(derivative, compute_column_products(self.inner, self.outer, x.shape[-1]))
        return apply_transform(self.outer, value), unwrap_scalar(trace)

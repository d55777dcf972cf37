"""The interface of a value of the `matrix` setting."""

from dataclasses import dataclass
from typing import Any, ClassVar

lazy import numpy as np

lazy from ampverify.models.design_matrices import DesignMatrix
lazy from ampverify.models.problem import MatrixEnsemble


@dataclass(frozen=True)
class MatrixFamily:
    """A law of matrices whose columns have a mean squared norm of 1.

    `dtype` is `float` or `complex`, and `condition` is the setting of that name.
    """

    dtype: type = float
    condition: float = 1.0

    suits_amp: ClassVar[bool] = True  # whether `linear` and `gamp` offer it
    suits_vamp: ClassVar[bool] = True
    is_iid: ClassVar[bool] = False
    has_entry_law: ClassVar[bool] = True  # whether `sample` uses its `law`
    row_multiple: ClassVar[int] = 1
    column_multiple: ClassVar[int] = 1

    def sample(self, m: int, n: int, rng: np.random.Generator, law: Any) -> DesignMatrix:
        """Return an m x n matrix, with the family's default entries if `law` is None."""
        raise NotImplementedError

    def describe_ensemble(self, m: int, n: int) -> MatrixEnsemble:
        return MatrixEnsemble(np.array([[1 / m]]))

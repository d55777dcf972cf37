"""y = A x + noise for AMP."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
lazy import numpy as np

from ampverify.errors import InputError
from ampverify.models.base import EstimatorChoice
from ampverify.models.measurement import MeasurementModel
from ampverify.models.setting import declare_setting
lazy from ampverify.models.design_matrices import DesignMatrix, LazyGaussianMatrix, OperatorMatrix

_OPERATOR_SIZE = 100_000  # resolves a 1% error in a coefficient
_MAX_SMALL_OPERATOR_SIZE = 2000  # the checks with wide margins store the matrix


@attrs.frozen(kw_only=True, slots=False)
class LinearModel(MeasurementModel):
    name = "linear"
    suggested_options: ClassVar[Mapping[str, Any] | None] = {}

    operators: bool = declare_setting(
        False,
        "Pass A as an operator with @ and .T. A real i.i.d. A is then Gaussian, which allows n "
        "above 10,000, by default 100,000, and resolves smaller errors.",
        value_type=bool,
        negation="arrays",
    )

    @property
    def _is_lazy(self) -> bool:
        return self.operators and self.matrix_family.is_iid and not self.complex

    def sample_matrix(self, n: int, rng: np.random.Generator, law: Any) -> DesignMatrix:
        if self._is_lazy and law is None:
            return LazyGaussianMatrix(self.get_row_count(n), n, rng)
        matrix = super().sample_matrix(n, rng, law)
        return OperatorMatrix(matrix) if self.operators else matrix

    def list_checks(self) -> list[str]:
        checks = [*super().list_checks(), *self.list_denoiser_checks()]
        if self.is_plain:
            checks += (
                ["effective-noise"] if self.complex else ["effective-noise", "state-evolution"]
            )
        return checks

    def select_estimator(self) -> EstimatorChoice | None:
        return EstimatorChoice("linear") if self.is_plain else None

    def validate_external_program(self) -> None:
        super().validate_external_program()
        if self.operators:
            raise InputError("command cannot be combined with operators=True")

    def choose_size(self, n: int | None) -> int:
        is_unstored = self._is_lazy or (self.operators and not self.matrix_family.has_entry_law)
        if not is_unstored:
            return super().choose_size(n)
        return self.round_size(n or (_OPERATOR_SIZE if self._is_lazy else self.get_default_size()))

    def choose_small_size(self, n: int | None) -> int:
        size = super().choose_small_size(n)
        return min(size, _MAX_SMALL_OPERATOR_SIZE) if self.operators else size

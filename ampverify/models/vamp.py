"""y = channel(A x) for VAMP, OAMP and EP, where A need only be rotationally invariant."""

from dataclasses import replace
from typing import ClassVar

import attrs

from ampverify.models.base import EstimatorChoice
from ampverify.models.generalized import GeneralizedModel
from ampverify.models.matrices import MatrixFamily
from ampverify.models.measurement import declare_matrix
from ampverify.models.setting import declare_setting


@attrs.frozen(kw_only=True, slots=False)
class VampModel(GeneralizedModel):
    name = "vamp"
    default_size = 600
    is_rotationally_invariant = True
    suggested_options: ClassVar = {}

    matrix: str = declare_matrix("ill-conditioned", lambda family: family.suits_vamp)
    condition: float = declare_setting(
        20, "The condition number of an ill-conditioned A.", value_type=float, limits=(1, 1e4)
    )

    @property
    def matrix_family(self) -> MatrixFamily:
        return replace(super().matrix_family, condition=self.condition)

    def select_estimator(self) -> EstimatorChoice | None:
        is_real_vector = self.columns == 1 and not self.complex
        has_spectrum = self.matrix_family.has_entry_law  # the fit needs distinct singular values
        is_supported = is_real_vector and has_spectrum and self.channel_type.is_additive
        return EstimatorChoice("vamp") if is_supported else None

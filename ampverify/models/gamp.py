"""y = channel(A x) for generalized AMP."""

from typing import ClassVar

from ampverify.models.base import EstimatorChoice
from ampverify.models.generalized import GeneralizedModel


class GampModel(GeneralizedModel):
    name = "gamp"
    suggested_options: ClassVar = {"channel": "sign"}

    def list_checks(self) -> list[str]:
        is_linear = self.is_plain and self.channel_type.is_additive
        return [*super().list_checks(), "effective-noise"] if is_linear else super().list_checks()

    def select_estimator(self) -> EstimatorChoice | None:
        name = self.channel_type.estimator_name
        is_supported = self.is_plain and (self.channel_type.is_additive or not self.complex)
        return EstimatorChoice(name) if name and is_supported else None

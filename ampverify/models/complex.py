"""The linear model, with complex data by default."""

import attrs

from ampverify.models.linear import LinearModel
from ampverify.models.measurement import declare_complex


@attrs.frozen(kw_only=True, slots=False)
class ComplexModel(LinearModel):
    name = "complex"
    suggested_options = None

    complex: bool = declare_complex(True)

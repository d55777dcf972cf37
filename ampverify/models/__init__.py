"""Problem families, one per file, and their registry.

These modules import NumPy lazily, so that the command line can list their settings without it.
"""

from ampverify.models.asymmetric import AsymmetricModel
from ampverify.models.base import EstimatorChoice, Model, StressLevel
from ampverify.models.complex import ComplexModel
from ampverify.models.gamp import GampModel
from ampverify.models.linear import LinearModel
from ampverify.models.setting import declare_setting
from ampverify.models.spiked import SpikedModel
from ampverify.models.symmetric import SymmetricModel
from ampverify.models.vamp import VampModel

__all__ = ["MODELS", "EstimatorChoice", "Model", "StressLevel", "declare_setting"]

# The first is the default.
MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        LinearModel,
        ComplexModel,
        VampModel,
        GampModel,
        SpikedModel,
        SymmetricModel,
        AsymmetricModel,
    )
}

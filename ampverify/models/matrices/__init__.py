"""The values of the `matrix` setting, one per file, and their registry."""

from ampverify.models.matrices.coupled import CoupledFamily
from ampverify.models.matrices.dct import DctFamily
from ampverify.models.matrices.family import MatrixFamily
from ampverify.models.matrices.iid import IidFamily
from ampverify.models.matrices.ill_conditioned import IllConditionedFamily

MATRIX_FAMILIES: dict[str, type[MatrixFamily]] = {
    "ill-conditioned": IllConditionedFamily,
    "iid": IidFamily,
    "coupled": CoupledFamily,
    "dct": DctFamily,
}

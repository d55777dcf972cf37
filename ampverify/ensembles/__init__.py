"""Entry laws, and random matrices that implement SciPy's `LinearOperator` interface.

The operators are imported lazily, so that the laws are available without numba or SciPy.
"""

from ampverify.ensembles.dense_block import DenseBlock, sample_dense_block
from ampverify.ensembles.laws import LAWS, Law, ThreePoint, TwoPoint, as_law
from ampverify.ensembles.specs import Haar, Rectangular, Spiked, Wigner
lazy from ampverify.ensembles.matrices import haar, rectangular, spiked, wigner
lazy from ampverify.ensembles.operator import Operator

__all__ = [
    "LAWS",
    "DenseBlock",
    "Haar",
    "Law",
    "Operator",
    "Rectangular",
    "Spiked",
    "ThreePoint",
    "TwoPoint",
    "Wigner",
    "as_law",
    "haar",
    "rectangular",
    "sample_dense_block",
    "spiked",
    "wigner",
]

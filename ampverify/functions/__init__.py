"""Functions for AMP to iterate, each with its divergence.

A *map* takes one vector. A *function* takes the history z_1, ..., z_t. Both are recipes that
work at whatever size their input has. The built-in ones also take a leading batch axis.
"""

from ampverify.functions.anisotropic import Anisotropic
from ampverify.functions.batching import batched
from ampverify.functions.history import Function, Mixed, Sum, as_function
from ampverify.functions.local import Graph, Line, Local, RandomGraph, Square
from ampverify.functions.maps import Custom, Map, Separable
from ampverify.functions.polynomials import TensorPolynomial, Term
from ampverify.functions.scalars import Clip, Polynomial, Relu, Scalar, Sine, SoftThreshold, Tanh
from ampverify.functions.spectral import Spectral

__all__ = [
    "Anisotropic",
    "Clip",
    "Custom",
    "Function",
    "Graph",
    "Line",
    "Local",
    "Map",
    "Mixed",
    "Polynomial",
    "RandomGraph",
    "Relu",
    "Scalar",
    "Separable",
    "Sine",
    "SoftThreshold",
    "Spectral",
    "Square",
    "Sum",
    "Tanh",
    "TensorPolynomial",
    "Term",
    "as_function",
    "batched",
]

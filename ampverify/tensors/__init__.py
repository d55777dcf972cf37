"""Families of vectors, matrices and tensors in n, and networks over them and W."""

from ampverify.tensors.fixed_order import (
    IDENTITY,
    Contracted,
    Explicit,
    Matrix,
    Member,
    OfOrder,
    Scaled,
    Transposed,
)
from ampverify.tensors.gluings import Gluing
from ampverify.tensors.networks import Network
from ampverify.tensors.structured import Alternating, Diagonal, Overlap, Tensor, Transformed
from ampverify.tensors.transforms import Aligned, Banded, Flat, Rotated, Transform
from ampverify.tensors.vectors import GaussianVector, LowRank, PeriodicVector, Spike, Vector

__all__ = [
    "IDENTITY",
    "Aligned",
    "Alternating",
    "Banded",
    "Contracted",
    "Diagonal",
    "Explicit",
    "Flat",
    "GaussianVector",
    "Gluing",
    "LowRank",
    "Matrix",
    "Member",
    "Network",
    "OfOrder",
    "Overlap",
    "PeriodicVector",
    "Rotated",
    "Scaled",
    "Spike",
    "Tensor",
    "Transform",
    "Transformed",
    "Transposed",
    "Vector",
]

"""Hypothesis strategies for everything that ampverify can build.

They draw structure, never seeds or matrix entries, and return recipes that print as code.
"""

from ampverify.strategies.closure import bcp_sets, members, near_misses, patterns
from ampverify.strategies.ensembles import ensembles, laws, rectangulars, wigners
from ampverify.strategies.functions import (
    anisotropic_maps,
    lipschitz_functions,
    lipschitz_scalars,
    local_maps,
    separable_maps,
    spectral_maps,
    tensor_polynomials,
)
from ampverify.strategies.graphs import gluings, networks
from ampverify.strategies.tensors import (
    FUNCTION_CLASSES,
    FunctionClass,
    tensors,
    transforms,
    vectors,
)
from ampverify.strategies.trees import coloured_trees, labelled_trees, polynomial_iterations, trees

__all__ = [
    "FUNCTION_CLASSES",
    "FunctionClass",
    "anisotropic_maps",
    "bcp_sets",
    "coloured_trees",
    "ensembles",
    "gluings",
    "labelled_trees",
    "laws",
    "lipschitz_functions",
    "lipschitz_scalars",
    "local_maps",
    "members",
    "near_misses",
    "networks",
    "patterns",
    "polynomial_iterations",
    "rectangulars",
    "separable_maps",
    "spectral_maps",
    "tensor_polynomials",
    "tensors",
    "transforms",
    "trees",
    "vectors",
    "wigners",
]

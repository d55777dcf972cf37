"""Polynomial AMP as a sum of tensor networks (Lemmas 4.4 and F.2)."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ampverify.functions import TensorPolynomial
from ampverify.tensors import Network, PeriodicVector, Vector


@dataclass(frozen=True)
class OpenTree:
    """`coefficient` W^`power` T[children, .], as in Definition F.1."""

    coefficient: float
    power: int
    tensor: Any
    children: tuple[OpenTree, ...] = ()


def _apply_polynomial(
    polynomial: TensorPolynomial, history: list[list[OpenTree]]
) -> list[OpenTree]:
    constant = polynomial.constant
    if not isinstance(constant, Vector):
        constant = PeriodicVector((constant,)) if constant else None
    trees = [OpenTree(1.0, 0, constant)] if constant else []
    for term in polynomial.terms:
        if max(term.lags) < len(history):
            for children in itertools.product(*(history[-1 - lag] for lag in term.lags)):
                weight = term.coefficient * math.prod(child.coefficient for child in children)
                trees.append(OpenTree(weight, 0, term.tensor, children))
    return trees


def unroll_amp(
    start: Vector, polynomials: Sequence[TensorPolynomial], onsager: np.ndarray
) -> list[list[OpenTree]]:
    """For each z_t of (2.1), the trees whose vector values add up to it."""
    inputs, outputs = [[OpenTree(1.0, 0, start)]], [[OpenTree(1.0, 1, start)]]
    for t, polynomial in enumerate(polynomials, start=1):
        inputs.append(_apply_polynomial(polynomial, outputs))
        corrections = [
            replace(tree, coefficient=-onsager[t, s] * tree.coefficient)
            for s in np.flatnonzero(onsager[t])
            for tree in inputs[s]
        ]
        outputs.append([replace(tree, power=1) for tree in inputs[t]] + corrections)
    return outputs


def join_trees(first: OpenTree, second: OpenTree) -> tuple[float, Network]:
    """(F.12): the inner product of two trees, as a coefficient and a network."""
    vertices: list[Any] = []
    edges: list[tuple[int, int, int]] = []

    def add_tree(tree: OpenTree) -> int:
        vertex_index = len(vertices)
        vertices.append(tree.tensor)
        for child in tree.children:  # the edge to the parent comes last, as the output leg must
            edges.append((vertex_index, add_tree(child), child.power))
        return vertex_index

    edges.append((add_tree(first), add_tree(second), first.power + second.power))
    return first.coefficient * second.coefficient, Network(tuple(vertices), tuple(edges))

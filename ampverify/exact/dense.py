"""Tensors, network values and matrix ensembles written out densely from their definitions.

These are references for small n. They use neither diagrams nor the cumulant expansion.
"""

import itertools
from functools import cache
from typing import Any

import numpy as np
import opt_einsum

from ampverify import tensors as t
from ampverify.ensembles import TwoPoint, as_law
from ampverify.errors import InputError
from ampverify.tensors.grid import get_grid_shape


def build_dense_matrix(transform: t.Transform, n: int) -> np.ndarray:
    """Return the n x n array of a transform."""
    if isinstance(transform, t.Banded):
        bands = enumerate(transform.weights, start=transform.shift)
        return np.sum([weight * np.roll(np.eye(n), k, axis=0) for k, weight in bands], axis=0)
    return transform.build(n)


def _build_alternating_tensor(n: int, order: int) -> np.ndarray:
    tensor = np.zeros((n,) * order)
    rows, columns = get_grid_shape(n)
    for js in itertools.product(range(rows), repeat=order // 2):
        for ks in itertools.product(range(columns), repeat=order // 2):
            # X[j1, k1] X[j2, k1] X[j2, k2] ... X[j1, k_last]
            cells = [(js[(a + 1) // 2 % len(js)], ks[a // 2]) for a in range(order)]
            tensor[tuple(j + rows * k for j, k in cells)] = columns ** (1 - order / 2)
    return tensor


def build_dense_tensor(family: Any, n: int, order: int) -> np.ndarray:
    """Return the array with `order` axes of length n of a structured family or a member."""
    match family:
        case t.Vector():
            return family.build(n)
        case t.Diagonal(weights):
            return build_dense_tensor(t.Overlap((0,), weights), n, order)
        case t.Overlap(shifts, weights):
            tensor = np.zeros((n,) * order)
            for i, weight in enumerate(weights.build(n)):
                tensor[tuple((i + shifts[k % len(shifts)]) % n for k in range(order))] = weight
            return tensor
        case t.Transformed(transform, weights):
            matrix = build_dense_matrix(transform, n)
            legs = [operand for k in range(order) for operand in (matrix, [k, order])]
            return opt_einsum.contract(weights.build(n), [order], *legs, range(order))
        case t.Alternating():
            return _build_alternating_tensor(n, order)
    return build_dense_member(family, n)


def build_dense_member(tensor: Any, n: int) -> np.ndarray:
    """Return the array of a tensor of fixed order."""
    match tensor:
        case t.Vector():
            return tensor.build(n)
        case t.OfOrder(family, order):
            return build_dense_tensor(family, n, order)
        case t.Matrix(transform):
            return build_dense_matrix(transform, n)
        case t.Scaled(inner, factor, power):
            return factor * n**power * build_dense_member(inner, n)
        case t.Transposed(inner, axes):
            return build_dense_member(inner, n).transpose(axes)
        case t.Contracted(first, second, count):
            arrays = build_dense_member(first, n), build_dense_member(second, n)
            return np.tensordot(*arrays, (range(count), range(count)))
    raise InputError(f"tensor={tensor!r} has no dense definition")


def compute_dense_value(network: t.Network, matrix: np.ndarray) -> Any:
    """Return the sum (4.11) for a matrix, or for each matrix along a leading axis."""
    batch_axes = [2 * len(network.edges)] if matrix.ndim == 3 else []
    legs: list[list[int]] = [[] for _ in network.vertices]
    operands: list[Any] = []
    for k, (u, v, power) in enumerate(network.edges):
        operands += [np.linalg.matrix_power(matrix, power), [*batch_axes, 2 * k, 2 * k + 1]]
        legs[u].append(2 * k)
        legs[v].append(2 * k + 1)
    for family, indices in zip(network.vertices, legs, strict=True):
        operands += [build_dense_tensor(family, matrix.shape[-1], len(indices)), indices]
    return opt_einsum.contract(*operands, batch_axes)


@cache
def enumerate_matrices(law: Any, n: int, diagonal: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return every Wigner matrix over a two-point `law`, and the probability of each.

    The diagonal entries have the variance `diagonal`/n.
    """
    two_point_law = as_law(law)
    if not isinstance(two_point_law, TwoPoint):
        raise InputError(f"law={law!r} must have two values, for its matrices to be enumerated")
    rows, columns = np.triu_indices(n, not diagonal)
    is_high = np.array(list(itertools.product([0, 1], repeat=rows.size)))
    entries = np.take(two_point_law.values, is_high) * np.where(rows == columns, diagonal**0.5, 1)
    matrices = np.zeros((len(is_high), n, n))
    matrices[:, rows, columns] = matrices[:, columns, rows] = entries / n**0.5
    probability = two_point_law.probability
    return matrices, np.prod(np.where(is_high, probability, 1 - probability), axis=1)

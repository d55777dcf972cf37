"""A sum over indices of a product of vectors and matrices, to which tensors add their factors."""

import copy
import math
from collections import Counter
from functools import lru_cache
from typing import Any

import numpy as np
import opt_einsum
lazy import scipy.sparse

from ampverify.errors import ResourceLimitError, require_memory
from ampverify.stats.moments import unwrap_scalar
from ampverify.tensors import sparse_contraction
from ampverify.tensors.batches import multiply_rows
from ampverify.tensors.contraction_plan import Plan, Site, Sites, build_plan
from ampverify.tensors.grid import get_grid_shape

ROW, COLUMN = 0, 1
MAX_OPERATIONS = 1e12  # the cost of one dense matrix product at n=8000
_BYTES_PER_ENTRY = 16  # a float64 operand, and the transposed copy that a contraction makes


def validate_operation_count(operation_count: Any, limit: float) -> None:
    if operation_count > limit:
        raise ResourceLimitError(f"contracting this network takes {operation_count:.1e} operations")


@lru_cache(maxsize=4096)
def _compile_einsum(
    inputs: tuple[Site, ...], shapes: tuple[tuple[int, ...], ...], output: Site, limit: float
) -> Any:
    *terms, result = ("".join(map(opt_einsum.get_symbol, labels)) for labels in (*inputs, output))
    equation = f"{','.join(terms)}->{result}"
    path, cost = opt_einsum.contract_path(equation, *shapes, shapes=True)
    validate_operation_count(cost.opt_cost, limit)
    largest = max(cost.largest_intermediate, *map(math.prod, shapes))
    require_memory(
        _BYTES_PER_ENTRY * float(largest), f"contracting this network in {cost.opt_cost:.1e} steps"
    )
    return opt_einsum.contract_expression(equation, *shapes, optimize=path)


def _contract_batch(expression: Any, operands: list[np.ndarray]) -> np.ndarray:
    """Follow the steps of an unbatched `expression`, broadcasting over a leading batch axis."""
    for positions, _, symbols, *_ in expression.contraction_list:
        equation = opt_einsum.parser.convert_to_valid_einsum_chars(symbols)
        step_operands = [operands.pop(position) for position in positions]
        labels, output = equation.partition(",")[0], equation.partition("->")[2]
        is_inner_product = equation == f"{labels},{labels}->{labels[:-1]}"
        if is_inner_product and len(set(labels)) == len(output) + 1:
            # This step ends most cycles, and `einsum` would copy its operands.
            operands.append(np.vecdot(step_operands[0].conj(), step_operands[1]))
            continue
        batched_equation = "..." + equation.replace(",", ",...").replace("->", "->...")
        # With `optimize`, NumPy turns a contraction into a batched matrix product.
        operands.append(np.einsum(batched_equation, *step_operands, optimize=True))
    return operands[0]


def _multiply_branch(matrix: Any, vectors: np.ndarray, transposed: bool) -> np.ndarray:
    """Multiply a matrix and a vector, either or both of which may be a batch."""
    if len(matrix.shape) == 3:
        rows = np.broadcast_to(vectors, (matrix.shape[0], vectors.shape[-1]))
        return multiply_rows(matrix, np.array(rows, float, order="C"), transposed)
    return ((matrix.T if transposed else matrix) @ vectors.T).T


@lru_cache(maxsize=4096)
def _count_gaussian_pairings(
    legs: tuple[tuple[int, int], ...],
) -> Counter[frozenset[tuple[int, int]]]:
    """Count the pairings of sorted (label, index) within labels, by the indices they equate."""
    if not legs:
        return Counter([frozenset()])
    (label, i), remaining = legs[0], legs[1:]
    counts: Counter[frozenset[tuple[int, int]]] = Counter()
    for k, (other, j) in enumerate(remaining):
        for pairs, count in (
            _count_gaussian_pairings(remaining[:k] + remaining[k + 1 :]).items()
            if other == label
            else ()
        ):
            counts[pairs | {(i, j)} if i != j else pairs] += count
    return counts


class Diagram:
    """A product of factors, summed over indices that each take n values.

    An index is also a (row, column) pair of a grid. These two halves can be equated separately.
    A factor may have a leading batch axis, which the value then has too.
    """

    def __init__(self, n: int, max_operations: float = MAX_OPERATIONS) -> None:
        self.n, self._limit = n, max_operations
        self.scale = 1.0
        self._factors: list[tuple[Any, tuple[int, ...]]] = []
        self._parents: list[int] = []  # union-find over halves: 2 index + ROW, 2 index + COLUMN
        self._uses_grid = False
        self._gaussians: dict[int, int] = {}  # the label of each factor that is a Gaussian vector

    def add_index(self) -> int:
        """Add a summation index and return its number."""
        self._parents += [len(self._parents), len(self._parents) + 1]
        return len(self._parents) // 2 - 1

    def attach_vector(self, vector: np.ndarray, i: int, gaussian_label: int | None = None) -> None:
        """Multiply by vector[i]."""
        if gaussian_label is not None:
            self._gaussians[len(self._factors)] = gaussian_label
        self._factors.append((vector, (i,)))

    def attach_tensor(self, tensor: Any, *indices: int) -> None:
        """Multiply by tensor[indices], for an array, a sparse array or an `Operator`."""
        self._factors.append((tensor, indices))

    def attach_symmetric_matrix(self, matrix: Any, i: int, j: int) -> None:
        """Multiply by matrix[i, j], oriented like any parallel factor to avoid a transposition."""
        self.attach_tensor(matrix, *sorted((i, j), key=self._get_site))

    def copy(self) -> Diagram:
        duplicate = copy.copy(self)
        duplicate._factors, duplicate._parents = self._factors.copy(), self._parents.copy()
        duplicate._gaussians = self._gaussians.copy()
        return duplicate

    def identify(self, i: int, j: int) -> None:
        """Keep the terms with i = j."""
        for half in (ROW, COLUMN):
            self._parents[self._find_root(2 * i + half)] = self._find_root(2 * j + half)

    def tie(self, i: int, j: int, half: int) -> None:
        """Keep the terms where i and j share their ROW, or their COLUMN."""
        self._uses_grid = True
        self._parents[self._find_root(2 * i + half)] = self._find_root(2 * j + half)

    def list_tie_labels(self) -> list[int]:
        """Return a label for each half of each index. Tied halves have the same label."""
        return [self._find_root(label) for label in range(len(self._parents))]

    def _find_root(self, label: int) -> int:
        while self._parents[label] != label:
            self._parents[label] = self._parents[self._parents[label]]
            label = self._parents[label]
        return label

    def _get_site(self, i: int) -> Site:
        # Vectors are read column after column, so the column is the slow axis.
        return tuple(
            self._find_root(2 * i + half) for half in ((COLUMN, ROW) if self._uses_grid else (ROW,))
        )

    def value(self, output: int | None = None) -> Any:
        """Return the sum over every index, or the vector of sums over all but `output`."""
        shape = get_grid_shape(self.n)[::-1] if self._uses_grid else (self.n,)
        sites = tuple(tuple(map(self._get_site, indices)) for _, indices in self._factors)
        output_site = () if output is None else self._get_site(output)
        used = {*output_site, *(label for factor in sites for site in factor for label in site)}
        unused = {
            label: size
            for i in range(len(self._parents) // 2)
            for label, size in zip(self._get_site(i), shape, strict=True)
            if label not in used
        }
        total = self._execute(build_plan(sites, output_site), sites, shape, {})
        return self.scale * math.prod(map(float, unused.values())) * total

    def mean(self) -> float:
        """Return the mean of `value` over its Gaussian vectors, by Wick's rule (Lemma F.4)."""
        return sum(self.list_wick_terms(), 0.0)

    def list_wick_terms(self) -> list[float]:
        """Return the terms of `mean`, in an order that does not depend on n."""
        legs = sorted((label, self._factors[k][1][0]) for k, label in self._gaussians.items())
        deterministic_factors = [
            factor for k, factor in enumerate(self._factors) if k not in self._gaussians
        ]
        values = []
        for pairs, count in _count_gaussian_pairings(tuple(legs)).items():
            term = self.copy()
            term._factors = deterministic_factors
            for pair in pairs:
                term.identify(*pair)
            values.append(count * term.value())
        return values

    def _execute(
        self,
        contraction_plan: Plan,
        sites: tuple[Sites, ...],
        shape: tuple[int, ...],
        dense: dict[int, Any],
    ) -> Any:
        terms: list[tuple[Any, Sites]] = [
            (self._factors[k][0], sites[k]) for k in contraction_plan.core
        ]
        for branch in contraction_plan.branches:
            matrix = self._factors[branch.matrix][0]
            inner = self._execute(branch.plan, sites, shape, dense)
            product = _multiply_branch(matrix, inner, transposed=not branch.far_end)
            terms.append((product, (sites[branch.matrix][1 - branch.far_end],)))
        if contraction_plan.output:
            terms.append((np.ones(self.n), (contraction_plan.output,)))
        if all(len(factor_sites) == 1 for _, factor_sites in terms):
            by_site: dict[Site, Any] = {}
            for vector, (site,) in terms:
                by_site[site] = by_site[site] * vector if site in by_site else vector
            labels = sum(by_site, ())
            if len(by_site) == 1 or len(set(labels)) == len(labels):  # the sums are separate
                output_part = by_site.pop(contraction_plan.output, 1.0)
                sums = math.prod(unwrap_scalar(vector.sum(axis=-1)) for vector in by_site.values())
                if contraction_plan.output and by_site:
                    sums = np.expand_dims(sums, -1)
                return output_part * sums
        return self._contract_core(terms, contraction_plan.output, shape, dense)

    def _contract_core(
        self,
        terms: list[tuple[Any, Sites]],
        output: Site,
        shape: tuple[int, ...],
        dense: dict[int, Any],
    ) -> Any:
        """Contract the factors on cycles. `dense` caches the arrays of operators by their ids."""

        def to_dense(factor: Any) -> np.ndarray:
            if isinstance(factor, np.ndarray):
                return factor
            if id(factor) not in dense:
                dense[id(factor)] = factor.toarray()
            return dense[id(factor)]

        batch_shapes = [factor.shape[: -len(factor_sites)] for factor, factor_sites in terms]
        batch_shape = max(batch_shapes)
        factors = [(factor, sum(factor_sites, ())) for factor, factor_sites in terms]
        if not self._uses_grid and any(scipy.sparse.issparse(factor) for factor, _ in factors):
            if batch_shape:  # SciPy's sparse products have no batch axis
                values = []
                for r in range(batch_shape[0]):
                    replicate_terms = [
                        (to_dense(f)[r] if is_batch else f, factor_sites)
                        for (f, factor_sites), is_batch in zip(terms, batch_shapes, strict=True)
                    ]
                    values.append(self._contract_core(replicate_terms, output, shape, dense))
                return np.array(values)
            factors = [
                (f if scipy.sparse.issparse(f) else to_dense(f), labels) for f, labels in factors
            ]
            if sparse_contraction.is_applicable(factors):
                return sparse_contraction.contract_sparse(
                    factors, next(iter(output), None), self.n, self._limit
                )
            factors = sparse_contraction.contract_sparse_matrices(factors, output)
            batch_shapes = [()] * len(factors)
        shapes = tuple(shape * (len(labels) // len(shape)) for _, labels in factors)
        contract = _compile_einsum(
            tuple(labels for _, labels in factors), shapes, output, self._limit
        )
        operands = [
            to_dense(f).reshape(leading + trailing)
            for (f, _), leading, trailing in zip(factors, batch_shapes, shapes, strict=True)
        ]
        total = _contract_batch(contract, operands) if batch_shape else contract(*operands)
        return total.reshape(*batch_shape, self.n) if output else unwrap_scalar(total)

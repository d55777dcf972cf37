"""Exact moments at finite n of the iteration with an entrywise Onsager term (Definition 1.1)."""

import math
import reprlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import sympy

from ampverify.errors import InputError, ResourceLimitError, require_count
from ampverify.exact.algebra import validate_polynomial_size
from ampverify.exact.expansion import NO_INDEX, Expansion, FactorType, Summand
from ampverify.exact.ring import Ring, to_exact_number
from ampverify.exact.trees import Tree

N = sympy.Symbol("n", positive=True)
MAX_STATES = 3e5  # bounds the time and memory of the expansion
Iteration = Literal["amp", "tree-sum", "no-onsager"]
_ITERATIONS = ("amp", "tree-sum", "no-onsager")
_ITERATION_COUNT = len(_ITERATIONS)
_MOMENT_TOLERANCE = 1e-12  # floating-point error in the given moments of orders 0 and 1
Polynomials = list[list[sympy.Expr]]


@dataclass(frozen=True)
class Asymptotics:
    """The limit of an expression as n grows, and its leading correction.

    Attributes
    ----------
    limit : sympy.Expr
        The limit, which may be infinite.
    correction : sympy.Expr
        The term with the highest non-zero power of n, or 0 if there is none.
    exponent : sympy.Expr
        The power of n in `correction`.

    Examples
    --------
    >>> from ampverify.exact import asymptotics, exact_moment
    >>> asymptotics(exact_moment([[0, 1]], 2))
    Asymptotics(limit=1, correction=-1/n, exponent=-1)
    """

    limit: sympy.Expr
    correction: sympy.Expr
    exponent: sympy.Expr


def asymptotics(expression: Any, n: sympy.Symbol | None = None) -> Asymptotics:
    """Find the limit and leading correction of a sum of powers of n, such as an exact moment.

    Parameters
    ----------
    expression : sympy.Expr
        The sum of powers of n.
    n : sympy.Symbol, optional
        The size. The default is the symbol of `expression` that is named n or N.

    Returns
    -------
    Asymptotics
        The limit, the correction and its exponent.

    Examples
    --------
    >>> from ampverify.exact import asymptotics, exact_moment
    >>> asymptotics(exact_moment([[0, 1]], 3)).exponent
    -1/2
    """
    symbols = sympy.sympify(expression, strict=True).free_symbols
    n = n or next((symbol for symbol in symbols if symbol.name in "nN"), None)
    if n is None and any("_" not in symbol.name for symbol in symbols):
        raise InputError(f"n=None must name the size, among {sorted(map(str, symbols))}")
    n = n or N
    by_power: dict[sympy.Expr, sympy.Expr] = {}
    for term in sympy.Add.make_args(sympy.expand(expression)):
        coefficient, power = term.as_coeff_exponent(n)
        by_power[power] = by_power.get(power, 0) + coefficient
    limit = by_power.pop(sympy.S.Zero, sympy.S.Zero)
    leading_power = max(by_power, default=-sympy.oo)
    correction = by_power[leading_power] * n**leading_power if by_power else sympy.S.Zero
    return Asymptotics(
        limit if leading_power < 0 else sympy.oo * sympy.sign(by_power[leading_power]),
        correction,
        leading_power,
    )


def _read_polynomials(polynomials: Any) -> Polynomials:
    try:
        lists = [list(getattr(f, "coef", f)) for f in polynomials]
        validate_polynomial_size(lists)
        rows = [[to_exact_number(c, "polynomials") for c in f] for f in lists]
    except TypeError:
        rows = []
    if not rows or not all(rows):
        raise InputError(
            f"polynomials={polynomials!r:.60} must list the coefficients of each of f_0, f_1, ..., "
            "lowest degree first, as in [[0, 1], [0, 0, 1]]"
        )
    return rows


class _Moments:
    """A moment sequence: the given values, followed by a symbol for each higher order."""

    def __init__(self, values: Any, name: str, letter: str, defaults: Sequence[int]) -> None:
        self._name, self._letter, self._is_explicit = name, letter, values is not None
        if values is not None and (isinstance(values, str) or not hasattr(values, "__len__")):
            raise InputError(f"{name}={values!r:.60} must list the moments from order 0 up")
        self._values = [
            to_exact_number(value, name) for value in (defaults if values is None else values)
        ]
        for k, (value, expected) in enumerate(zip(self._values, defaults[:2], strict=False)):
            if not value.is_number or abs(value - expected) > _MOMENT_TOLERANCE:
                raise InputError(
                    f"{name}[{k}]={value} must be {expected}; the list starts at order 0"
                )
            self._values[k] = sympy.Integer(expected)

    def list_up_to(self, order: int) -> list[sympy.Expr]:
        symbol_type = sympy.Dummy if self._is_explicit else sympy.Symbol
        self._missing = {
            k: symbol_type(f"{self._letter}_{k}") for k in range(len(self._values), order + 1)
        }
        return [*self._values[: order + 1], *self._missing.values()]

    def validate_length(self, result: sympy.Expr) -> None:
        used = result.free_symbols
        orders = [k for k, symbol in self._missing.items() if symbol in used]
        if self._is_explicit and orders:
            raise InputError(
                f"{self._name} ends at order {len(self._values) - 1}, and this needs the moments "
                f"from order 0 to {max(orders)}"
            )


def _estimate_state_count(rows: Sequence[int], random_start: bool) -> float:
    """Estimate the number of states from the number of edges at each depth of the tree.

    The coefficients are a fit to measured runs. The caps only prevent overflow.
    """
    inner, leaves = min(sum(rows[:-1]), 10**6), min(rows[-1], 10**6) if rows else 0
    exponent = 0.6 * inner + (0.42 + 0.13 * random_start) * leaves + 0.5 * min(len(rows), 4)
    return math.exp(min(700, exponent if inner else 2.1 * math.sqrt(leaves)))


def _evaluate(
    build: Callable[[Ring], tuple[list[FactorType], Counter[tuple[int, int, int]]]],
    values: list[sympy.Expr],
    rows: Sequence[int],
    start_power: int,
    n: Any,
    entry_moments: Any,
    start_moments: Any,
) -> sympy.Expr:
    size = n if isinstance(n, sympy.Symbol) else sympy.Integer(require_count("n", n))
    entries = _Moments(entry_moments, "entry_moments", "mu", (1, 0, 1))
    starts = _Moments(start_moments, "start_moments", "nu", (1,))
    if (states := _estimate_state_count(rows, start_moments is not None)) > MAX_STATES:
        raise ResourceLimitError(
            f"trees with rows of {reprlib.repr(list(rows))} edges need about {states:.0e} "
            f"states, and the limit is {MAX_STATES:.0e}; lower the degree, the steps or the power"
        )
    entry_values, start_values = entries.list_up_to(2 * sum(rows)), starts.list_up_to(start_power)
    ring = Ring([*values, *entry_values, *start_values])
    factor_types, factors = build(ring)
    expansion = Expansion(
        factor_types,
        ring.n,
        [*map(ring, entry_values)].__getitem__,
        [*map(ring, start_values)].__getitem__,
    )
    result = ring.expression(expansion.mean({}, factors), size)
    entries.validate_length(result)
    starts.validate_length(result)
    return result


def _build_factor_types(
    polynomials: Polynomials, ring: Ring, random_start: bool, onsager_scale: sympy.Expr
) -> list[FactorType]:
    """Return the factor types. Type `_ITERATION_COUNT` t + k is x^t under `_ITERATIONS[k]`."""

    def list_monomials(t: int, k: int, order: int = 0) -> list[tuple[Any, tuple[int, ...]]]:
        """List (coefficient, factor types) for the derivative of f_t of the given `order`."""
        start_factor = (0,) if random_start else ()
        factor: tuple[int, ...] = (_ITERATION_COUNT * t + k,) if t else start_factor
        merged: dict[tuple[int, ...], Any] = {}
        for degree, c in enumerate(polynomials[t]):
            if c != 0 and degree >= order:
                key = factor * (degree - order)
                merged[key] = merged.get(key, 0) + ring(c) * math.perm(degree, order)
        return [(c, key) for key, c in merged.items()]

    factor_types = [FactorType(0)] * _ITERATION_COUNT
    for t in range(len(polynomials)):
        for k, iteration in enumerate(_ITERATIONS):
            summands = [
                Summand(c * ring.scale, 1, neighbor_factors)
                for c, neighbor_factors in list_monomials(t, k)
            ]
            if t and iteration == "amp":
                weight = -ring(onsager_scale) * ring.scale**2
                summands += [
                    Summand(a * b * weight, 2, neighbor_factors, local_factors)
                    for a, neighbor_factors in list_monomials(t, k, order=1)
                    for b, local_factors in list_monomials(t - 1, k)
                ]
            factor_types.append(FactorType(t + 1, tuple(summands), cavity=iteration == "tree-sum"))
    return factor_types


def _read_powers(power: Any, steps: int, iteration: str) -> Counter[tuple[int, int, int]]:
    """Return the power of each factor, keyed by (type, coordinate, excluded coordinate)."""
    factors: Counter[tuple[int, int, int]] = Counter()
    for key, count in power.items() if isinstance(power, Mapping) else [(steps, power)]:
        fields: list[Any] = list(key) if isinstance(key, tuple) else [key]
        t, coordinate, factor_iteration = fields + [0, 0, iteration][len(fields) :]
        if factor_iteration not in _ITERATIONS:
            raise InputError(
                f"iteration={factor_iteration!r} must be one of {', '.join(_ITERATIONS)}"
            )
        if require_count("step", t, minimum=0) > steps:
            raise InputError(f"step={t} needs {t} polynomials, and {steps} are given")
        factor_type = _ITERATION_COUNT * t + _ITERATIONS.index(factor_iteration) if t else 0
        coordinate_index = require_count("coordinate", coordinate, minimum=0)
        factors[factor_type, coordinate_index, NO_INDEX] += require_count("power", count, minimum=0)
    return +factors


def exact_moment(
    polynomials: Sequence[Sequence[Any]],
    power: int | Mapping[Any, int],
    *,
    n: Any = N,
    entry_moments: Sequence[Any] | None = None,
    start_moments: Sequence[Any] | None = None,
    iteration: Iteration = "amp",
    onsager_scale: Any = 1,
) -> sympy.Expr:
    """Compute E (x_i^t)^power exactly at finite n, for a polynomial iteration (Definition 1.1).

    Parameters
    ----------
    polynomials : sequence of sequences
        The coefficients of f_0, ..., f_(t-1), lowest degree first.
    power : int or mapping
        The order of the moment. For a mixed moment, it maps a step, or (step, coordinate), or
        (step, coordinate, iteration), to the power of that factor.
    n : int or sympy.Symbol, optional
        The size of the matrix. The default is the symbol n.
    entry_moments : sequence, optional
        Item k is E (sqrt(n) A_ij)^k. The default is 1, 0, 1, and then the symbols mu_k.
    start_moments : sequence, optional
        The moments, from order 0, of an i.i.d. start. By default the start is all ones.
    iteration : {"amp", "tree-sum", "no-onsager"}, optional
        AMP with an entrywise Onsager term, the sum over trees of Lemma 2.2, or the iteration with
        no Onsager term.
    onsager_scale : number or sympy.Expr, optional
        A factor on the Onsager term of "amp".

    Returns
    -------
    sympy.Expr
        The exact moment.

    Examples
    --------
    >>> from ampverify.exact import exact_moment
    >>> exact_moment([[0, 1]], 3)
    mu_3*(n - 1)/n**(3/2)
    >>> exact_moment([[0, 1]], 4, n=4, entry_moments=[1, 0, 1, 0, 1])
    21/16
    """
    coefficient_lists, random_start = _read_polynomials(polynomials), start_moments is not None
    factors = _read_powers(power, len(coefficient_lists), iteration)
    if not random_start:
        factors = Counter({key: count for key, count in factors.items() if key[0]})
    coordinates = len({coordinate_index for _, coordinate_index, _ in factors})
    if not isinstance(n, sympy.Symbol) and coordinates > require_count("n", n):
        raise InputError(f"n={n} is less than the {coordinates} coordinates in power={power}")
    rows = [0]
    for t in range(len(coefficient_lists), -1, -1):
        degree = (
            max((d for d, c in enumerate(coefficient_lists[t]) if c != 0), default=0)
            if t < len(coefficient_lists)
            else 0
        )
        rows.append(
            rows[-1] * degree
            + sum(p for key, p in factors.items() if key[0] // _ITERATION_COUNT == t)
        )
    start_power = (rows.pop() + sum(rows) * len(coefficient_lists[0])) * random_start
    scale = to_exact_number(onsager_scale, "onsager_scale")
    return _evaluate(
        lambda ring: (_build_factor_types(coefficient_lists, ring, random_start, scale), factors),
        [scale, *(c for f in coefficient_lists for c in f)],
        [row for row in rows if row],
        start_power,
        n,
        entry_moments,
        start_moments,
    )


def compute_empirical_variance(
    polynomials: Sequence[Sequence[Any]], power: int, **options: Any
) -> sympy.Expr:
    """Return the variance of the mean over i of (x_i^t)^power, for symbolic n.

    `options` are those of `exact_moment`, other than n.
    """
    t = len(polynomials)
    square, cross_moment, mean = (
        exact_moment(polynomials, powers, **options)
        for powers in (2 * power, {(t, 0): power, (t, 1): power}, power)
    )
    return square / N + cross_moment * (N - 1) / N - mean**2


def tree_mean(
    tree: Any, *, n: Any = N, entry_moments: Sequence[Any] | None = None, backtracking: bool = False
) -> sympy.Expr:
    """Compute the exact mean E Val(T) of a tree, with the label of its root fixed (Theorem 3.5).

    Parameters
    ----------
    tree : tuple or Tree
        The tuple of the root's children.
    n : int or sympy.Symbol, optional
        The size of the matrix. The default is the symbol n.
    entry_moments : sequence, optional
        Item k is E (sqrt(n) A_ij)^k. The default is 1, 0, 1, and then the symbols mu_k.
    backtracking : bool, optional
        If true, also sum over labellings in which a vertex has the label of its grandparent.

    Returns
    -------
    sympy.Expr
        The exact mean.

    Examples
    --------
    >>> from ampverify.exact import tree_mean
    >>> tree_mean(((), ()), n=10)
    9/10
    """
    root = Tree(tree)

    def build(ring: Ring) -> tuple[list[FactorType], Counter[tuple[int, int, int]]]:
        factor_types: list[FactorType] = []

        @cache
        def get_type_index(child: Tree) -> int:
            child_types = tuple(map(get_type_index, child))
            level = 1 + max((factor_types[k].level for k in child_types), default=0)
            factor_types.append(
                FactorType(level, (Summand(ring.scale, 1, child_types),), not backtracking)
            )
            return len(factor_types) - 1

        return factor_types, Counter((get_type_index(child), 0, NO_INDEX) for child in root)

    leaves = root.edges + 1 - len(set(root.parents[1:]) | {0})
    return _evaluate(build, [], [root.edges - leaves, leaves], 0, n, entry_moments, None)

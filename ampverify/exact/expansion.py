"""The mean of a product of sums over a matrix with independent entries and a zero diagonal.

A state is a few distinct coordinates, the powers of the entries between them so far, and the
factors that are still to be expanded. Expanding a factor sends an edge to one of those coordinates
or to a new one. States that differ by a renaming are merged, and those are dropped that hold more
single edges than can still be doubled. Near the end, finished edges and coordinates leave the
state, since a coordinate with no edge or factor is equivalent to a new one.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

NO_INDEX = -1
_MAX_POWER = 1024  # packs (type, power) into one colour; a collision only merges fewer states
Edges = tuple[tuple[tuple[int, int], int], ...]  # ((u, v), power) with u < v
Factors = tuple[tuple[tuple[int, int, int], int], ...]  # ((type, coordinate, excluded), power)
State = tuple[int, Edges, Factors]


@dataclass(frozen=True)
class Summand:
    """One term of the sum over j at coordinate v.

    It is `weight` B_vj^`power`, times `neighbor_factors` at j and `local_factors` at v.
    """

    weight: Any
    power: int
    neighbor_factors: tuple[int, ...]
    local_factors: tuple[int, ...] = ()


@dataclass(frozen=True)
class FactorType:
    """A factor that is a sum over j of `summands`, whose factor types have lower levels.

    Level 0 is the start, with no summands. If `cavity`, the sums at j leave v out.
    """

    level: int
    summands: tuple[Summand, ...] = ()
    cavity: bool = False


def _canonicalize(
    edges: dict[tuple[int, int], int], factors: Counter[tuple[int, int, int]]
) -> State:
    """Order the coordinates by colour refinement. An unresolved tie only merges fewer states."""
    links: dict[int, list[tuple[int, int]]] = {}
    for (u, v), power in edges.items():
        links.setdefault(u, []).append((power, v))
        links.setdefault(v, []).append((power, u))
    for (factor_type, v, excluded_index), power in factors.items():
        tag = -2 * (_MAX_POWER * factor_type + power)
        links.setdefault(v, []).append((tag, v if excluded_index == NO_INDEX else excluded_index))
        if excluded_index != NO_INDEX:
            links.setdefault(excluded_index, []).append((tag - 1, v))
    colours = dict.fromkeys(links, 0)
    for _ in range(2):
        colours = {
            v: hash(tuple(sorted([(tag, colours[w]) for tag, w in neighbors])))
            for v, neighbors in links.items()
        }
    new_index = {v: k for k, v in enumerate(sorted(links, key=colours.__getitem__))}
    new_index[NO_INDEX] = NO_INDEX
    new_edges = []
    for (u, v), power in edges.items():
        a, b = new_index[u], new_index[v]
        new_edges.append(((a, b) if a < b else (b, a), power))
    new_factors = [
        ((factor_type, new_index[v], new_index[excluded_index]), power)
        for (factor_type, v, excluded_index), power in factors.items()
    ]
    return len(links), tuple(sorted(new_edges)), tuple(sorted(new_factors))


class Expansion:
    """The memoised expansion. The weights, `n` and the moments must belong to one ring."""

    def __init__(
        self,
        factor_types: Sequence[FactorType],
        n: Any,
        entry_moment: Callable[[int], Any],
        start_moment: Callable[[int], Any],
    ) -> None:
        self._factor_types, self._n = factor_types, n
        self._entry_moment, self._start_moment = entry_moment, start_moment
        self._levels = [factor_type.level for factor_type in factor_types]
        self._max_edge_counts: list[int] = []  # the edges that each factor type can still add
        for factor_type in factor_types:
            sizes = (
                1 + sum(self._max_edge_counts[k] for k in s.neighbor_factors + s.local_factors)
                for s in factor_type.summands
            )
            self._max_edge_counts.append(max(sizes, default=0))
        self._cache: dict[State, Any] = {}

    def mean(
        self, edges: dict[tuple[int, int], int], factors: Counter[tuple[int, int, int]]
    ) -> Any:
        weight = 1
        max_level = max([self._levels[factor_type] for factor_type, _, _ in factors], default=0)
        single_edges = [ends for ends, power in edges.items() if power == 1]
        max_new_edges = sum([self._max_edge_counts[k] * p for (k, _, _), p in factors.items()])
        if len(single_edges) > max_new_edges:
            return 0
        if max_level <= 1:
            spare_edges: Counter[int] = Counter()
            for (factor_type, v, _), power in factors.items():
                spare_edges[v] += power * self._levels[factor_type]
            active_coordinates = set(+spare_edges)
            for u, v in single_edges:
                if u not in active_coordinates or v not in active_coordinates:
                    spare_edges[u if u in active_coordinates else v] -= 1
            if -spare_edges:
                return 0
            for ends in [ends for ends in edges if active_coordinates.isdisjoint(ends)]:
                weight *= self._entry_moment(edges.pop(ends))
        if max_level == 0:
            for power in factors.values():
                weight *= self._start_moment(power)
        if max_level == 0 or weight == 0:
            return weight
        state = _canonicalize(edges, factors)
        if state not in self._cache:
            self._cache[state] = self._expand_state(*state)
        return self._cache[state] * weight

    def _expand_state(self, size: int, edges: Edges, factors: Factors) -> Any:
        # Of the top level, the factor with the least power, so that a coordinate is soon finished.
        selected, _ = min(factors, key=lambda factor: (-self._levels[factor[0][0]], factor[1]))
        factor_type, v, excluded_index = self._factor_types[selected[0]], selected[1], selected[2]
        remaining = Counter(dict(factors)) - Counter([selected])
        total: Any = 0
        for j in range(size + 1):
            if j in (v, excluded_index):
                continue
            ends, subtotal = (min(v, j), max(v, j)), 0
            for summand in factor_type.summands:
                new_edges, new_factors = dict(edges), remaining.copy()
                new_edges[ends] = new_edges.get(ends, 0) + summand.power
                for k in summand.neighbor_factors:
                    excludes_v = factor_type.cavity and self._levels[k] > 0
                    new_factors[k, j, v if excludes_v else NO_INDEX] += 1
                for k in summand.local_factors:
                    new_factors[k, v, NO_INDEX] += 1
                subtotal += summand.weight * self.mean(new_edges, new_factors)
            total += subtotal * (self._n - size) if j == size else subtotal
        return total

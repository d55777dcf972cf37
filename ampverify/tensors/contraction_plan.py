"""The order in which to contract a diagram, from its shape alone."""

from dataclasses import dataclass
from functools import lru_cache

Site = tuple[int, ...]  # the labels of one index: one, or two if it is read as (row, column)
Sites = tuple[Site, ...]  # those of a vector or a matrix


@dataclass(frozen=True)
class Branch:
    """A subgraph attached by one matrix. It is contracted to a vector, then multiplied by it."""

    matrix: int
    far_end: int
    plan: Plan


@dataclass(frozen=True)
class Plan:
    """Reduce the `branches` to vectors, then contract them with the `core` in one einsum."""

    branches: tuple[Branch, ...]
    core: tuple[int, ...]
    output: Site


def _find_component(
    sites: tuple[Sites, ...], candidates: set[int], start: Site
) -> tuple[set[int], set[int]]:
    """Return the factors among `candidates`, and their labels, that are connected to `start`."""
    factors: set[int] = set()
    labels = set(start)
    while adjacent := {k for k in candidates - factors if labels.intersection(sum(sites[k], ()))}:
        factors |= adjacent
        labels.update(label for k in adjacent for site in sites[k] for label in site)
    return factors, labels


def _build_subplan(sites: tuple[Sites, ...], factors: set[int], output: Site, root: Site) -> Plan:
    pendant_branches = []
    for k in sorted(factors):
        for end, site in enumerate(sites[k] if len(sites[k]) == 2 else ()):
            component, labels = _find_component(sites, factors - {k}, site)
            if labels.isdisjoint(root + sites[k][1 - end]):
                pendant_branches.append((k, end, component))
    branches, core = [], set(factors)
    for k, end, component in sorted(pendant_branches, key=lambda branch: -len(branch[2])):
        if core >= component | {k}:  # not inside a larger branch
            core -= component | {k}
            branches.append(
                Branch(k, end, _build_subplan(sites, component, sites[k][end], sites[k][end]))
            )
    return Plan(tuple(branches), tuple(sorted(core)), output)


@lru_cache(maxsize=1024)
def build_plan(sites: tuple[Sites, ...], output: Site) -> Plan:
    """Separate every branch from the core, so that only matrices on cycles have to be dense."""
    root = output or (sites[0][0] if sites else ())
    return _build_subplan(sites, set(range(len(sites))), output, root)

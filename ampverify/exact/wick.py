"""Count a tree's row-wise pairings (Definition 3.1) by the recursion of Proposition 3.4.

It is a hafnian whose entries are again hafnians. Equal subtrees share one number, so that repeats
cost nothing, and two subtrees are tried as a pair only if each row of theirs has equal parity.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ampverify.errors import ResourceLimitError
from ampverify.exact.trees import MAX_DEPTH, raise_invalid_tree

Forest = tuple[int, ...]  # the sorted numbers of a root's subtrees
_MAX_STATES, _MAX_CHILDREN = 2**21, 800  # these bound the cache and the recursion depth
_MAX_UNCHECKED_CHILDREN = 16  # at most 2^16 sub-multisets, which is within the limit
# Always pairing the first child visits about this power of the number of sub-multisets.
_STATE_EXPONENT = 0.7


class _PairingCounter:
    def __init__(self) -> None:
        self._subtree_ids: dict[Forest, int] = {(): 0}
        self._children: list[Forest] = [()]
        self._parities = [0]  # bit k is set if the subtree has an odd number of edges in row k
        self._cache: dict[Forest, int] = {(): 1}

    def intern_subtree(self, node: Any, depth: int) -> int:
        if not isinstance(node, tuple | list) or depth > MAX_DEPTH:
            raise_invalid_tree(node, depth)
        forest = tuple(sorted([0 if c == () else self.intern_subtree(c, depth + 1) for c in node]))
        if (number := self._subtree_ids.get(forest)) is None:
            number = self._subtree_ids[forest] = len(self._children)
            parity = len(forest) & 1
            for child in forest:
                parity ^= self._parities[child] << 1
            self._children.append(forest)
            self._parities.append(parity)
        return number

    def count_tree(self, number: int) -> int:
        return 0 if self._parities[number] else self._count_forest(self._children[number])

    def _count_forest(self, forest: Forest) -> int:
        if (total := self._cache.get(forest)) is not None:
            return total
        groups: dict[int, list[int]] = {}
        for child in forest:
            groups.setdefault(self._parities[child], []).append(child)
        total = 0
        if not any(len(group) & 1 for group in groups.values()):
            total = 1
            for group in groups.values():
                if len(group) > _MAX_UNCHECKED_CHILDREN and group[0] != group[-1]:
                    validate_pairing_cost(group, _MAX_STATES, _MAX_CHILDREN)
                total *= self._count_group(tuple(group))
        self._cache[forest] = total
        return total

    def _count_pair(self, a: int, b: int) -> int:
        return self._count_forest(tuple(sorted(self._children[a] + self._children[b])))

    def _count_group(self, group: Forest) -> int:
        first, size = group[0], len(group)
        if size == 2:
            return self._count_pair(first, group[1])
        if first == group[-1]:
            return math.prod(range(1, size, 2)) * self._count_pair(first, first) ** (size // 2)
        if (total := self._cache.get(group)) is None:
            total, remaining = 0, group[1:]
            for other in dict.fromkeys(remaining):
                if pair_count := self._count_pair(first, other):
                    k = remaining.index(other)
                    total += (
                        remaining.count(other)
                        * pair_count
                        * self._count_group(remaining[:k] + remaining[k + 1 :])
                    )
            self._cache[group] = total
        return total


def validate_pairing_cost(group: Sequence[Any], max_states: int, max_children: int) -> None:
    """Raise `ResourceLimitError` if pairing the children in `group` exceeds either limit."""
    states = _STATE_EXPONENT * sum(math.log(count + 1) for count in Counter(group).values())
    if states > math.log(max_states) or len(group) > max_children:
        raise ResourceLimitError(
            f"pairing {len(group)} children of {len(set(group))} shapes takes about "
            f"1e{states / math.log(10):.0f} steps; the limits are {max_states:.0e} steps and "
            f"{max_children} children"
        )


def wick(tree: Any) -> int:
    """Count the Wick pairings of a rooted tree (Definition 3.1).

    Parameters
    ----------
    tree : tuple or Tree
        The tuple of the root's children, each in the same form. The empty tuple is a single vertex.

    Returns
    -------
    int
        The exact number of pairings.

    Examples
    --------
    >>> from ampverify.exact import wick
    >>> wick(((),) * 6)
    15
    """
    counter = _PairingCounter()
    return counter.count_tree(counter.intern_subtree(tree, 0))

"""Set partitions, stored as block labels in order of first use, and connectivity of sets."""

from collections.abc import Callable, Iterable, Sequence


def enumerate_partitions(
    size: int, shortfall: Callable[[int], int] = lambda _: 0
) -> list[tuple[int, ...]]:
    """Return the partitions of `size` elements in which every block has an admissible size.

    `shortfall(k)` is the number of elements that a block of size k needs to become admissible.
    """
    prefixes: list[tuple[int, ...]] = [()]
    for remaining_count in reversed(range(size)):
        extended = ((*prefix, k) for prefix in prefixes for k in range(len(set(prefix)) + 1))
        prefixes = [
            row
            for row in extended
            if sum(shortfall(row.count(k)) for k in set(row)) <= remaining_count
        ]
    return prefixes


def list_blocks(labels: Sequence[int]) -> list[list[int]]:
    """Return the element indices of each block of a partition."""
    return [
        [k for k, element_label in enumerate(labels) if element_label == label]
        for label in dict.fromkeys(labels)
    ]


def canonicalize_labels(labels: Iterable[int]) -> tuple[int, ...]:
    """Return `labels` renumbered from 0 in order of first use."""
    names: dict[int, int] = {}
    return tuple(names.setdefault(label, len(names)) for label in labels)


def is_connected(groups: Sequence[Sequence[int]]) -> bool:
    """Return whether the groups are connected, two groups being adjacent if they share a label."""
    reached = set(groups[0])
    for _ in groups:
        reached.update(*filter(reached.intersection, groups))
    return all(map(reached.issuperset, groups))

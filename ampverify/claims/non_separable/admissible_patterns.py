"""Definition 2.3: the patterns that the BCP checker tries are exactly the admissible ones."""

import itertools
from collections import Counter

lazy import networkx

from ampverify import tensors as t
from ampverify.bcp import enumerate_compositions
from ampverify.claims.claim import make_exact_result
from ampverify.errors import InputError
from ampverify.partitions import canonicalize_labels
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult

MAX_LEGS = 8  # 65,536 maps from legs to indices


@recipe
class AdmissiblePatterns:
    """The patterns that use one tensor of each of the `orders` once.

    The definition that they are compared with allows each index at most `max_repeats` times.
    """

    orders: tuple[int, ...]
    max_repeats: int = MAX_LEGS


def _list_admissible_maps(case: AdmissiblePatterns) -> set[tuple[int, ...]]:
    """Return the maps from legs to indices that meet both conditions, by trying every map."""
    if sum(case.orders) > MAX_LEGS:
        raise InputError(f"orders={case.orders} must add up to at most {MAX_LEGS}")
    owners = [tensor for tensor, order in enumerate(case.orders) for _ in range(order)]
    maps = set()
    for labels in itertools.product(range(len(owners) // 2), repeat=len(owners)):
        if all(count % 2 == 0 and count <= case.max_repeats for count in Counter(labels).values()):
            graph = networkx.Graph(zip(owners, (f"i{label}" for label in labels), strict=True))
            if networkx.is_connected(graph):
                maps.add(canonicalize_labels(labels))
    return maps


def check_enumeration(case: AdmissiblePatterns) -> CheckResult:
    expected = _list_admissible_maps(case)
    tensors = tuple(t.OfOrder(t.Overlap((k,)), order) for k, order in enumerate(case.orders))
    actual = [
        tuple(itertools.chain(*pattern.indices))
        for pattern in enumerate_compositions(tensors, sum(case.orders))
        if pattern.tensors == tensors
    ]
    return make_exact_result(
        sorted(actual) == sorted(expected),
        f"{len(actual)} patterns are enumerated, and the definition admits {len(expected)}",
        ruled_out="any missing or inadmissible pattern",
        scope={"legs": sum(case.orders)},
    )

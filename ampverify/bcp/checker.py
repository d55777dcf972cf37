"""Certify or refute the Bounded Composition Property (BCP) for a set of tensor families."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Literal

import numpy as np
import opt_einsum
import scipy.sparse

from ampverify import tensors as t
from ampverify.bcp.certificates import MAX_ENTRIES, find_conditions
from ampverify.bcp.growth import MIN_SIZE_COUNT, GrowthRateTest, Violation
from ampverify.bcp.patterns import (
    enumerate_compositions,
    enumerate_even_labellings,
    enumerate_multisets,
)
from ampverify.errors import InputError, ResourceLimitError, require_count
from ampverify.specs import contains_recipe

MAX_LEGS = 12  # 14 indices have over four million even labellings
_SIZES = tuple(4**k for k in range(2, 9))  # squares and powers of two, which most families accept
_MAX_SCREENING_ENTRIES = 2**18  # every pattern is evaluated at the screening sizes
_MAX_LABELLINGS = 10**6  # each is enumerated in Python
_MAX_COUNTED_MULTISETS = 10**5  # bounds the time of the cost estimate itself


@dataclass(frozen=True)
class BcpResult:
    """The result of `check_bcp`.

    Attributes
    ----------
    outcome : {"certified", "refuted", "no violation found"}
        The verdict. "no violation found" is not a proof of BCP.
    summary : str
        One sentence that explains the outcome.
    condition : str or None
        The sufficient condition that holds, if the set is certified.
    einsum : str or None
        The subscripts of the violating pattern, if the set is refuted.
    operands : tuple of str
        The names of the tensors in that pattern.
    exponent : float or None
        The measured power of n at which that pattern grows.

    Examples
    --------
    >>> from ampverify import check_bcp, tensors
    >>> print(check_bcp(tensors.PeriodicVector()))
    certified: Lemma E.1 (bounded slice sums) holds
    """

    outcome: Literal["certified", "refuted", "no violation found"]
    summary: str
    condition: str | None = None
    einsum: str | None = None
    operands: tuple[str, ...] = ()
    exponent: float | None = None

    def __str__(self) -> str:
        return f"{self.outcome}: {self.summary}"


def _wrap_function(name: str, function: Callable[[int], Any], first_size: int) -> t.Explicit:
    @cache
    def build(n: int) -> Any:
        family = function(n)
        sparse = scipy.sparse.issparse(family)
        entries: Any = scipy.sparse.coo_array(family) if sparse else np.asarray(family)
        if set(entries.shape) != {n} or (
            n != first_size and entries.ndim != build(first_size).ndim
        ):
            raise InputError(
                f"{name}({n}) has shape={entries.shape}; every axis must have length {n}, "
                "and the order must not depend on n"
            )
        if entries.dtype.kind not in "fiub" or not np.isfinite(abs(entries).sum()):
            raise InputError(f"{name}({n}) must hold finite real numbers")
        entries = entries.astype(float, copy=False)
        return entries.toarray() if sparse and entries.ndim == 1 else entries

    return t.Explicit(build, build(first_size).ndim)


def _to_member(name: str, family: Any, first_size: int) -> t.Member:
    if isinstance(family, t.Tensor):
        raise InputError(f"{name}={family!r} needs an order: OfOrder({family!r}, 3)")
    if hasattr(family, "add_to_diagram"):
        return family
    if not callable(family):
        raise InputError(f"{name} must be a function of n, since BCP is about a sequence in n")
    return _wrap_function(name, family, first_size)


def create_growth_rate_test(
    members: Sequence[t.Member], sizes: Sequence[int] | None = None
) -> GrowthRateTest:
    """Return a test at `sizes`, or by default up to the largest size that can be stored."""
    if sizes:
        return GrowthRateTest(sizes, sizes[-2:])
    explicit = [member for member in members if isinstance(member, t.Explicit)]
    entry_counts = [max((m.build(_SIZES[0]).size for m in explicit), default=_SIZES[0]) or 1]
    dense_order = max(
        (m.order for m in explicit if isinstance(m.build(_SIZES[0]), np.ndarray)), default=1
    )
    growth_factor = (_SIZES[1] / _SIZES[0]) ** dense_order
    # A dense transform is screened up to n=256 and evaluated up to n=1024.
    has_dense_transform = contains_recipe(tuple(members), t.Rotated | t.Aligned | t.Flat)
    size_count, screening_index = (4, 2) if has_dense_transform else (len(_SIZES), 3)
    for n in _SIZES[1:size_count]:
        if entry_counts[-1] * growth_factor > MAX_ENTRIES:
            break
        entry_counts.append(max((m.build(n).size for m in explicit), default=1) or 1)
        growth_factor = max(growth_factor, entry_counts[-1] / entry_counts[-2])
    if len(entry_counts) < 2:
        raise ResourceLimitError(
            f"a tensor has {entry_counts[0] * growth_factor:.1e} entries at n={_SIZES[1]}; "
            "make it sparse"
        )
    small_size_count = sum(count <= _MAX_SCREENING_ENTRIES for count in entry_counts)
    screening_index = max(min(screening_index, small_size_count), 1)
    # n=4 is a last resort, for tensors that can be stored at only two of the default sizes.
    candidates = (4, *_SIZES[: len(entry_counts)])
    return GrowthRateTest(
        candidates[1:] if len(entry_counts) >= MIN_SIZE_COUNT else candidates,
        candidates[screening_index - 1 : screening_index + 1],
    )


def format_violation(violation: Violation, name: Callable[[t.Member], str] = repr) -> str:
    """Format the pattern of `violation` and its growth, with `name` naming each tensor."""
    pattern, sizes = violation.pattern, violation.sizes
    factors = (
        f"{name(tensor)}[{','.join(map(opt_einsum.get_symbol, indices))}]"
        for tensor, indices in zip(pattern.tensors, pattern.indices, strict=True)
    )
    return (
        f"the sum of {' '.join(factors)} (einsum '{pattern.einsum}') grows like "
        f"n^{violation.exponent:.2f} from n={sizes[0]} to {sizes[-1]}"
    )


def check_bcp(
    tensors: Mapping[str, Any] | Sequence[Any] | Any,
    *,
    max_legs: int = 10,
    sizes: Sequence[int] | None = None,
) -> BcpResult:
    """Certify or refute the Bounded Composition Property (Definition 2.3) for a set of tensors.

    The set is certified if one sufficient condition covers all of it. For a function of n, the
    slice sums must have converged or be decaying steadily. The set is refuted if a pattern grows
    faster than n^1.2 with an exponent that is not declining, or has converged. Otherwise the
    outcome is "no violation found".

    Parameters
    ----------
    tensors : family, sequence of families, or mapping from names to families
        A family is a function from n to a dense or SciPy sparse array, or a recipe with an order
        from `ampverify.tensors`.
    max_legs : int, optional
        The largest number of indices in a pattern, counted with repeats. The limit is 12.
    sizes : sequence of int, optional
        Three or more values of n. The default is the powers of 4 from 16, as far as the tensors can
        be stored. Small sizes cannot separate a random family's noise from growth.

    Returns
    -------
    BcpResult
        The outcome, with the condition that holds or the pattern that violates the bound.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify import check_bcp
    >>> check_bcp([np.eye, np.ones], sizes=[16, 64, 256]).outcome
    'certified'
    >>> result = check_bcp(lambda n: np.ones(n) * n**0.25)
    >>> result.outcome, result.einsum, round(result.exponent, 2)
    ('refuted', 'a,a->', 1.5)
    """
    if not isinstance(tensors, Mapping):
        families = tensors if isinstance(tensors, Sequence) else [tensors]
        tensors = {f"T{k}": tensor for k, tensor in enumerate(families, start=1)}
    if not tensors:
        raise InputError("tensors is empty, so there is nothing to check")
    if require_count("max_legs", max_legs, minimum=2) > MAX_LEGS:
        raise ResourceLimitError(f"max_legs={max_legs} is past the limit of {MAX_LEGS}")
    if sizes is not None:
        sizes = sorted({require_count("size", n) for n in sizes})
        if len(sizes) < MIN_SIZE_COUNT:
            raise InputError(f"sizes={sizes} must hold at least three different sizes")
    names = {_to_member(name, f, (sizes or _SIZES)[0]): name for name, f in tensors.items()}
    members = list(names)
    test = create_growth_rate_test(members, sizes)
    if conditions := frozenset.intersection(*(find_conditions(m, test.sizes) for m in members)):
        summary = f"{min(conditions)} holds"
        if contains_recipe(tuple(members), t.Explicit):
            summary += f", as read from the entries for n={test.sizes[0]} to {test.sizes[-1]}"
        return BcpResult("certified", summary, condition=min(conditions))

    orders = [member.order for member in members]
    if max_legs < max(order * (1 + order % 2) for order in orders):
        raise InputError(f"max_legs={max_legs} leaves no pattern for the order {max(orders)}")
    legs = max_legs - max_legs % 2
    multiset_count = sum(
        1 for _ in islice(enumerate_multisets(orders, legs), _MAX_COUNTED_MULTISETS)
    )
    cost = multiset_count * len(enumerate_even_labellings(legs))
    if cost > _MAX_LABELLINGS:
        raise ResourceLimitError(
            f"max_legs={max_legs} means {cost:.1e} labellings or more; lower it"
        )
    if violation := test.find_first_violation(enumerate_compositions(members, max_legs)):
        return BcpResult(
            "refuted",
            format_violation(violation, names.__getitem__),
            einsum=violation.pattern.einsum,
            operands=tuple(names[tensor] for tensor in violation.pattern.tensors),
            exponent=violation.exponent,
        )
    if test.unresolved:
        return BcpResult(
            "no violation found",
            f"{len(test.unresolved):,} of the {test.pattern_count:,} patterns with at most "
            f"{max_legs} indices grow faster than n, but their exponents "
            "have not converged, so larger sizes are needed; first, "
            + format_violation(test.unresolved[0], names.__getitem__),
        )
    return BcpResult(
        "no violation found",
        f"none of the {test.pattern_count:,} patterns with at most {max_legs} indices outgrows n; "
        "larger patterns were not tried, and no sufficient condition was established",
    )

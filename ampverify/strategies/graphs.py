"""Strategies for tensor networks and for glued alternating cycles."""

from itertools import pairwise

from hypothesis import strategies as st

from ampverify.errors import InputError, require_count
from ampverify.partitions import canonicalize_labels
from ampverify.strategies.tensors import FunctionClass, select_by_class, tensors, vectors
from ampverify.tensors import Gluing, Network, Tensor, Vector

_MIN_FAMILY_VERTICES = 3  # a connected graph of this size has a vertex that is not a leaf


@st.composite
def _draw_network(
    draw: st.DrawFn,
    drawn_kind: FunctionClass,
    max_count: int,
    cycles: int,
    matrix_budget: int,
    families: st.SearchStrategy[Tensor] | None = None,
) -> Network:
    count = draw(st.integers(2 if families is None else _MIN_FAMILY_VERTICES, max_count))
    pairs = [(draw(st.integers(0, v - 1)), v) for v in range(1, count)]
    for _ in range(draw(st.integers(0, cycles))):
        v = draw(st.integers(1, count - 1))
        pairs.append((draw(st.integers(0, v - 1)), v))
    degrees = [sum(v in pair for pair in pairs) for v in range(count)]
    for v in range(count):
        if drawn_kind == "spectral" and degrees[v] > 1 and degrees[v] % 2:
            pairs.append((v, len(degrees)))
            degrees.append(1)
    edges: list[tuple[int, int, int]] = []
    for u, v in pairs:
        power = min(matrix_budget, draw(st.sampled_from([1, 2, 0] if edges else [1, 2])))
        edges.append((u, v, power))
        matrix_budget -= power
    inner_tensors = tensors(drawn_kind) if families is None else families
    vertices: list[Tensor | Vector] = [
        draw(vectors(drawn_kind)) if degree == 1 else draw(inner_tensors) for degree in degrees
    ]
    return Network(tuple(vertices), tuple(edges))


def _require_family(family: object) -> Tensor:
    if not isinstance(family, Tensor):
        raise InputError(f"family={family!r} must be a Tensor instance, or a strategy of them")
    return family


def networks(
    kind: FunctionClass | None = None,
    *,
    family: Tensor | st.SearchStrategy[Tensor] | None = None,
    max_vertices: int = 4,
    max_cycles: int = 1,
    max_matrices: int = 4,
) -> st.SearchStrategy[Network]:
    """Generate a connected network of BCP tensors.

    Parameters
    ----------
    kind : {"local", "banded", "rotated", "spectral"}, optional
        The class of functions or tensors to draw from. By default, any one class is drawn.
    family : Tensor or SearchStrategy[Tensor], optional
        Your own tensor family, for every vertex that is not a leaf. Each network has such a
        vertex. The leaves are vectors of `kind`, which then defaults to "local". For a family
        that has only even orders, pass ``kind="spectral"``.
    max_vertices : int, optional
        The largest number of vertices. For the spectral kind, a vertex of odd degree gains a
        Gaussian leaf beyond this number.
    max_cycles : int, optional
        The largest number of independent cycles.
    max_matrices : int, optional
        The largest number of factors W. There is always at least one.

    Returns
    -------
    SearchStrategy[Network]
        A strategy that shrinks towards 1' W 1.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import networks
    >>> find(networks("local"), lambda _: True)
    Network((PeriodicVector(), PeriodicVector()), ((0, 1, 1),))
    >>> from ampverify.tensors import Diagonal, Spike
    >>> find(networks(family=Diagonal(Spike())), lambda _: True).vertices[0]
    Diagonal(weights=Spike())
    """
    min_vertices = 2 if family is None else _MIN_FAMILY_VERTICES
    limits = (
        require_count("max_vertices", max_vertices, minimum=min_vertices),
        require_count("max_cycles", max_cycles, minimum=0),
        require_count("max_matrices", max_matrices),
    )
    families = None
    if isinstance(family, st.SearchStrategy):
        kind, families = kind or "local", family.map(_require_family)
    elif family is not None:
        kind, families = kind or "local", st.just(_require_family(family))
    return select_by_class(kind, lambda drawn_kind: _draw_network(drawn_kind, *limits, families))


def _label_visits(moves: list[int], even: bool) -> tuple[int, ...]:
    """Move 0 visits a new vertex; move k, the k-th latest with an odd number of visits."""
    labels: list[int] = []
    odd: list[int] = []
    for move in moves:
        if 0 < move <= len(odd):
            labels.append(odd.pop(-move))
        else:  # a move past the end of `odd` selects a vertex with an even number of visits
            closed = sorted(set(labels) - set(odd))
            labels.append(closed[-move] if 0 < move <= len(closed) else len(set(labels)))
            odd.append(labels[-1])
    merged = dict(zip(odd[1::2], odd[::2], strict=True)) if even else {}
    return canonicalize_labels(merged.get(label, label) for label in labels)


@st.composite
def gluings(draw: st.DrawFn, *, max_edges: int = 400, even: bool = True) -> Gluing:
    """Generate alternating cycles that are glued at their vertices (Lemma E.5).

    Parameters
    ----------
    max_edges : int, optional
        The largest total number of edges.
    even : bool, optional
        If true, each vertex is visited an even number of times, as the lemma requires.

    Returns
    -------
    SearchStrategy[Gluing]
        A strategy that shrinks towards one cycle of two edges at one vertex.

    Examples
    --------
    >>> from hypothesis import find
    >>> from ampverify.strategies import gluings
    >>> find(gluings(max_edges=4), lambda _: True)
    Gluing(((0, 0),))
    """
    max_count = require_count("max_edges", max_edges, minimum=2) // 2
    # Mostly new vertices and near returns: that is where the bound of Lemma E.5 is nearly tight.
    move = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 7, 20])
    min_count = draw(st.sampled_from([1, 1, 1 + max_count // 8, 1 + max_count // 2]))
    pairs = draw(
        st.lists(st.tuples(move, move, st.integers(0, 2)), min_size=min_count, max_size=max_count)
    )
    labels = _label_visits([step for pair in pairs for step in pair[:2]], even)
    cuts = [2 * k for k, pair in enumerate(pairs) if k == 0 or pair[2] == 2]
    return Gluing(tuple(labels[a:b] for a, b in pairwise([*cuts, len(labels)])))

"""Local maps (Definition 2.13): each output depends on a bounded neighbourhood."""

from functools import lru_cache
from typing import Any, Literal

import numpy as np
lazy import scipy.sparse

from ampverify.errors import InputError, require_count
from ampverify.functions.maps import FusedDivergenceMap, Generators
from ampverify.functions.scalars import IDENTITY, Scalar
from ampverify.specs import recipe
from ampverify.stats.moments import unwrap_scalar
from ampverify.stats.streams import Stream
from ampverify.tensors.grid import get_grid_shape
from ampverify.tensors.transforms import multiply_sparse


@recipe
class Line:
    """Neighbourhoods that are windows on a line, truncated at its ends.

    Parameters
    ----------
    radius : int, optional
        The number of neighbours on each side.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Local
    >>> Local(Line(radius=1))(np.array([0.0, 6.0, 0.0])).round(6).tolist()
    [3.0, 2.0, 3.0]
    """

    radius: int = 1

    def build_adjacency(self, n: int) -> Any:
        half_width = min(require_count("radius", self.radius, minimum=0), n - 1)
        offsets = range(-half_width, half_width + 1)
        return scipy.sparse.diags_array([1.0] * len(offsets), offsets=offsets, shape=(n, n))


@recipe
class Square:
    """Neighbourhoods that are square windows on an image, as in (3.15).

    Parameters
    ----------
    radius : int, optional
        The number of pixels on each side of the centre.
    rows : int, optional
        The number of rows of the image, which is stored column after column. By default the
        image is as close to square as n allows.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Local
    >>> Local(Square(radius=1))(np.array([4.0, 0.0, 0.0, 0.0])).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """

    radius: int = 1
    rows: int | None = None

    def build_adjacency(self, n: int) -> Any:
        rows, columns = get_grid_shape(n, self.rows)
        line = Line(self.radius)
        return scipy.sparse.kron(
            line.build_adjacency(columns), line.build_adjacency(rows), format="csr"
        )


def _build_adjacency(ends: np.ndarray, n: int) -> Any:
    edges = scipy.sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (n, n))
    return edges + edges.T + scipy.sparse.eye_array(n)


@recipe
class Graph:
    """Neighbourhoods given by the edges of an undirected graph on the coordinates.

    Parameters
    ----------
    edges : tuple of pairs of int
        The indices of the two ends of each edge.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Local
    >>> Local(Graph(((0, 1),)))(np.array([0.0, 2.0, 5.0])).tolist()
    [1.0, 1.0, 5.0]
    """

    edges: tuple[tuple[int, int], ...]

    def build_adjacency(self, n: int) -> Any:
        ends = np.array(self.edges, int).reshape(-1, 2).T
        if (outside := ends[(ends < 0) | (ends >= n)]).size:
            raise InputError(f"vertex={outside[0]} is not a coordinate of a vector with n={n}")
        return _build_adjacency(ends, n)


@recipe
class RandomGraph:
    """Neighbourhoods given by a union of random matchings, which is fixed for each n.

    Parameters
    ----------
    degree : int, optional
        The number of matchings, and so the largest number of neighbours.

    Examples
    --------
    >>> import numpy as np
    >>> from ampverify.functions import Local
    >>> Local(RandomGraph(degree=1))(np.array([0.0, 2.0])).tolist()
    [1.0, 1.0]
    """

    degree: int = 3

    def build_adjacency(self, n: int) -> Any:
        rng = Stream(0).child("graph", n).create_generator()
        matching_count = require_count("degree", self.degree)
        pairs = [rng.permutation(n)[: n - n % 2].reshape(2, -1) for _ in range(matching_count)]
        return _build_adjacency(np.hstack(pairs), n)


Neighbourhoods = Line | Square | Graph | RandomGraph


@lru_cache(maxsize=8)
def _build_averaging_matrix(neighbourhoods: Neighbourhoods, n: int) -> tuple[Any, np.ndarray]:
    """The matrix of neighbourhood means, and the neighbourhood sizes."""
    matrix = scipy.sparse.csr_array(neighbourhoods.build_adjacency(n))
    sizes = np.diff(matrix.indptr)
    matrix.data = np.repeat(1 / sizes, sizes)
    return matrix, sizes


@lru_cache(maxsize=8)
def _build_window_indices(neighbourhoods: Neighbourhoods, n: int) -> tuple[np.ndarray, np.ndarray]:
    """One neighbourhood a row, padded with n; and the flat indices of each row's middle two."""
    matrix, sizes = _build_averaging_matrix(neighbourhoods, n)
    table = np.full((n, width := sizes.max()), n)
    table[np.arange(width) < sizes[:, None]] = matrix.indices
    return table, width * np.arange(n) + [(sizes - 1) // 2, sizes // 2]


@recipe
class Local(FusedDivergenceMap):
    """A map whose outputs each depend on a bounded neighbourhood (Definition 2.13).

    Parameters
    ----------
    neighbourhoods : Line, Square, Graph or RandomGraph
        The neighbourhood of each coordinate, which includes the coordinate itself.
    scalar : Scalar, optional
        The function applied to each pooled value. The default is the identity.
    pool : {"mean", "median"}, optional
        How the values in a neighbourhood are combined.

    Examples
    --------
    >>> import numpy as np
    >>> Local(Line(), pool="median")(np.array([1.0, 1.0, 9.0, 1.0, 1.0])).tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """

    neighbourhoods: Neighbourhoods
    scalar: Scalar = IDENTITY
    pool: Literal["mean", "median"] = "mean"

    def __post_init__(self) -> None:
        if self.pool not in ("mean", "median"):
            raise InputError(f"pool={self.pool!r} must be 'mean' or 'median'")

    def _pool_neighbourhoods(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pooled value, and its derivative in its own coordinate."""
        n = x.shape[-1]
        if self.pool == "mean":
            matrix, sizes = _build_averaging_matrix(self.neighbourhoods, n)
            return multiply_sparse(matrix, x), 1 / sizes
        windows, middles = _build_window_indices(self.neighbourhoods, n)
        padding = np.full((*x.shape[:-1], 1), np.inf)
        table = np.concatenate([x, padding], axis=-1).take(windows, axis=-1)
        table.sort()
        low, high = (table.reshape(*x.shape[:-1], -1).take(middle, axis=-1) for middle in middles)
        return (low + high) / 2, 0.5 * (low == x) + 0.5 * (high == x)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.scalar.evaluate(self._pool_neighbourhoods(x)[0])

    def value_and_divergence(self, x: np.ndarray, rng: Generators) -> tuple[np.ndarray, Any]:
        pooled, diagonal_derivatives = self._pool_neighbourhoods(x)
        value, derivative = self.scalar.evaluate_with_derivative(pooled)
        return value, unwrap_scalar(np.vecdot(derivative, diagonal_derivatives))

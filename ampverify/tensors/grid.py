"""Reading a vector as an M x N matrix, column after column."""

import math
from functools import cache

from ampverify.errors import InputError


@cache
def get_grid_shape(n: int, rows: int | None = None) -> tuple[int, int]:
    """Return (M, N) with M N = n: M is `rows`, or by default the largest divisor with M <= N."""
    if rows is None:
        rows = next(k for k in range(math.isqrt(n), 0, -1) if n % k == 0)
    if rows < 1 or n % rows:
        raise InputError(f"rows={rows!r} must divide n={n}")
    return rows, n // rows

"""A whole product with a sum of planes in one call, for matrices that one thread multiplies.

The vectors of a small matrix cost as much memory traffic as its entries. They are therefore padded,
multiplied, checked and stored a few replicates at a time, while they are in the first-level cache.
"""

import numpy as np

from ampverify.kernels import bit_matrix, panels, small_bit_matrix, vectors
from ampverify.kernels.compile import kernel

_BLOCK_COORDINATES = 1024  # of x and y together, so that each is held twice in 16 KiB


@kernel
def multiply(
    panel_data: np.ndarray | None,
    tiles: tuple[np.ndarray, ...] | None,
    tile_bytes: np.ndarray | None,
    second_tile_bytes: np.ndarray | None,
    coefficients: np.ndarray,
    offset: float,
    diagonals: np.ndarray,
    min_gain: float,
    transposed: bool | None,
    xs: np.ndarray,
    outs: np.ndarray,
) -> int:
    """Write the products to `outs`, and return the first replicate that may be inaccurate, or -1.

    The planes are one array of panels, or the `tiles` of a fixed-point product, or one or two
    arrays of the transpose's tiles as bytes. The other arguments are None, so that their branches
    are not compiled. `coefficients` holds the planes' weights or, for bytes, their table.
    `transposed` is None if the matrix is symmetric.
    """
    shape, alignment = (xs.shape[1], outs.shape[1]), 32 if panel_data is None else 8
    padded_size = (shape[1] + alignment - 1) // alignment * alignment
    block_size, first_inaccurate = max(1, _BLOCK_COORDINATES // (shape[0] + shape[1])), -1
    for start in range(0, len(xs), block_size):
        stop = start + block_size
        x = xs[start:stop]
        y = vectors.initialize_product(x, offset, diagonals[start:stop], padded_size)
        if panel_data is not None:
            data, padded = panel_data[start:stop], vectors.scale_and_pad(x, coefficients[0], 8)
            if transposed is None:
                panels.multiply_symmetric(data, padded, y, 0, padded_size // 8)
            elif transposed:
                panels.multiply_transposed(data, padded, y, 0, padded.shape[1] // 8)
            else:
                panels.multiply(data, padded, y, 0, padded_size // 8)
        if tiles is not None:
            for k in range(len(tiles)):
                padded = vectors.scale_and_pad(x, coefficients[k], 32)
                bit_matrix.multiply(tiles[k][start:stop], padded, y, 0, tiles[k].shape[2])
        if tile_bytes is not None:
            padded = vectors.scale_and_pad(x, 1.0, 4) if shape[0] % 4 else x
            first = tile_bytes[start:stop]
            if second_tile_bytes is None:
                small_bit_matrix.multiply_transposed(first, coefficients, shape, padded, y)
            else:
                codes = small_bit_matrix.interleave_planes(first, second_tile_bytes[start:stop])
                small_bit_matrix.multiply_transposed(codes, coefficients, shape, padded, y)
        for r in range(len(x)):
            out, row = outs[start + r], y[r]
            for i in range(out.size):
                out[i] = row[i]
        if first_inaccurate < 0:
            r = vectors.find_inaccurate_product(x, y, shape[1], min_gain, offset != 0, 0)
            first_inaccurate = start + r if r >= 0 else -1
    return first_inaccurate

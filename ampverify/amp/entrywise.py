"""The iteration of "Universality of AMP via Tree Pairings", whose Onsager term is entrywise."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ampverify.amp.arguments import as_rows, get_square_size, move_batch_axis
from ampverify.errors import require_memory
from ampverify.functions import Polynomial, Scalar
from ampverify.tensors.batches import multiply_rows, split_matrices


def _create_product_with_squares(matrix: Any) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    """Return the function of (x, w) that gives A x and B w, one replicate a row."""
    if hasattr(matrix, "multiply_with_squares") and matrix.symmetric:
        return matrix.multiply_with_squares
    entries = np.asarray(matrix)
    squares = entries * entries
    return lambda x, w: (np.matvec(entries, x), np.matvec(squares, w))


def entrywise_amp(matrix: Any, functions: Sequence[Any], start: Any = 1.0) -> np.ndarray:
    """Run the iteration of "Universality of AMP via Tree Pairings".

        x^(t+1) = A f_t(x^t) - (B f_t'(x^t)) f_(t-1)(x^(t-1)),

    where B holds the squared entries of A, and the last product is entrywise.

    Parameters
    ----------
    matrix : array or LinearOperator
        The symmetric matrix A, usually ``wigner(law, n, diagonal=0)``, or a batch of shape
        (R, n, n).
    functions : sequence
        The functions f_0, ..., f_(T-1). Each is a `Scalar` or a list of polynomial
        coefficients, lowest degree first.
    start : float, array or Vector, optional
        The first iterate x^0. With a batch, it may have one row for each replicate.

    Returns
    -------
    numpy.ndarray
        The iterates x^0, ..., x^T, one in each row. With a batch, the shape is (R, T + 1, n).

    Examples
    --------
    >>> import numpy as np
    >>> entrywise_amp(np.array([[0.0, 2.0], [2.0, 0.0]]), [[0, 1]]).tolist()
    [[1.0, 1.0], [2.0, 2.0]]
    """
    n = get_square_size(matrix)
    starts = as_rows(start, matrix, n, "start")
    iterate_count = (len(functions) + 1) * len(starts)
    require_memory(16 * iterate_count * n, f"keeping {iterate_count} iterates with n={n}")
    scalars = [f if isinstance(f, Scalar) else Polynomial(tuple(map(float, f))) for f in functions]
    iterates = np.empty((len(scalars) + 1, *starts.shape))
    iterates[0] = starts
    for replicates, chunk in split_matrices(matrix):
        x, multiply, previous = iterates[:, replicates], _create_product_with_squares(chunk), None
        for t, scalar in enumerate(scalars):
            values, derivatives = scalar.evaluate_with_derivative(x[t])
            values = np.asarray(values, float)
            if previous is None:
                x[t + 1] = multiply_rows(chunk, values)
            else:
                products, onsager_coefficients = multiply(values, np.asarray(derivatives, float))
                np.subtract(products, onsager_coefficients * previous, out=x[t + 1])
            previous = values
    return move_batch_axis(iterates, matrix)

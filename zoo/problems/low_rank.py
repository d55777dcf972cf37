"""A spike of rank k, whose Onsager coefficient is a k x k matrix."""

from functools import partial
from itertools import product

import numpy as np
from scipy import special

from zoo.problems.entries import ZooProblem


def denoise_jointly(field, gram):
    """Return the posterior mean of a row of signs, and the mean Jacobian in `field`."""
    atoms = np.array(list(product([-1.0, 1.0], repeat=field.shape[1])))
    weights = special.softmax(field @ atoms.T - np.sum(atoms @ gram * atoms, axis=1) / 2, axis=1)
    x = weights @ atoms
    return x, (atoms.T * weights.mean(axis=0)) @ atoms - x.T @ x / len(x)


def denoise_separately(field, _gram):
    x = np.tanh(field)
    return x, np.diag(np.mean(1 - x**2, axis=0))


def denoise_with_mixing(field, _gram):
    """Its Jacobian is far from diagonal, and is not symmetric."""
    mixing = np.eye(field.shape[1]) + 0.3 * np.eye(field.shape[1], k=1)
    x = np.tanh(field @ mixing)
    return x, mixing * np.mean(1 - x**2, axis=0)


def solve(Y, start, iterations, snr, denoise=denoise_jointly, distort=np.asarray):
    """Lesieur, Krzakala and Zdeborova. `distort` changes the Onsager matrix."""
    (x, jacobian), previous = denoise_separately(start, None), np.zeros_like(start)
    for _ in range(iterations):
        field = snr * (Y @ x - snr * previous @ distort(jacobian))
        previous, (x, jacobian) = x, denoise(field, snr**2 * x.T @ x / len(x))
        yield x


def solve_rectangular(Y, start, iterations, snr, left_factor=1.0):
    m, n = Y.shape
    (v, jacobian), u, us, vs = (
        denoise_separately(start, None),
        np.zeros((m, start.shape[1])),
        [],
        [],
    )
    for _ in range(iterations):
        field = snr * (Y @ v - left_factor * snr * u @ jacobian)
        u, jacobian = denoise_jointly(field, snr**2 * v.T @ v / n)
        field = snr * (Y.T @ u - snr * m / n * v @ jacobian)
        v, jacobian = denoise_jointly(field, snr**2 * u.T @ u / n)
        us.append(u)
        vs.append(v)
    return us, vs


def tilt_diagonal(jacobian):
    """Two errors that cancel in the trace."""
    return jacobian + 0.05 * jacobian[0, 0] * np.diag([1, -1, 0])


_RECTANGULAR = {"ratio": 0.5, "rank": 2}
PROBLEM = ZooProblem(
    {"model": "spiked", "rank": 3},
    {
        "bayes": solve,
        "separate columns": (partial(solve, denoise=denoise_separately), {"rank": 2}),
        "mixed columns": partial(solve, denoise=denoise_with_mixing),
        "rectangular": (solve_rectangular, _RECTANGULAR),
    },
    {
        "Onsager -2%": partial(solve, distort=lambda jacobian: 0.98 * jacobian),
        "left side +2%": (partial(solve_rectangular, left_factor=1.02), _RECTANGULAR),
        "errors that cancel in the trace": partial(solve, distort=tilt_diagonal),
        "transposed": partial(solve, denoise=denoise_with_mixing, distort=np.transpose),
    },
)

"""Baseline implementations: plain NumPy, NumPy tuned with float32 BLAS, and JAX."""

import numpy as np
import scipy.stats
from scipy.linalg.blas import sgemv, ssymv

F32 = np.float32
STUDENT = scipy.stats.t(9)


def _sample_sparse(rng, shape):
    quantiles = rng.random(shape, F32)
    return (quantiles < 0.05).view(np.int8) - (quantiles > 0.95).view(np.int8)


# law: (fastest sampler, its mean, its standard deviation). Products do the standardising.
SAMPLERS = {
    "gaussian": (lambda rng, shape: rng.standard_normal(shape, F32), 0, 1),
    "rademacher": (lambda rng, shape: rng.integers(2, size=shape, dtype=bool), 0.5, 0.5),
    "uniform16": (lambda rng, shape: rng.random(shape, F32), 0.5, 12**-0.5),
    "skewed": (lambda rng, shape: rng.random(shape, F32) < 0.2, 0.2, 0.4),
    "sparse": (_sample_sparse, 0, 0.1**0.5),
    "uniform": (lambda rng, shape: rng.random(shape, F32), 0.5, 12**-0.5),
    "laplace": (
        lambda rng, shape: (
            rng.standard_exponential(shape, F32)
            * (1 - 2 * rng.integers(2, size=shape, dtype=bool).view(np.int8))
        ),
        0,
        2**0.5,
    ),
    "exponential": (lambda rng, shape: rng.standard_exponential(shape, F32), 1, 1),
    "t(9)": (lambda rng, shape: STUDENT.rvs(size=shape, random_state=rng), 0, STUDENT.std()),
}


def _standardise_product(product, law, row_count):
    _, mean, std = SAMPLERS[law]
    scale, mean = F32(1 / (std * row_count**0.5)), F32(mean)
    if mean:
        return lambda x: scale * (product(x) - mean * np.add.reduce(x))
    return lambda x: scale * product(x)


def _sample_float32_matrix(law, m, n, triangle):
    rng, matrix = np.random.Generator(np.random.SFC64(0)), np.empty((m, n), F32)
    for start in range(0, m, 64):  # bands that stay in cache; of a triangle, only their left part
        band = matrix[start : start + 64, : start + 64 if triangle else n]
        band[:] = SAMPLERS[law][0](rng, band.shape)
    return matrix.T


def create_tuned_wigner(law, n):
    matrix = _sample_float32_matrix(law, n, n, triangle=True)
    return _standardise_product(lambda x: ssymv(1, matrix, x), law, n)


def run_tuned_entrywise(law, n, polynomials):
    """Both the matrix and its squared entries are kept, as float32 triangles."""
    _, mean, std = SAMPLERS[law]
    matrix = _sample_float32_matrix(law, n, n, triangle=True)
    squares = np.empty_like(matrix)
    for start in range(0, n, 64):
        band = matrix[: start + 64, start : start + 64]
        band -= F32(mean)
        np.square(band, out=squares[: start + 64, start : start + 64])
    np.fill_diagonal(matrix, 0)
    np.fill_diagonal(squares, 0)
    x, previous, scale = np.ones(n, F32), None, 1 / (std * n**0.5)
    for f in map(np.polynomial.Polynomial, polynomials):
        output = f(x).astype(F32)
        onsager_term = 0 if previous is None else ssymv(scale**2, squares, f.deriv()(x)) * previous
        x, previous = ssymv(scale, matrix, output) - onsager_term, output
    return x


def create_tuned_rectangular(law, m, n):
    matrix = _sample_float32_matrix(law, m, n, triangle=False)
    forward = _standardise_product(lambda x: sgemv(1, matrix, x, trans=1), law, m)
    return forward, _standardise_product(lambda r: sgemv(1, matrix, r), law, m)


def _sample_float64_matrix(law, m, n):
    sample, mean, std = SAMPLERS[law]
    return (sample(np.random.default_rng(0), (m, n)).astype(float) - mean) / (std * m**0.5)


def create_plain_wigner(law, n):
    upper = np.triu(_sample_float64_matrix(law, n, n))
    return (upper + np.triu(upper, 1).T).dot


def create_plain_rectangular(law, m, n):
    matrix = _sample_float64_matrix(law, m, n)
    return matrix.dot, matrix.T.dot


JAX_SAMPLERS = {"gaussian": "normal", "rademacher": "rademacher", "laplace": "laplace"}


def create_jax_job(law, n, symmetric):
    """Return the whole job as one compiled function, in float32, with JAX's faster generator."""
    import jax

    m, std = (n if symmetric else n // 2), 2**0.5 if law == "laplace" else 1

    @jax.jit
    def run_job(key):
        matrix = getattr(jax.random, JAX_SAMPLERS[law])(key, (m, n), dtype=F32) / (std * m**0.5)
        if symmetric:
            matrix = jax.numpy.where(jax.numpy.tri(n, dtype=bool), matrix, matrix.T)

        def apply_step(_, x):
            x = jax.numpy.tanh(2 * (matrix @ x))
            return x if symmetric else jax.numpy.tanh(x @ matrix)

        return jax.lax.fori_loop(0, 10, apply_step, jax.numpy.ones(n, F32))

    return lambda: np.asarray(run_job(jax.random.key(0, impl="rbg")))

"""Batched AMP as a skilled user would write it, in float32 NumPy and in JAX.

The NumPy peer takes its entries from the raw words of SFC64 where the law allows it, and works in
chunks. The JAX peer is one `jit` of a `vmap`. Both share the iterations below.
"""

import math
from functools import cache

import numpy as np

F32 = np.float32
POLYNOMIALS = ((0.0, 1.0), (0.0, 0.5, 0.25), (0.0, 0.5, 0.25))  # of the entrywise iteration


def _sample_codes(rng, count, dtype):
    return rng.bit_generator.random_raw(count * np.dtype(dtype).itemsize // 8 + 1).view(dtype)[
        :count
    ]


def _sample_signs(rng, count):
    return (
        np.unpackbits(_sample_codes(rng, count // 8 + 1, np.uint8), count=count).view(np.int8) * 2
        - 1
    )


def _sample_sparse(rng, count):
    codes, threshold = _sample_codes(rng, count, np.int16), round(0.9 * 2**15)
    return (codes >= threshold).view(np.int8) - (codes < -threshold).view(np.int8)


def _sample_skewed(rng, count):
    return (_sample_codes(rng, count, np.uint16) < round(0.2 * 2**16)).view(np.int8) * 5 - 1


def _sample_exponential(rng, count):
    values = rng.standard_exponential(count, F32)
    values -= 1
    return values


def _sample_laplace(rng, count):
    values = rng.standard_exponential(count, F32)
    values *= _sample_signs(rng, count)
    return values


# law: (a sampler of centred entries, their standard deviation). Products do the scaling.
NUMPY_SAMPLERS = {
    "gaussian": (lambda rng, count: rng.standard_normal(count, F32), 1),
    "rademacher": (_sample_signs, 1),
    "uniform": (lambda rng, count: _sample_codes(rng, count, np.int32), 2**32 / 12**0.5),
    "uniform16": (lambda rng, count: _sample_codes(rng, count, np.int16), 2**16 / 12**0.5),
    "skewed": (_sample_skewed, 2),
    "sparse": (_sample_sparse, 0.1**0.5),
    "laplace": (_sample_laplace, 2**0.5),
    "exponential": (_sample_exponential, 1),
}


def _sample_jax_entries(law, key, shape):
    import jax

    match law:
        case "gaussian":
            return jax.random.normal(key, shape, F32)
        case "rademacher":
            return jax.random.rademacher(key, shape, F32)
        case "laplace":
            return jax.random.laplace(key, shape, F32) * 0.5**0.5
        case "exponential":
            return jax.random.exponential(key, shape, F32) - 1
    quantiles = jax.random.uniform(key, shape, F32)
    match law:
        case "skewed":
            return jax.numpy.where(quantiles < 0.2, 2.0, -0.5)
        case "sparse":
            return ((quantiles < 0.05) * 1.0 - (quantiles > 0.95)) * 10**0.5
    return (quantiles - 0.5) * 12**0.5


def apply_separable(xp, z, basis):
    """Return the value and the divergence over n, as do the three functions below."""
    value = xp.tanh(z)
    return value, 1 - xp.vecdot(value, value)[..., None] / z.shape[-1]


def apply_local(xp, z, basis):
    value, derivative = apply_separable(xp, (z + xp.roll(z, 1, -1) + xp.roll(z, -1, -1)) / 3, basis)
    return value, derivative / 3


def apply_anisotropic(xp, z, basis):
    value, derivative = apply_separable(xp, z @ basis, basis)
    return value @ basis.T, derivative


def apply_spectral(xp, z, basis):
    side = math.isqrt(z.shape[-1])
    left, s, right = xp.linalg.svd(z.reshape(*z.shape[:-1], side, side) / side**0.5)
    g = xp.tanh(s)
    gaps = s[..., None] ** 2 - s[..., None, :] ** 2 + xp.eye(side, dtype=F32)
    pairs = ((s * g)[..., None] - (s * g)[..., None, :]) / gaps
    trace = pairs.sum(axis=(-2, -1)) + (1 - g * g).sum(axis=-1)
    value = side**0.5 * (left * g[..., None, :]) @ right
    return value.reshape(z.shape), trace[..., None] / z.shape[-1]


FUNCTIONS = {
    "separable": apply_separable,
    "local": apply_local,
    "anisotropic": apply_anisotropic,
    "spectral": apply_spectral,
}


def _multiply(matrix, x):
    return (matrix @ x[..., None])[..., 0]


def _iterate(xp, job, matrix, scale, basis):
    """Return the last iterate of `job`, for the matrix `scale * matrix`."""
    m, n = matrix.shape[-2:]
    u = xp.ones((*matrix.shape[:-2], n), F32)
    z = scale * _multiply(matrix, u)
    if job == "rectangular":
        v, derivative = apply_separable(xp, z, basis)
        y = scale * _multiply(matrix.mT, v) - derivative * u
        u, derivative = apply_separable(xp, y, basis)
        z = scale * _multiply(matrix, u) - n / m * derivative * v
        v, derivative = apply_separable(xp, z, basis)
        return scale * _multiply(matrix.mT, v) - derivative * u
    if job == "entrywise":
        squares = matrix * matrix
        for _, b, c in POLYNOMIALS[1:]:
            previous, u = u, z * (b + c * z)
            z = (
                scale * _multiply(matrix, u)
                - scale**2 * _multiply(squares, b + 2 * c * z) * previous
            )
        return z
    if job == "path":
        return scale * _multiply(matrix, scale * _multiply(matrix, z)).sum(axis=-1, keepdims=True)
    if job == "cycle":
        return xp.square(scale**2 * (matrix @ matrix)).sum(axis=(-2, -1))[..., None]
    for _ in range(2):
        previous, (u, derivative) = u, FUNCTIONS[job](xp, z, basis)
        z = scale * _multiply(matrix, u) - derivative * previous
    return z


@cache
def _sample_basis(n):
    return np.linalg.qr(np.random.default_rng(0).standard_normal((n, n)))[0].astype(F32)


@cache
def _build_triangle_mask(n, k):
    return np.tri(n, k=k, dtype=bool)


def _get_shape(job, n):
    return (n // 2 if job == "rectangular" else n), n


def run_numpy(job, law, n, replicate_count, chunk_bytes):
    """Return the last iterate of each replicate."""
    rng, (sample, std) = np.random.Generator(np.random.SFC64(0)), NUMPY_SAMPLERS[law]
    (m, n), results = _get_shape(job, n), []
    basis = _sample_basis(n) if job == "anisotropic" else None
    chunk_size = max(1, chunk_bytes // (4 * m * n))
    for start in range(0, replicate_count, chunk_size):
        count = min(chunk_size, replicate_count - start)
        entries = sample(rng, count * m * n).reshape(count, m, n)
        if job != "rectangular":  # mirroring narrow codes is faster than mirroring float32
            entries = entries * _build_triangle_mask(n, -1) if job == "entrywise" else entries
            entries = np.where(_build_triangle_mask(n, 0), entries, entries.mT)
        matrix = entries.astype(F32, copy=False)
        results.append(_iterate(np, job, matrix, F32(1 / (std * m**0.5)), basis))
    return np.concatenate(results)


def compile_jax(job, law, n, chunk_size):
    """Return a function of the number of replicates, a multiple of `chunk_size`."""
    import jax

    (m, n), basis = _get_shape(job, n), _sample_basis(n) if job == "anisotropic" else None

    def run_replicate(key):
        matrix = _sample_jax_entries(law, key, (m, n))
        if job != "rectangular":
            lower = jax.numpy.tril(matrix, -1)
            matrix = lower.T + (lower if job == "entrywise" else jax.numpy.tril(matrix))
        return _iterate(jax.numpy, job, matrix, m**-0.5, basis)

    @jax.jit
    def run_chunk(index):
        keys = jax.random.split(jax.random.key(index, impl="rbg"), chunk_size)
        return jax.vmap(run_replicate)(keys)

    return lambda count: np.concatenate([run_chunk(k) for k in range(count // chunk_size)])

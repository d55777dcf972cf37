"""Soft-threshold AMP in JAX, in float32: `ampverify gate examples/jax_amp.py:solve`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def denoise(v, r):
    """Return the estimate from the pseudo-data `v` and the residual `r`, and its divergence."""
    threshold = 1.5 * jnp.sqrt(jnp.mean(r**2))

    def shrink(v):
        return jnp.sign(v) * jnp.maximum(jnp.abs(v) - threshold, 0)

    # The denoiser is coordinatewise, so its Jacobian times a vector of ones is the diagonal.
    x, derivatives = jax.jvp(shrink, (v,), (jnp.ones_like(v),))
    return x, derivatives.sum()


@functools.partial(jax.jit, static_argnames="iterations")
def solve(A, y, iterations, onsager_scale=1.0):
    """Run the whole iteration in JAX. `jit` copies A, so the gate sees only the estimates."""
    m, n = A.shape

    def run_step(state, _):
        x, r = state
        x, divergence = denoise(x + A.T @ r, r)
        r = y - A @ x + onsager_scale * divergence / m * r
        return (x, r), x

    _, estimates = jax.lax.scan(run_step, (jnp.zeros(n), y), length=iterations)
    return estimates


def solve_with_numpy_products(A, y, iterations, onsager_scale=1.0):
    """Run only the denoiser in JAX. The gate sees each product with the A that it passed."""
    m, n = A.shape
    x, r, estimates = np.zeros(n), y, []
    for _ in range(iterations):
        x, divergence = map(np.asarray, denoise(x + A.T @ r, r))
        r = y - A @ x + onsager_scale * divergence / m * r
        estimates.append(x)
    return estimates


# The Onsager term of these two is 10% too small.
faulty = functools.partial(solve, onsager_scale=0.9)
faulty_with_numpy_products = functools.partial(solve_with_numpy_products, onsager_scale=0.9)

"""Soft-threshold AMP in PyTorch, in float32: `ampverify gate examples/torch_amp.py:solve`."""

import functools

import numpy as np
import torch


def convert_to_tensor(array):
    return torch.tensor(array, dtype=torch.float32)


def denoise(v, r):
    """Return the estimate from the pseudo-data `v` and the residual `r`, and its divergence."""
    v = v.detach().requires_grad_()
    x = torch.sign(v) * torch.relu(v.abs() - 1.5 * r.square().mean().sqrt())
    # The denoiser is coordinatewise, so the gradient of its sum is the Jacobian's diagonal.
    (derivatives,) = torch.autograd.grad(x.sum(), v)
    return x.detach(), derivatives.sum().item()


def solve(A, y, iterations, onsager_scale=1.0):
    """Run the whole iteration in PyTorch. A is copied, so the gate sees only the estimates."""
    A, y = convert_to_tensor(A), convert_to_tensor(y)
    m, n = A.shape
    x, r, estimates = torch.zeros(n), y, []
    for _ in range(iterations):
        x, divergence = denoise(x + A.T @ r, r)
        r = y - A @ x + onsager_scale * divergence / m * r
        estimates.append(x)
    return torch.stack(estimates).numpy(force=True)


def solve_with_numpy_products(A, y, iterations, onsager_scale=1.0):
    """Run only the denoiser in PyTorch. The gate sees each product with the A that it passed."""
    m, n = A.shape
    x, r, estimates = np.zeros(n), y, []
    for _ in range(iterations):
        estimate, divergence = denoise(convert_to_tensor(x + A.T @ r), convert_to_tensor(r))
        x = estimate.numpy(force=True)
        r = y - A @ x + onsager_scale * divergence / m * r
        estimates.append(x)
    return estimates


# The Onsager term of these two is 10% too small.
faulty = functools.partial(solve, onsager_scale=0.9)
faulty_with_numpy_products = functools.partial(solve_with_numpy_products, onsager_scale=0.9)

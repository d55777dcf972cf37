"""Correct solvers of the kinds that published packages contain, each with a mutant.

`factor` scales the Onsager term or the divergence, so 1 is correct.
"""

from functools import partial

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator

from zoo import denoisers, models, package_styles, solvers


def compute_gaussian_score(p, y, variance, noise_scale):
    total = variance + noise_scale**2
    return (y - p) / total, np.full(y.size, 1 / total)


def solve_damped_gamp(
    A,
    y,
    iterations,
    noise_scale,
    damped=(),
    weight=0.6,
    factor=1.0,
    denoise=denoisers.denoise_bayes,
    output=compute_gaussian_score,
    is_adaptive=False,
):
    """GAMP that damps each value named in `damped`, from its second step on.

    With `is_adaptive`, a step that raises the residual is discarded and the weight is reduced.
    """
    m, n = A.shape
    state = {"x": np.zeros(n), "variance": 0.1 * n / m, "score": np.zeros(m)}
    accepted, best_cost, step_weight = None, np.inf, weight

    def update(name, value):
        if name in damped and name in state and step:
            value = step_weight * value + (1 - step_weight) * state[name]
        state[name] = value
        return value

    for step in range(iterations):  # noqa: B007  # `update` reads it
        product = A @ state["x"]
        cost = np.sum((y - product) ** 2)
        if is_adaptive and cost > 1.05 * best_cost and step_weight > 0.2:
            (state, product), step_weight = (dict(accepted[0]), accepted[1]), step_weight / 2
        elif is_adaptive:
            accepted, best_cost = (dict(state), product), cost
            step_weight = min(1.2 * step_weight, weight)
        variance = update("output variance", state["variance"])
        p = update("output", product - factor * variance * state["score"])
        score, slopes = output(p, y, variance, noise_scale)
        score, precision = update("score", score), update("precision", slopes.mean())
        natural_mean = precision * update("fed-back x", state["x"]) + A.T @ score
        natural_precision = update("natural precision", precision)
        v = update("pseudo-data", update("natural mean", natural_mean) / natural_precision)
        noise = update("noise", 1 / natural_precision)
        x, divergence = denoise(v, np.sqrt(noise))
        update("variance", noise * divergence / m)
        yield update("x", x)


def solve_with_backtracking(A, y, iterations, noise_var, factor=1.0):
    """Each trial step costs a product, and is repeated with half the weight if it fails."""
    m, n = A.shape
    x, average, score, variance = np.zeros(n), np.zeros(n), np.zeros(m), 0.1 * n / m
    weight, previous_cost = 1.0, y @ y
    for _ in range(iterations):
        while True:
            total = variance + noise_var
            new_score = (y - A @ x + factor * variance * score) / total
            new_score = weight * new_score + (1 - weight) * score
            new_average = weight * x + (1 - weight) * average
            trial, divergence = denoisers.denoise_bayes(
                new_average + total * (A.T @ new_score), total**0.5
            )
            cost = np.sum((y - A @ trial) ** 2)
            if cost < 0.52 * previous_cost or weight < 0.8:
                break
            weight *= 0.7
        x, average, score, previous_cost = trial, new_average, new_score, cost
        variance = total * divergence / m
        yield x


def solve_from_random_state(A, y, iterations, rng, factor=1.0, start_scale=0.0, noise_scale=0.7):
    m, n = A.shape
    x = start_scale * rng.standard_normal(n)
    r = (y - A @ x if start_scale else y) + noise_scale * rng.standard_normal(m)
    for _ in range(iterations):
        x, divergence = denoisers.threshold_soft(x + A.T @ r, np.std(r))
        r = y - A @ x + factor * divergence / m * r
        yield x


def solve_from_zero_product(A, y, iterations, factor=1.0):
    """The first query is y - A @ 0, and the first memory is y itself."""
    m, n = A.shape
    x, previous, coefficient = np.zeros(n), y, 0.0
    for step in range(iterations):
        r = y - A @ x + coefficient * previous
        x, divergence = denoisers.threshold_soft(x + A.T @ r, np.std(r))
        previous, coefficient = r if step else y, factor * divergence / m
        yield x


def solve_with_tuned_prior(A, y, iterations, factor=1.0):
    """Expectation maximisation learns the density and the variance of the non-zero entries."""
    m, n = A.shape
    x, r, density, variance = np.zeros(n), y, 0.3, 0.5
    for _ in range(iterations):
        v, noise = x + A.T @ r, r @ r / m
        gain = variance / (variance + noise)
        log_odds = np.log(density / (1 - density) * np.sqrt(1 - gain)) + gain * v**2 / (2 * noise)
        active = 0.5 + 0.5 * np.tanh(log_odds / 2)
        x, second_moment = active * gain * v, active * gain * (noise + gain * v**2)
        density, variance = active.mean(), second_moment.sum() / active.sum()
        r = y - A @ x + factor * np.sum(second_moment - x**2) / noise / m * r
        yield x


def threshold_hard(v, sigma, has_jump_term=True):
    """The divergence includes the jumps, through a kernel estimate of the density at them."""
    threshold, width = 2.5 * sigma, 0.25 * sigma
    is_kept = np.abs(v) > threshold
    jumps = threshold * np.sum(np.abs(np.abs(v) - threshold) < width) / (2 * width)
    return is_kept * v, is_kept.sum() + has_jump_term * jumps


def filter_linearly(v, sigma):
    gain = 0.1 / (0.1 + sigma**2)
    return gain * v, gain * v.size


def solve_rounded(A, y, iterations, factor=1.0, only_step=None):
    return solvers.solve_amp(A, np.round(4 * y) / 4, iterations, factor=factor, only_step=only_step)


def solve_with_reused_buffer(A, y, iterations, factor=1.0):
    buffer = np.zeros(A.shape[1])
    for estimate in solvers.solve_amp(A, y, iterations, factor=factor):
        buffer[:] = estimate
        yield buffer


def solve_wrong_in_some_runs(A, y, iterations, rng, probability=0.25):
    return solvers.solve_amp(A, y, iterations, factor=0.5 if rng.random() < probability else 1)


def solve_with_products(A, y, iterations, create_products, factor=1.0, is_monitored=False):
    """`create_products(A)` returns the functions that multiply by A and by its transpose."""
    (m, n), (forward, backward) = A.shape, create_products(A)
    x, r = np.zeros(n), y
    for _ in range(iterations):
        x, divergence = denoisers.threshold_soft(x + backward(r), np.std(r))
        r = y - forward(x) + factor * divergence / m * r
        if is_monitored:
            print(np.linalg.norm(backward(y - forward(x))))
        yield x


def use_scaled_copies(A):
    transposed = A.T.copy()
    transposed *= 3
    normalized = A / np.linalg.norm(A, axis=0) / 2
    return lambda x: 2 * normalized.dot(x), lambda r: np.matmul(transposed, r) / 3


def use_linear_operator(A):
    operator = LinearOperator(A.shape, matvec=A.dot, rmatvec=A.T.dot, dtype=float)
    return operator.matvec, operator.rmatvec


PRODUCT_STYLES = {
    "np.dot": lambda A: (partial(np.dot, A), lambda r: np.dot(r, A)),
    "einsum": lambda A: (partial(np.einsum, "ij,j->i", A), partial(np.einsum, "ij,i", A)),
    "tensordot": lambda A: (partial(np.inner, A), lambda r: np.tensordot(r, A, 1)),
    "row vectors": lambda A: (lambda x: (x[None] @ A.T)[0], lambda r: (r[None] @ A)[0]),
    "scaled copies": use_scaled_copies,
    "LinearOperator": use_linear_operator,
}


def factor_by_svd(A, y, svd=np.linalg.svd):
    """Return `estimate(mean, ridge)`: the LMMSE estimate, and its mean slope in `mean`."""
    left, values, right = svd(A, full_matrices=False)
    projected = left.T @ y

    def estimate(mean, ridge):
        gains = values / (values**2 + ridge)
        correction = right.T @ (gains * (projected - values * (right @ mean)))
        return mean + correction, 1 - gains @ values / mean.size

    return estimate


def factor_by_inverse(A, y):
    gram = A @ A.T

    def estimate(mean, ridge):
        inverse = np.linalg.inv(gram + ridge * np.eye(len(y)))
        slope = 1 - (len(y) - ridge * np.trace(inverse)) / mean.size
        return mean + A.T @ (inverse @ (y - A @ mean)), slope

    return estimate


def factor_by_solve(A, y):
    gram, matched = A.T @ A, A.T @ y
    eigenvalues = np.linalg.eigvalsh(gram)

    def estimate(mean, ridge):
        x = np.linalg.solve(gram + ridge * np.eye(mean.size), matched + ridge * mean)
        return x, np.mean(ridge / (eigenvalues + ridge))

    return estimate


def solve_vamp(
    A,
    y,
    iterations,
    noise_var,
    rng,
    start="zero",
    damped=(),
    weight=0.7,
    factor=1.0,
    first_wrong_step=1,
    denoise=denoisers.denoise_bayes,
    create_estimator=factor_by_svd,
):
    """VAMP that begins with the denoiser, and damps each value named in `damped`."""
    n, estimate_linear, state = A.shape[1], create_estimator(A, y), {}

    def update(name, value):
        if name in damped and name in state:
            value = weight * value + (1 - weight) * state[name]
        state[name] = value
        return value

    v = {"zero": np.zeros(n), "random": rng.standard_normal(n), "adjoint": A.T @ y}[start]
    noise = 1.0 if start == "random" else 0.5
    for step in range(1, iterations + 1):
        x, divergence = denoise(v, np.sqrt(noise))
        scale = factor if step >= first_wrong_step else 1
        x, slope = update("x", x), update("slope", np.clip(scale * divergence / n, 1e-6, 0.99))
        yield x
        mean = update("prior mean", (x - slope * v) / (1 - slope))
        variance = 1 / update("prior precision", (1 - slope) / (slope * noise))
        linear, linear_slope = estimate_linear(mean, noise_var / variance)
        linear, linear_slope = update("linear", linear), update("linear slope", linear_slope)
        v = update("pseudo-data", (linear - linear_slope * mean) / (1 - linear_slope))
        noise = 1 / update("precision", (1 - linear_slope) / (linear_slope * variance))


def solve_damped_spiked(Y, start, iterations, snr, weight=0.7, factor=1.0):
    x, previous = np.tanh(start), 0.0
    for _ in range(iterations):
        update = np.tanh(snr * (Y @ x - factor * snr * np.mean(1 - x**2) * previous))
        x, previous = weight * update + (1 - weight) * x, x
        yield x


def solve_after_power_iteration(Y, start, iterations, snr, factor=1.0):
    for _ in range(30):
        start = Y @ start + start
        start *= np.sqrt(start.size) / np.linalg.norm(start)
    return models.solve_spiked_from_eigenvector(Y, start, iterations, snr, factor)


def solve_rectangular_v_first(Y, start, iterations, snr, factor=1.0):
    n, field, u, us, vs = Y.shape[1], start, 0.0, [], []
    for step in range(iterations):
        v = np.tanh(field)
        u = np.tanh(snr * (Y @ v - factor * bool(step) * snr * np.sum(1 - v**2) / n * u))
        field = snr * (Y.T @ u - snr * np.sum(1 - u**2) / n * v)
        us.append(u)
        vs.append(v)
    return us, vs


_STEP_SIZE = ("score", "precision", "output variance", "fed-back x")
_MESSAGES = ("prior mean", "prior precision", "pseudo-data", "precision")
_PROBED_SOFT = denoisers.add_monte_carlo_divergence(denoisers.threshold_soft)
_GAMP, _VAMP, _SPIKED = {"model": "gamp"}, {"model": "vamp"}, {"model": "spiked"}
_SIGN = {"model": "gamp", "channel": "sign", "ratio": 2, "n": 800}


def _damp(*damped, **options):
    return partial(solve_damped_gamp, damped=damped, **options)


# name: (solver, the gate's options, the factor of its mutant)
_VARIANTS = {
    "step size": (_damp(*_STEP_SIZE), _GAMP, 0.95),
    "step size, soft threshold": (_damp(*_STEP_SIZE, denoise=denoisers.threshold_soft), _GAMP, 0.9),
    "step size, sign channel": (_damp(*_STEP_SIZE, output=models.compute_probit_score), _SIGN, 0.9),
    "adaptive step size": (_damp(*_STEP_SIZE, weight=0.9, is_adaptive=True), _GAMP, 0.9),
    "step size, early stop": (
        package_styles.stop_early(_damp(*_STEP_SIZE, weight=0.8)),
        _GAMP,
        0.9,
    ),
    "damped TAP": (package_styles.solve_tap, {}, 0.95),
    "backtracking": (solve_with_backtracking, _GAMP, 0.9),
    "damped pseudo-data": (_damp("pseudo-data", "noise", weight=0.8), _GAMP, 1.05),
    "damped on both sides": (
        _damp("output", "output variance", "pseudo-data", "noise"),
        _GAMP,
        0.9,
    ),
    "damped moments": (_damp("x", "variance", weight=0.8), {}, 0.95),
    "damped moments, sign channel": (
        _damp("x", "variance", output=models.compute_probit_score),
        _SIGN,
        1.1,
    ),
    "damped natural parameters": (_damp("natural mean", "natural precision"), _GAMP, 0.9),
    "damped linear filter": (
        partial(solvers.solve_amp, denoise=filter_linearly, damping=0.7),
        {},
        0.8,
    ),
    "random initial residual": (solve_from_random_state, {}, 0.98),
    "random start": (partial(solve_from_random_state, start_scale=0.3, noise_scale=0), {}, 1.02),
    "product with zeros": (solve_from_zero_product, {}, 0.98),
    "tuned prior": (solve_with_tuned_prior, {}, 0.98),
    "hard threshold": (partial(solvers.solve_amp, denoise=threshold_hard), {}, 0.5),
    "damped hard threshold": (
        partial(solvers.solve_amp, denoise=threshold_hard, damping=0.8),
        {},
        0.3,
    ),
    "rounded measurements": (solve_rounded, _GAMP, 0.98),
    "median threshold": (package_styles.solve_with_median_threshold, {}, 0.98),
    "converted matrix": (package_styles.solve_after_conversion, {}, 0.99),
    "Gram matrix": (package_styles.solve_with_gram_matrix, {}, 0.9),
    "reused buffer": (solve_with_reused_buffer, {}, 0.98),
    "operator": (solvers.solve_amp, {"operators": True, "n": 4000}, 0.99),
    "monitored": (
        partial(solve_with_products, create_products=PRODUCT_STYLES["np.dot"], is_monitored=True),
        {},
        0.98,
    ),
    **{
        name: (partial(solve_with_products, create_products=style), {}, 0.98)
        for name, style in PRODUCT_STYLES.items()
    },
    "vamp from a random start": (partial(solve_vamp, start="random"), _VAMP, 0.95),
    "vamp from A'y": (
        partial(solve_vamp, start="adjoint", denoise=denoisers.threshold_soft),
        _VAMP,
        1.05,
    ),
    "vamp, probed": (partial(solve_vamp, start="adjoint", denoise=_PROBED_SOFT), _VAMP, 0.8),
    "vamp, damped messages": (partial(solve_vamp, damped=_MESSAGES), _VAMP, 0.9),
    "vamp, damped estimate": (partial(solve_vamp, damped=("x", "prior precision")), _VAMP, 0.7),
    "vamp, damped moments": (  # with a weight of 0.7 this scheme diverges
        partial(solve_vamp, damped=("x", "slope", "linear", "linear slope"), weight=0.5),
        _VAMP,
        0.7,
    ),
    "vamp, scipy": (
        partial(solve_vamp, create_estimator=lambda A, y: factor_by_svd(A, y, scipy.linalg.svd)),
        _VAMP,
        0.95,
    ),
    "vamp, inverse": (partial(solve_vamp, create_estimator=factor_by_inverse), _VAMP, 0.95),
    "vamp, solve": (
        partial(solve_vamp, create_estimator=factor_by_solve),
        _VAMP | {"n": 400},
        0.95,
    ),
    "damped spiked": (solve_damped_spiked, _SPIKED, 0.9),
    "power iteration": (solve_after_power_iteration, _SPIKED | {"start": "spectral"}, 0.98),
    "rectangular, v first": (solve_rectangular_v_first, _SPIKED | {"ratio": 0.5}, 0.98),
}
# name: (solver, the gate's options)
CONTROLS = {name: (solver, options) for name, (solver, options, _) in _VARIANTS.items()}
MUTANTS = {
    f"{name}, times {factor}": (partial(solver, factor=factor), options)
    for name, (solver, options, factor) in _VARIANTS.items()
} | {
    "hard threshold, no jump term": (
        partial(solvers.solve_amp, denoise=partial(threshold_hard, has_jump_term=False)),
        {},
    ),
    "rounded measurements, first term lost": (partial(solve_rounded, factor=0, only_step=2), _GAMP),
    "wrong in a quarter of the runs": (solve_wrong_in_some_runs, {}),
    "vamp, damped messages, late error": (
        partial(solve_vamp, damped=_MESSAGES, weight=0.95, factor=0.7, first_wrong_step=3),
        _VAMP,
    ),
}

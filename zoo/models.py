"""Reference solvers for the other models, with their controls and mutants."""

from functools import partial

import numpy as np
from scipy import ndimage, special

from zoo import denoisers as d
from zoo.solvers import solve_amp


def solve_vamp(
    A,
    y,
    iterations,
    noise_var,
    denoise=d.denoise_bayes,
    report="denoised",
    first="linear",
    alpha_factor=1.0,
    linear_factor=1.0,
    damping=1.0,
    clipped=True,
    averaged=True,
):
    """Rangan, Schniter and Fletcher. Each factor scales one of the two divergences."""
    n = A.shape[1]
    values, basis = np.linalg.eigh(A @ A.T)
    rows, y = basis.T @ A, y @ basis
    extrinsic, variance, v, history = np.zeros(n), 0.1, None, []
    for t in range(iterations):
        gains = variance / (variance * values + noise_var)
        linear = extrinsic + (gains * (y - rows @ extrinsic)) @ rows
        kept = 1 - gains @ values / n
        noise = variance * kept / (1 - kept)
        new = (linear - linear_factor * kept * extrinsic) / (1 - linear_factor * kept)
        v = new if v is None else damping * new + (1 - damping) * v
        if t == 0 and first == "matched":
            v, noise = y @ rows, np.mean((y @ rows) ** 2) - 0.1
        x, divergence = denoise(v, np.sqrt(noise))
        alpha = alpha_factor * divergence / (n if averaged else 1)
        alpha = np.clip(alpha, 1e-9, 1 - 1e-3) if clipped else alpha
        extrinsic = (x - alpha * v) / (1 - alpha)
        variance = noise * (alpha if alpha_factor else divergence / n) / (1 - alpha)
        history.append((x, linear, v))
    denoised, linear, inputs = map(np.array, zip(*history, strict=True))
    return {"denoised": denoised, "linear": linear, "both": (denoised, inputs)}[report]


def solve_oamp(A, y, iterations, noise_var):
    """Ma and Ping, with the pseudo-inverse and a soft threshold."""
    (m, n), inverse = A.shape, np.linalg.solve(A @ A.T, A).T
    extrinsic = np.zeros(n)
    for _ in range(iterations):
        step = n / m * inverse @ (y - A @ extrinsic)
        v = extrinsic + step
        x, divergence = d.threshold_soft(v, np.sqrt(np.mean(step**2) * (1 - m / n) + noise_var))
        extrinsic = 1.2 * (x - divergence / n * v)
        yield x


def compute_probit_score(p, y, variance, noise_scale):
    """The score of the channel, and minus its slope in p."""
    scale = np.sqrt(variance + noise_scale**2)
    margin = y * p / scale
    ratio = np.sqrt(2 / np.pi) / special.erfcx(-margin / np.sqrt(2))
    return y * ratio / scale, ratio * (margin + ratio) / scale**2


def compute_naive_probit_score(p, y, variance, noise_scale):
    scale = np.sqrt(variance + noise_scale**2)
    margin = y * p / scale
    ratio = np.sqrt(2 / np.pi) * np.exp(-(margin**2) / 2) / (1 + special.erf(margin / np.sqrt(2)))
    return y * ratio / scale, ratio * (margin + ratio) / scale**2


def compute_logistic_score(p, y, variance, noise_scale):
    nodes = np.linspace(-6, 6, 121)[:, None]
    logs = special.log_expit(y * (p + np.sqrt(variance) * nodes) / noise_scale) - nodes**2 / 2
    weights = special.softmax(logs, axis=0)
    mean, square = np.sum(weights * nodes, axis=0), np.sum(weights * nodes**2, axis=0)
    return mean / np.sqrt(variance), (1 - square + mean**2) / variance


def solve_gamp(
    A,
    y,
    iterations,
    noise_scale,
    output=compute_probit_score,
    denoise=d.denoise_bayes,
    onsager=1.0,
    slope_factor=1.0,
    stale=False,
    per_coordinate=False,
    both=False,
):
    """Rangan. The factors scale the Onsager term in p, and the output step's mean slope."""
    m, n = A.shape
    squares = A * A if per_coordinate else None
    x, s, variance, previous_value, history = np.zeros(n), np.zeros(m), 0.1 * n / m, 0.0, []
    for _ in range(iterations):
        s, slopes = output(
            A @ x - onsager * (previous_value if stale else variance) * s, y, variance, noise_scale
        )
        noise = 1 / (slope_factor * (slopes @ squares if per_coordinate else np.mean(slopes)))
        v = x + noise * (A.T @ s)
        x, divergence = denoise(v, np.sqrt(noise))
        previous_value, variance = variance, np.mean(noise) * divergence / m
        history.append((x, v))
    estimates, inputs = map(np.array, zip(*history, strict=True))
    return (estimates, inputs) if both else estimates


def solve_spiked(
    Y,
    start,
    iterations,
    snr,
    factor=1.0,
    denoised_start=True,
    side=0.0,
    stale=False,
    slope=lambda x: 1 - x**2,
):
    """The posterior mean of signs."""
    x, previous, history = np.tanh(start) if denoised_start else start, 0.0, []
    history, previous_value = [x] * denoised_start, 1.0
    while len(history) < iterations:
        mean_slope = np.mean(slope(x))
        b = factor * snr * (previous_value if stale else mean_slope)
        x, previous, previous_value = (
            np.tanh(snr * (Y @ x - b * previous) + side * start),
            x,
            mean_slope,
        )
        history.append(x)
    return np.array(history)


def solve_spiked_from_eigenvector(Y, start, iterations, snr, factor=1.0):
    """The first Onsager term uses the eigenvector itself."""
    field = snr * np.sqrt(1 - 1 / snr**2) * start * snr
    x, previous = np.tanh(field), field / snr**2
    for _ in range(iterations):
        yield x
        x, previous = np.tanh(snr * (Y @ x - factor * snr * np.mean(1 - x**2) * previous)), x


def solve_rank_one(Y, start, iterations, snr, left_factor=1.0, right_factor=1.0):
    n = Y.shape[1]
    v, u, us, vs = np.tanh(start), 0.0, [], []
    for _ in range(iterations):
        u = np.tanh(snr * (Y @ v - left_factor * snr * np.sum(1 - v**2) / n * u))
        v = np.tanh(snr * (Y.T @ u - right_factor * snr * np.sum(1 - u**2) / n * v))
        us.append(u)
        vs.append(v)
    return us, vs


def solve_complex_amp(
    A,
    y,
    iterations,
    factor=1.0,
    squared=lambda z: np.abs(z) ** 2,
    adjoint=np.conj,
    real_formula=False,
    threshold=1.3,
):
    """A soft threshold on the modulus."""
    x, r = np.zeros(A.shape[1], complex), y
    for _ in range(iterations):
        v = x + adjoint(adjoint(r) @ A)
        shrinkage = np.minimum(threshold * np.abs(np.mean(squared(r))) ** 0.5 / np.abs(v), 1)
        x = v * (1 - shrinkage)
        slopes = (shrinkage < 1) * (1 if real_formula else 1 - shrinkage / 2)
        r = y - A @ x + factor * slopes.sum() / len(y) * r
        yield x


def solve_d_amp(A, y, iterations, shape, denoise, factor=1.0):
    """Any denoiser of matrices, with a Monte Carlo divergence."""
    flat = d.add_monte_carlo_divergence(
        lambda v, sigma: (denoise(v.reshape(shape), sigma).ravel(), None)
    )
    return solve_amp(A, y, iterations, flat, factor)


def apply_box_filter(v, sigma):
    return ndimage.uniform_filter(v, 3)


def apply_wiener_filter(v, sigma):
    mean = apply_box_filter(v, sigma)
    variance = np.maximum(apply_box_filter(v * v, sigma) - mean**2, 2 * sigma**2)
    return mean + (1 - 2 * sigma**2 / variance) * (v - mean)


def threshold_singular_values(v, sigma):
    left, values, right = np.linalg.svd(v, full_matrices=False)
    return (left * np.maximum(values - 1.3 * sigma * np.sqrt(max(v.shape)), 0)) @ right


_LOGISTIC, _SPECTRAL, _RECTANGULAR = {"channel": "logistic"}, {"start": "spectral"}, {"ratio": 0.5}
_IMAGE, _LOW_RANK = (
    partial(solve_d_amp, denoise=apply_wiener_filter),
    partial(solve_d_amp, denoise=threshold_singular_values),
)

# study: (options, controls, mutants). An entry is a solver, or (solver, further options).
# A mutant whose name holds "10%" has an Onsager term or divergence that is off by that much.
SETS = {
    "vamp": (
        {"model": "vamp"},
        {
            "bayes": solve_vamp,
            "iid": (solve_vamp, {"matrix": "iid"}),
            "soft": partial(solve_vamp, denoise=d.threshold_soft, first="matched"),
            "linear half-step": partial(solve_vamp, report="linear"),
            "damped": partial(solve_vamp, damping=0.8),
            "oamp": solve_oamp,
            "block, with pseudo-data": partial(
                solve_vamp, denoise=d.threshold_blocks, report="both"
            ),
        },
        {
            "denoiser -10%": partial(solve_vamp, alpha_factor=0.9),
            "denoiser +10%, iid": (
                partial(solve_vamp, denoise=d.threshold_soft, alpha_factor=1.1),
                {"matrix": "iid"},
            ),
            "linear step -10%": partial(solve_vamp, linear_factor=0.9),
            "denoiser +10%, linear half-step": partial(
                solve_vamp, alpha_factor=1.1, report="linear"
            ),
            "no extrinsic step": partial(solve_vamp, alpha_factor=0),
            "no linear extrinsic step": partial(solve_vamp, linear_factor=0),
            "not averaged, leaves (0, 1)": partial(solve_vamp, averaged=False, clipped=False),
            "block, halved": partial(
                solve_vamp, denoise=d.threshold_blocks, report="both", alpha_factor=0.5
            ),
        },
    ),
    "gamp": (
        {"model": "gamp", "channel": "sign"},
        {
            "probit": solve_gamp,
            "logistic": (partial(solve_gamp, output=compute_logistic_score), _LOGISTIC),
            "soft": partial(solve_gamp, denoise=d.threshold_garrote),
            "per-coordinate variances": partial(solve_gamp, per_coordinate=True),
            "windowed, with pseudo-data": partial(
                solve_gamp, denoise=d.denoise_windowed, both=True
            ),
        },
        {
            "Onsager -10%": partial(solve_gamp, onsager=0.9),
            "Onsager +10%, logistic": (
                partial(solve_gamp, output=compute_logistic_score, onsager=1.1),
                _LOGISTIC,
            ),
            "output slope +10%": partial(solve_gamp, slope_factor=1.1),
            "missing": partial(solve_gamp, onsager=0),
            "stale": partial(solve_gamp, stale=True),
            "chain rule lost": partial(solve_gamp, denoise=d.denoise_bayes_without_chain_rule),
        },
    ),
    "spiked": (
        {"model": "spiked"},
        {
            "bayes": solve_spiked,
            "raw start": partial(solve_spiked, denoised_start=False),
            "side information": partial(solve_spiked, side=1.0),
            "raw start, side information": partial(solve_spiked, denoised_start=False, side=1.0),
            "spectral": (solve_spiked_from_eigenvector, _SPECTRAL),
            "rectangular": (solve_rank_one, _RECTANGULAR),
        },
        {
            "-10%": partial(solve_spiked, factor=0.9),
            "+10%, spectral": (partial(solve_spiked_from_eigenvector, factor=1.1), _SPECTRAL),
            "left -10%": (partial(solve_rank_one, left_factor=0.9), _RECTANGULAR),
            "right +10%": (partial(solve_rank_one, right_factor=1.1), _RECTANGULAR),
            "missing": partial(solve_spiked, factor=0),
            "wrong sign": partial(solve_spiked, factor=-1),
            "stale": partial(solve_spiked, stale=True),
            "1 - |x| for the slope": partial(solve_spiked, slope=lambda x: 1 - np.abs(x)),
        },
    ),
    "complex": (
        {"model": "complex"},
        {
            "soft": solve_complex_amp,
            "higher threshold": partial(solve_complex_amp, threshold=1.6),
            "more rows": (solve_complex_amp, {"ratio": 0.7}),
        },
        {
            "-10%": partial(solve_complex_amp, factor=0.9),
            "+10%": partial(solve_complex_amp, factor=1.1),
            "missing": partial(solve_complex_amp, factor=0),
            "real formula": partial(solve_complex_amp, real_formula=True),
            "z^2 for the squared modulus": partial(solve_complex_amp, squared=np.square),
            "transpose for adjoint": partial(solve_complex_amp, adjoint=np.asarray),
        },
    ),
    "matrices": (
        {"signal": "image"},
        {
            "box": partial(solve_d_amp, denoise=apply_box_filter),
            "wiener": _IMAGE,
            "singular values": (_LOW_RANK, {"signal": "low-rank"}),
        },
        {
            "wiener -10%": partial(_IMAGE, factor=0.9),
            "singular values +10%": (partial(_LOW_RANK, factor=1.1), {"signal": "low-rank"}),
            "box, missing": partial(solve_d_amp, denoise=apply_box_filter, factor=0),
            "wiener, n for m": partial(_IMAGE, factor=0.5),
            "wiener, wrong sign": partial(_IMAGE, factor=-1),
            "singular values, missing": (partial(_LOW_RANK, factor=0), {"signal": "low-rank"}),
        },
    ),
}


def get_entries(study, mutants):
    """Return the mutants of `study`, or its controls, as {name: (solver, options)}."""
    options, *groups = SETS[study]
    pairs = {k: v if isinstance(v, tuple) else (v, {}) for k, v in groups[mutants].items()}
    return {name: (solver, options | overrides) for name, (solver, overrides) in pairs.items()}

"""Every public interface, at sizes that were not used for tuning. `benchmarks.sweep` times them."""

import time
from functools import partial
from pathlib import Path

import numpy as np

import ampverify as av
from examples.slope import denoise as denoise_slope
from examples.soft_threshold import solve

ROOT = Path(__file__).parents[1]
SQUARE, CUBE, SIGNS = [[0, 1], [0, 0, 1]], [[0, 1], [1, -1, 0, 1]], [1, 0] * 20


def solve_slowly(A, y, iterations):
    time.sleep(0.25)
    return solve(A, y, iterations)


def soft_threshold(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - sigma, 0)


def soft_threshold_slowly(v, sigma):
    time.sleep(0.005)
    return soft_threshold(v, sigma)


def sample_sparse_signal(n):
    return av.amp.Mixture().sample(n, np.random.default_rng(0))


def iterate_products(matrix, step_count=50):
    x = np.ones(matrix.shape[1])
    for _ in range(step_count):
        x = np.tanh(2 * (matrix @ x))
        x = x if matrix.symmetric else np.tanh(matrix.T @ x)


def generate_examples(strategy, count):
    import hypothesis

    settings = hypothesis.settings(
        max_examples=count,
        database=None,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    settings(hypothesis.given(strategy)(lambda _: None))()


def create_function(function_class):
    fn, t, tanh = av.functions, av.tensors, av.functions.Tanh(2.0)
    return {
        "separable": fn.Separable(tanh),
        "local mean": fn.Local(fn.Square(), tanh),
        "local median": fn.Local(fn.Line(2), tanh, "median"),
        "anisotropic": fn.Anisotropic(t.Banded((0.8, 0.6)), tanh, t.Banded((0.6, 0.8))),
        "spectral": fn.Spectral(tanh),
        "polynomial": fn.TensorPolynomial((fn.Term(t.Overlap(), (0, 0), 0.2),), 0.5),
        "custom": fn.Custom(np.tanh),
    }[function_class]


def run_symmetric_amp(function_class, n):
    av.amp.symmetric_amp(
        av.wigner("gaussian", n, rng=0), 1.0, [create_function(function_class)] * 50
    )


def run_symmetric_evolution(function_class, n):
    av.amp.symmetric_state_evolution(np.ones(n), [create_function(function_class)] * 50)


def contract_network(family, n):
    t = av.tensors
    tensor = {"local": t.Overlap((0, 1, 2)), "alternating": t.Alternating()}[family]
    star = t.Network((tensor, *[t.GaussianVector()] * 4), tuple((0, k, 1) for k in range(1, 5)))
    star.value(av.wigner("gaussian", n, rng=0))


def compute_network_moments(n):
    from ampverify.ensembles import Wigner

    pair = av.tensors.Network(
        (av.tensors.PeriodicVector(), av.tensors.PeriodicVector()), ((0, 1, 2),)
    )
    av.exact.network_moments(pair, Wigner("skewed"), n)


def check_hadamard(leg_count):
    from scipy.linalg import hadamard

    av.check_bcp([lambda n: hadamard(n) / n**0.5, np.ones], max_legs=leg_count)


def run_study(n):
    study = av.studies.Study(function=av.functions.Tanh(), sizes=[n // 9, n // 3, n], rounds=3)
    av.studies.write_report(av.studies.run_studies([study]), "report")


def check_zoo_solver(name, model, n):
    from zoo import models

    av.check_solver(
        getattr(models, f"solve_{name}"), model=model, n=n, **GAMP if model == "gamp" else {}
    )


def check_problem(name, n):
    from zoo.problems import PROBLEMS

    solver, options = next(iter(PROBLEMS[name].get_entries(is_mutant=False).values()))
    av.check_solver(solver, n=n, **options)


def check_damped_solver(n):
    from zoo.solvers import solve_amp

    av.check_solver(partial(solve_amp, damping=0.85), n=n)


def sample_problem(n, rng):
    A = rng.standard_normal((n // 2, n)) / np.sqrt(n // 2)
    signal = av.amp.Mixture().sample(n, rng)
    return {"A": A, "y": A @ signal + rng.laplace(0, 0.02, n // 2), "signal": signal}


def run_batch(law, replicate_count):
    matrices = av.wigner(law, 77, rng=0, batch=replicate_count)
    av.amp.symmetric_amp(matrices, 1.0, [av.functions.Tanh()] * 4)


def check_convergence(max_size):
    from ampverify.testing import assert_converges

    sizes = max_size // 16, max_size // 4, max_size
    assert_converges(lambda n, rng: rng.random(n).mean(), limit=0.5, rate=-0.5, sizes=sizes)


def run_strategy(name, count):
    create_strategy = getattr(av.strategies, name)
    generate_examples(
        create_strategy(av.strategies.bcp_sets()) if name == "patterns" else create_strategy(),
        count,
    )


def create_subtrees(count):
    return tuple(av.exact.all_trees(4)[k % 9] for k in range(count))


GAMP = {"channel": "sign"}
FUNCTION_CLASSES = (
    "separable",
    "local mean",
    "local median",
    "anisotropic",
    "spectral",
    "polynomial",
    "custom",
)
LAWS = {"gaussian": 1_000_003, "rademacher": 40_961, "sparse": 40_961, "uniform16": 20_011}
LAWS |= {"laplace": 20_011, "t(9)": 10_007}
STRATEGIES = """anisotropic_maps bcp_sets coloured_trees ensembles gluings labelled_trees laws
lipschitz_functions lipschitz_scalars local_maps members near_misses networks patterns
polynomial_iterations rectangulars separable_maps spectral_maps tensor_polynomials tensors
transforms trees vectors wigners"""

# name: (a function of the size, a small size, a large one). Iterations run for 50 steps.
CALLS = {
    **{
        f"wigner: {law}": (
            lambda n, law=law: iterate_products(av.wigner(law, n, rng=0)),
            777,
            large,
        )
        for law, large in LAWS.items()
    },
    **{
        f"rectangular: {law}": (
            lambda n, law=law: iterate_products(av.rectangular(law, n // 3, n, rng=0)),
            777,
            large,
        )
        for law, large in LAWS.items()
    },
    "haar": (lambda n: iterate_products(av.haar(n, rng=0)), 777, 200_003),
    "spiked": (lambda n: iterate_products(av.spiked("skewed", np.ones(n), 2, rng=0)), 777, 20_011),
    "toarray": (lambda n: av.wigner("rademacher", n, rng=0).toarray(), 777, 10_007),
    **{
        f"amp.symmetric_amp: {k}": (partial(run_symmetric_amp, k), 777, 40_602)
        for k in FUNCTION_CLASSES
    },
    **{
        f"amp.symmetric_state_evolution: {k}": (partial(run_symmetric_evolution, k), 777, 40_602)
        for k in FUNCTION_CLASSES
    },
    "amp.asymmetric_amp": (
        lambda n: av.amp.asymmetric_amp(
            av.rectangular("skewed", n // 3, n, rng=0), 1.0, [np.tanh] * 50, [np.tanh] * 49
        ),
        777,
        20_011,
    ),
    "amp.asymmetric_state_evolution": (
        lambda n: av.amp.asymmetric_state_evolution(
            n // 3, np.ones(n), [av.functions.Tanh()] * 50, [av.functions.Tanh()] * 49
        ),
        777,
        200_003,
    ),
    "amp.linear_amp": (
        lambda n: av.amp.linear_amp(
            matrix := av.rectangular("rademacher", n // 2, n, rng=0),
            matrix @ sample_sparse_signal(n),
            av.functions.SoftThreshold,
            50,
        ),
        777,
        20_011,
    ),
    "compute_state_evolution": (
        lambda n: av.compute_state_evolution(
            soft_threshold, sample_sparse_signal(n), ratio=0.5, noise_var=1e-3, iterations=50
        ),
        777,
        1_000_003,
    ),
    "find_phase_transition": (
        lambda n: av.find_phase_transition("bayes", sample_sparse_signal(n)),
        777,
        1_000_003,
    ),
    "compute_state_evolution: SLOPE": (
        lambda n: av.compute_state_evolution(
            denoise_slope, sample_sparse_signal(n), ratio=0.5, noise_var=1e-3, iterations=50
        ),
        777,
        100_003,
    ),
    "find_phase_transition: SLOPE": (
        lambda n: av.find_phase_transition(denoise_slope, sample_sparse_signal(n)),
        777,
        100_003,
    ),
    **{
        f"a batch at n = 77: {law}": (partial(run_batch, law), 7, 100_003)
        for law in ("gaussian", "skewed", "laplace")
    },
    "testing.assert_converges": (check_convergence, 777, 100_003),
    "amp.linear_state_evolution": (
        lambda n: av.amp.linear_state_evolution(
            sample_sparse_signal(n) if n > 1 else av.amp.Mixture(),
            av.functions.SoftThreshold,
            50,
            ratio=0.5,
            noise_var=1e-3,
        ),
        1,
        20_011,
    ),
    "amp.entrywise_amp": (
        lambda n: av.amp.entrywise_amp(
            av.wigner("uniform", n, rng=0, diagonal=0), [[0.5, 0.5]] * 50
        ),
        777,
        20_011,
    ),
    "amp.vamp_state_evolution": (
        lambda n: av.amp.vamp_state_evolution(
            sample_sparse_signal(n),
            soft_threshold,
            50,
            spectrum=np.linspace(0, 2, n),
            noise_var=1e-3,
        ),
        7777,
        1_000_003,
    ),
    "amp.gamp_state_evolution": (
        lambda n: av.amp.gamp_state_evolution(
            sample_sparse_signal(n),
            soft_threshold,
            50,
            ratio=0.5,
            channel=lambda z, _: z,
            score=lambda p, y, v: (y - p) / v,
        ),
        7777,
        1_000_003,
    ),
    "amp.spiked_state_evolution": (
        lambda n: av.amp.spiked_state_evolution(np.ones(n), np.tanh, np.ones(n), 50, snr=1.6),
        7777,
        1_000_003,
    ),
    "tensors.Network: local": (partial(contract_network, "local"), 777, 1_000_003),
    "tensors.Network: alternating": (partial(contract_network, "alternating"), 777, 1_001_000),
    "check_bcp: Hadamard": (check_hadamard, 6, 10),
    "check_bcp: certified": (lambda n: av.check_bcp(np.eye, sizes=[n // 9, n // 3, n]), 99, 3001),
    "wick": (lambda count: av.wick(create_subtrees(count)), 8, 54),
    "exact_moment": (lambda power: av.exact_moment(CUBE, power), 1, 4),
    "exact.asymptotics": (lambda k: av.exact.asymptotics(av.exact_moment(SQUARE, k)), 2, 6),
    "exact.all_trees": (lambda edges: av.exact.all_trees(edges), 5, 14),
    "exact.glue": (lambda count: av.exact.glue(*create_subtrees(count)), 9, 90_001),
    "exact.iterate_trees": (
        lambda step_count: av.exact.iterate_trees([[1, 1, 1]] * step_count),
        2,
        5,
    ),
    "exact.labellings": (lambda count: av.exact.labellings([((),)] * count), 3, 7),
    "exact.pairings": (lambda count: list(av.exact.pairings([((),)] * count)), 4, 12),
    "exact.tree_mean": (lambda count: av.exact.tree_mean([((),)] * count), 3, 9),
    "exact.spiked_wick": (
        lambda count: av.exact.spiked_wick(create_subtrees(count), 2, SIGNS.__getitem__),
        6,
        22,
    ),
    "exact.network_moments": (compute_network_moments, 77, 100_003),
    "check_solver": (lambda n: av.check_solver(solve, n=n), 333, 6001),
    "check_solver: iterations": (
        lambda step_count: av.check_solver(solve, iterations=step_count),
        3,
        50,
    ),
    "check_solver: operators": (
        lambda n: av.check_solver(solve, operators=True, n=n),
        20_011,
        499_999,
    ),
    "check_solver: 0.25 s a call": (lambda n: av.check_solver(solve_slowly, n=n), 2001),
    "check_solver: vamp": (partial(check_zoo_solver, "vamp", "vamp"), 333, 1501),
    "check_solver: gamp": (partial(check_zoo_solver, "gamp", "gamp"), 777, 6001),
    "check_solver: spiked": (partial(check_zoo_solver, "spiked", "spiked"), 777, 5001),
    "check_solver: complex": (partial(check_zoo_solver, "complex_amp", "complex"), 777, 5001),
    "check_solver: damped": (check_damped_solver, 777, 3001),
    "check_solver: problem": (
        lambda n: av.check_solver(solve, problem=sample_problem, n=n),
        777,
        4001,
    ),
    "check_solver: reference": (
        lambda n: av.check_solver(solve, reference="bayes", n=n),
        777,
        4001,
    ),
    **{
        f"check_solver: {name}": (partial(check_problem, name), 777, 3001)
        for name in ("symmetric", "multiple-vectors", "dct")
    },
    "adapters.from_final": (
        lambda step_count: av.check_solver(
            av.adapters.from_final(lambda A, y, k: solve(A, y, k)[-1]), iterations=step_count
        ),
        6,
        50,
    ),
    "audit_denoiser": (
        lambda ms: av.audit_denoiser(soft_threshold_slowly if ms else soft_threshold),
        0,
        5,
    ),
    "studies.run_studies": (run_study, 99, 4001),
    **{f"strategies.{name}": (partial(run_strategy, name), 200) for name in STRATEGIES.split()},
}

_SOLVER = f"{ROOT}/examples/soft_threshold.py"
# name: the arguments after `python -m`
COMMANDS = {
    "--help": ["ampverify", "--help"],
    "claims": ["ampverify", "claims"],
    "verify --only lemma-e5": ["ampverify", "verify", "--only", "lemma-e5"],
    "gate: right": ["ampverify", "gate", f"{_SOLVER}:solve"],
    "gate: faulty": ["ampverify", "gate", f"{_SOLVER}:faulty"],
    "gate --html": ["ampverify", "gate", f"{_SOLVER}:solve", "--html", "gate.html"],
    "gate --operators": ["ampverify", "gate", f"{_SOLVER}:solve", "--operators"],
    "audit": ["ampverify", "audit", f"{ROOT}/zoo/black_boxes.py:threshold_soft"],
    "report: a function": ["ampverify", "report", f"{ROOT}/examples/studies/function.toml"],
    "report: a solver": ["ampverify", "report", f"{ROOT}/examples/studies/solver.toml"],
    "report --denoiser": ["ampverify", "report", "--denoiser", f"{__file__}:soft_threshold"],
    "report --rebuild": [
        "ampverify",
        "report",
        "--rebuild",
        f"{ROOT}/reports/standard/results.json",
    ],
    "parametrize_with_checks": [
        "pytest",
        "-p",
        "no:cacheprovider",
        f"{ROOT}/examples/test_solver.py",
    ],
}

"""One recorded run of each kind of solver gives the coefficient that the solver really uses."""

import gc
from functools import partial

import numba
import numpy as np
import pytest
from numpy import asarray

from ampverify.adapters import from_callback, from_final, with_inputs
from ampverify.gate.recording.runs import measure_run
from ampverify.gate.settings import load_settings
from ampverify.models.experiment import SolverExperiment
from ampverify.worker import handlers
from ampverify.worker.recording import request
from ampverify.worker.recording.readings import DIVERGENCE, FIXED_POINT, LINEAR_STEP, ONSAGER
from ampverify.worker.recording.tape import Tape
from zoo import denoisers, models, non_separable, package_styles, solvers, variants
from zoo.problems import PROBLEMS, low_rank


class InProcessPool:
    def __init__(self, solver):
        self.solver, self.call_count = solver, 0

    def send_request(self, request_type, _description, message, multiply):
        def count_call():
            self.call_count += 1

        state = handlers.WorkerState(multiply, count_call)
        state.functions["solver"] = self.solver
        return handlers.HANDLERS[request_type](state, dict(message))


def measure(solver, pool=None, **options):
    settings = load_settings({"n": 1000, "iterations": 8} | options)
    experiment = SolverExperiment(
        pool or InProcessPool(solver), settings.model, settings.iterations
    )
    return measure_run(experiment, None, settings.n, np.random.default_rng(0))[0]


def get_errors(run):
    return {key.step: reading.error for key, reading in run.readings.items() if not key.part}


@pytest.mark.parametrize("style", variants.PRODUCT_STYLES)
@pytest.mark.parametrize("factor", [1, 0.97])
def test_measure_run_any_product_style_reads_each_step_exactly(style, factor):
    create_products = variants.PRODUCT_STYLES[style]
    run = measure(
        partial(variants.solve_with_products, create_products=create_products, factor=factor)
    )
    assert get_errors(run) == pytest.approx(dict.fromkeys(range(2, 9), factor - 1), abs=1e-4)


def solve_with_callback(A, y, iterations, callback, factor):
    for estimate in solvers.solve_amp(A, y, iterations, factor=factor):
        callback(estimate)


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (partial(variants.solve_from_random_state, factor=0.9), {}),
        (partial(variants.solve_from_zero_product, factor=0.9), {}),
        (partial(variants.solve_rounded, factor=0.9), {}),
        (partial(variants.solve_with_tuned_prior, factor=0.9), {}),
        (from_callback(partial(solve_with_callback, factor=0.9)), {}),
        (
            from_final(
                lambda A, y, iterations: solvers.solve_amp(A, y, iterations, factor=0.9)[-1]
            ),
            {},
        ),
        (
            with_inputs(
                partial(solvers.solve_amp, denoise=denoisers.denoise_bayes, factor=0.9),
                dtype=np.float32,
            ),
            {},
        ),
        (partial(solvers.solve_amp, factor=0.9), {"operators": True}),
        (partial(models.solve_complex_amp, factor=0.9), {"model": "complex", "n": 400}),
        (partial(models.solve_spiked, factor=0.9, denoised_start=False), {"model": "spiked"}),
    ],
)
def test_measure_run_scaled_term_reads_the_factor(solver, options):
    assert get_errors(measure(solver, **options)) == pytest.approx(
        dict.fromkeys(range(2, 9), -0.1), abs=0.005
    )


def test_measure_run_error_at_one_step_names_that_step():
    errors = get_errors(measure(partial(solvers.solve_amp, factor=1.005, only_step=6)))
    assert errors == pytest.approx(dict.fromkeys(range(2, 9), 0) | {6: 0.005}, abs=1e-5)


def test_measure_run_more_steps_take_no_more_calls():
    pools = [InProcessPool(solvers.solve_amp) for _ in range(2)]
    for pool, iterations in zip(pools, (8, 40), strict=True):
        measure(None, pool, iterations=iterations)
    assert pools[0].call_count == pools[1].call_count < 12


@pytest.mark.parametrize(
    ("name", "damped_value", "weight"),
    [
        ("step size", "fed-back estimates", 0.6),
        ("step size, soft threshold", "fed-back estimates", 0.6),
        ("damped pseudo-data", "pseudo-data", 0.8),
        ("damped moments", "estimates", 0.8),
        ("step size, early stop", "fed-back estimates", 0.8),
        ("damped TAP", "residuals", 0.7),
        ("damped linear filter", "estimates", 0.7),
        ("backtracking", "fed-back estimates", 0.7),
        ("damped spiked", "estimates", 0.7),
    ],
)
@pytest.mark.parametrize("factor", [1, 0.9])
def test_measure_run_damped_solver_reads_weight_and_fixed_point(name, damped_value, weight, factor):
    solver, options = variants.CONTROLS[name]
    run = measure(partial(solver, factor=factor), **options)
    errors = get_errors(run)
    # A mutant with backtracking may never reduce its step.
    assert errors.pop(FIXED_POINT, errors[8]) == pytest.approx(factor - 1, abs=0.02)
    if factor == 1:
        assert run.damping[damped_value] == pytest.approx(weight, abs=0.01)
        assert max(map(abs, errors.values())) < 0.005


@pytest.mark.parametrize("name", ["vamp from a random start", "vamp, scipy", "vamp, inverse"])
@pytest.mark.parametrize("factor", [1, 0.9])
def test_measure_run_vamp_reads_both_conditions(name, factor):
    solver, options = variants.CONTROLS[name]
    readings = measure(partial(solver, factor=factor), **options | {"n": 400}).readings.values()
    weights = [reading.error for reading in readings if reading.quantity == LINEAR_STEP]
    divergences = [reading.error for reading in readings if reading.quantity != LINEAR_STEP]
    assert np.median(weights) == pytest.approx(0, abs=0.005)
    assert np.median(divergences) > 0.05 if factor < 1 else abs(np.median(divergences)) < 0.002


def test_measure_run_hard_threshold_includes_its_jump():
    denoise = partial(variants.threshold_hard, has_jump_term=False)
    errors = get_errors(measure(partial(solvers.solve_amp, denoise=denoise), n=2000, iterations=20))
    assert np.median(list(errors.values())) < -0.2


def solve_with_unseeded_noise(A, y, iterations):
    return solvers.solve_amp(
        A, y + 0.01 * np.random.default_rng().standard_normal(y.size), iterations
    )


def solve_with_one_side_hidden(A, y, iterations):
    def create_products(A):
        return A.dot, A.view(np.ndarray).T.dot

    return variants.solve_with_products(A, y, iterations, create_products)


def solve_hidden_from_step_5(A, y, iterations):
    x, r = np.zeros(A.shape[1]), y
    for step in range(iterations):
        matrix = A if step < 4 else A.view(np.ndarray)
        x, divergence = denoisers.threshold_soft(x + matrix.T @ r, np.std(r))
        r = y - matrix @ x + divergence / y.size * r
        yield x


@pytest.mark.parametrize(
    ("solver", "obstacle"),
    [
        (
            lambda A, y, iterations: solvers.solve_amp(A.view(np.ndarray), y, iterations),
            request.NO_PRODUCTS,
        ),
        (package_styles.solve_with_gram_matrix, request.NO_RECURSION),
        (solve_with_unseeded_noise, request.NOT_REPEATABLE),
        (solve_with_one_side_hidden, request.NO_RECURSION),
        (solve_hidden_from_step_5, request.NO_RECURSION),
    ],
)
def test_measure_run_unrecordable_solver_names_the_obstacle(solver, obstacle):
    run = measure(solver)
    assert (run.obstacle, run.readings) == (obstacle, {})


def count_tapes():
    return sum(type(item) is Tape for item in gc.get_objects())


@pytest.mark.parametrize("name", ["final-only", "damped-0.95"])
def test_measure_run_frees_its_tapes_without_garbage_collection(name):
    gc.collect()
    gc.disable()
    tape_count = count_tapes()
    try:
        measure(solvers.CONTROLS[name], n=400)
        assert count_tapes() == tape_count
    finally:
        gc.enable()


def test_measure_run_damped_final_only_solver_runs_once_to_its_fixed_point():
    step_counts = []

    def solve(A, y, iterations):
        step_counts.append(iterations)
        return solvers.solve_amp(A, y, iterations, denoisers.denoise_bayes, damping=0.8)[-1]

    errors = get_errors(measure(from_final(solve)))
    assert errors[FIXED_POINT] == pytest.approx(0, abs=0.02)
    assert len({count for count in step_counts if count > 8}) == 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda A: np.array(A),  # the name is looked up during the call
        lambda A: np.asarray(A, dtype=np.float32),
        lambda A: np.ascontiguousarray(A.T).T,
        lambda A: asarray(A),
    ],
)
def test_measure_run_converted_matrix_is_recorded(convert):
    original = np.array
    run = measure(lambda A, y, iterations: solvers.solve_amp(convert(A), y, iterations, factor=0.9))
    assert get_errors(run) == pytest.approx(dict.fromkeys(range(2, 9), -0.1), abs=0.005)
    assert np.array is original


def test_measure_run_converted_matrix_does_not_break_compiled_code():
    @numba.njit
    def denoise(v, sigma):
        x = np.sign(v) * np.maximum(np.abs(np.asarray(v)) - 1.5 * sigma, 0)
        return x, np.count_nonzero(x)

    run = measure(lambda A, y, iterations: solvers.solve_amp(np.array(A), y, iterations, denoise))
    assert get_errors(run) == pytest.approx(dict.fromkeys(range(2, 9), 0), abs=1e-4)


def test_measure_run_unitary_amp_is_not_judged_as_vamp():
    run = measure(package_styles.solve_unitary_amp, model="vamp", n=400)
    assert (run.obstacle, run.readings) == (request.NO_RECURSION, {})


@pytest.mark.parametrize("factor", [1, 0.85])
def test_measure_run_oscillating_solver_reads_its_fixed_point(factor):
    run = measure(partial(package_styles.solve_tap, weight=0.5, factor=factor), n=2000)
    assert get_errors(run)[FIXED_POINT] == pytest.approx(factor - 1, abs=0.05)


def test_measure_run_rank_3_spike_reads_each_entry():
    run = measure(low_rank.PROBLEM.get_entries(True)["Onsager -2%"][0], model="spiked", rank=3)
    diagonal = [each.error for each in run.readings.values() if each.part == "entry (2, 2)"]
    assert np.median(diagonal) == pytest.approx(-0.02, abs=0.005)


@pytest.mark.parametrize(("name", "is_random"), [("soft", False), ("probed", True)])
def test_measure_run_reports_random_draws(name, is_random):
    assert measure(solvers.CONTROLS[name], n=400).is_random is is_random


def test_measure_run_generalized_vamp_reads_its_first_output_step():
    solver, options = PROBLEMS["quantized"].get_entries(False)["vamp"]
    readings = measure(solver, **options | {"n": 400}).readings
    errors = [reading.error for key, reading in readings.items() if key.step == 1]
    assert len(errors) >= 2
    assert np.abs(errors).max() < 0.02


def test_measure_run_local_function_gives_exact_memory_coefficient():
    solver, options = PROBLEMS["symmetric"].get_entries(True)["local, b(5, 3) -5%"]
    errors = {key.part: each.error for key, each in measure(solver, **options).readings.items()}
    assert errors["b(5, 3)"] == pytest.approx(-0.05, abs=0.003)


def test_measure_run_operator_with_columns_reads_each_entry():
    solver, options = PROBLEMS["multiple-vectors"].get_entries(True)["Onsager -2%"]
    readings = measure(solver, **options, operators=True).readings.values()
    diagonal = [each.error for each in readings if each.part == "entry (3, 3)"]
    assert diagonal == pytest.approx([-0.02] * 7, abs=0.002)


@pytest.mark.parametrize("name", non_separable.create_entries(is_probed=False, error=0.01))
def test_measure_run_local_denoiser_reads_one_percent_error_under_each_model(name):
    solver, options = non_separable.create_entries(is_probed=False, error=0.01)[name]
    errors = []
    for factor in (1, 1.01):
        run = measure(partial(solver, factor=factor), **options)
        readings = [r for r in run.readings.values() if r.quantity in (ONSAGER, DIVERGENCE)]
        errors.append(np.median([abs(reading.error) for reading in readings]))
    assert not run.is_separable
    assert errors[0] < 0.001
    assert errors[1] > 0.009


@pytest.mark.parametrize("factor", [1, 0.9])
def test_measure_run_vamp_by_normal_equations_reads_the_late_linear_steps(factor):
    solver = partial(variants.solve_vamp, create_estimator=variants.factor_by_solve, factor=factor)
    run = measure(solver, model="vamp", n=400, iterations=14)
    readings = [r for r in run.readings.values() if r.quantity == LINEAR_STEP and r.step > 5]
    assert len(readings) >= 7
    assert np.isfinite([reading.error for reading in readings]).all()

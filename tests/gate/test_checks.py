"""The checks other than `onsager`, with functions called in this process."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from ampverify.gate.calibration import Obstacle
from ampverify.gate.checks import progress, state_evolution
from ampverify.gate.checks.divergence import check_divergence
from ampverify.gate.checks.effective_noise import check_effective_noise
from ampverify.gate.checks.extreme_snr import check_extreme_snr
from ampverify.gate.checks.progress import check_progress, find_blow_up_step
from ampverify.gate.checks.universality import check_universality
from ampverify.isolation.worker_pool import MalformedResultError, TargetRaisedError
from ampverify.models.experiment import SolverExperiment
from ampverify.models.linear import LinearModel
from tests.gate.synthetic import create_context, create_sample_context


def create_function_context(**functions):
    def call_role(role, names, values, keywords):
        return np.asarray(functions[role](*(values[name] for name in names)), float)

    return create_context(SolverExperiment(SimpleNamespace(call=call_role), LinearModel(), 3), 200)


@pytest.mark.parametrize(
    ("slope", "claimed", "verdict"),
    [
        (0.5, lambda sigma: 0.502, "pass"),
        (-0.5, lambda sigma: -0.502, "pass"),
        (0.5, lambda sigma: 0.511, "fail"),
        (-0.5, lambda sigma: -0.489, "fail"),
        (0.5, lambda sigma: 0.5 if sigma > 0.15 else 0.6, "fail"),
        (0.0, lambda sigma: 0.00008, "pass"),
        (0.0, lambda sigma: 0.00045, "fail"),
    ],
)
def test_check_divergence_linear_denoiser_gives_verdict(slope, claimed, verdict):
    context = create_function_context(
        denoiser=lambda v, sigma: slope * v + 1, divergence=lambda v, sigma: claimed(sigma) * v.size
    )
    result = check_divergence(context)
    assert (result.verdict, result.detectable) == (verdict, {"pass": 0.02, "fail": 0.005}[verdict])


@pytest.mark.parametrize(
    ("denoiser", "divergence"),
    [
        (lambda v: 1.0, lambda v: 1.0),
        (lambda v: v, lambda v: [1.0, 1.0]),
        (lambda v: np.append(v[1:], np.nan), lambda v: 1.0),
    ],
)
def test_check_divergence_malformed_result_raises(denoiser, divergence):
    context = create_function_context(
        denoiser=lambda v, _: denoiser(v), divergence=lambda v, _: divergence(v)
    )
    with pytest.raises(MalformedResultError):
        check_divergence(context)


def test_check_divergence_nonlinear_denoiser_uses_noisy_input():
    magnitudes = {}

    def compute_divergence(v, sigma):
        magnitudes[sigma] = np.median(np.abs(v))
        return np.sum(1 / np.cosh(v / sigma) ** 2) / sigma

    context = create_function_context(
        denoiser=lambda v, sigma: np.tanh(v / sigma), divergence=compute_divergence
    )
    assert abs(check_divergence(context).estimate) < 1e-5
    assert magnitudes == pytest.approx({0.4: 0.3, 0.1: 0.075}, rel=0.3)


def check_prediction(monkeypatch, predicted):
    def compute_expected(signal, denoiser, step_count, *, ratio, noise_var, **_):
        assert (ratio, noise_var, signal.size >= 64 * 200) == (0.5, 0.001, True)
        return SimpleNamespace(mse=np.array([0.4, 0.2, 0.1]))

    monkeypatch.setattr(state_evolution, "linear_state_evolution", compute_expected)
    context = create_function_context(state_evolution=lambda iterations: predicted)
    return state_evolution.check_state_evolution(context)


@pytest.mark.parametrize(
    ("predicted", "verdict"),
    [
        ([0.4, 0.203, 0.1], "pass"),
        ([9, 0.4, 0.2, 0.1], "pass"),
        ([0.4, 0.2, 0.107], "fail"),
        ([0.37, 0.2, 0.1], "fail"),
    ],
)
def test_check_state_evolution_prediction_gives_verdict(monkeypatch, predicted, verdict):
    result = check_prediction(monkeypatch, predicted)
    assert (result.verdict, result.detectable) == (verdict, {"pass": 0.06, "fail": 0.02}[verdict])


@pytest.mark.parametrize("predicted", [[0.4, 0.2], [0.4, np.nan, 0.1], [9, 9, 0.4, 0.2, 0.1]])
def test_check_state_evolution_malformed_result_raises(monkeypatch, predicted):
    with pytest.raises(MalformedResultError):
        check_prediction(monkeypatch, predicted)


@dataclass
class LawExperiment:
    """Its trajectory is the name of the law. It raises for fewer than `min_step_count` steps."""

    model: object
    calls: list
    step_count: int = 25
    min_step_count: int = 0

    def sample_trajectory(self, n, rng, law, signal):
        if self.step_count < self.min_step_count:
            raise TargetRaisedError("too few iterations")
        self.calls.append((self.step_count, rng.integers(2**62)))
        return law


def create_law_context(errors, n=800, component_count=1):
    """The runs have the given `errors` under each law, and error 1 under any other."""
    model = SimpleNamespace(
        component_count=component_count,
        sample_signal=lambda *_: None,
        compute_errors=lambda law: errors.get(law, [1.0] * 4),
    )
    return create_context(LawExperiment(model, []), n)


@pytest.mark.parametrize(
    ("errors", "n", "verdict", "detectable"),
    [
        ({"skewed": [1.08] * 4}, 800, "pass", 1),
        ({"skewed": [1.3] * 4}, 800, "fail", 0.1),
        ({"skewed": [1.5] * 4}, 800, "fail", 0.1),
        ({"rademacher": [0.6] * 4}, 800, "fail", 0.1),
        ({"gaussian": [1.5] * 4}, 4000, "fail", 0.1),
        ({"skewed": [1.4] * 4}, 200, "pass", 4),
        ({"skewed": [9] * 4}, 200, "fail", 0.4),
        ({"skewed": [1, 1, 1, 99]}, 800, "pass", 1),  # late steps are too noisy to judge
        (dict.fromkeys(["gaussian", "rademacher", "skewed"], (0.1,) * 4), 800, "pass", 1),
    ],
)
def test_check_universality_known_errors_gives_verdict(errors, n, verdict, detectable):
    result = check_universality(create_law_context(errors, n))
    assert (result.verdict, result.detectable) == (verdict, detectable)


def test_check_universality_complex_coordinate_counts_twice():
    assert check_universality(create_law_context({}, 400, component_count=2)).detectable == 1


def test_check_universality_laws_share_the_noise_of_a_replicate():
    check_universality(context := create_law_context({}))
    seeds = [seed for _, seed in context.experiment.calls]
    assert seeds[::3] == seeds[1::3] == seeds[2::3]
    assert len(set(seeds)) == len(seeds) / 3


@pytest.mark.parametrize(("min_step_count", "step_count"), [(0, 3), (10, 25)])
def test_check_universality_requests_few_steps_if_accepted(min_step_count, step_count):
    context = create_law_context({})
    context.experiment.min_step_count = min_step_count
    assert check_universality(context).verdict == "pass"
    assert [steps for steps, _ in context.experiment.calls] == [step_count] * 33


def test_check_extreme_snr_exception_fails_and_names_level(monkeypatch):
    def sample_trajectory(self, *_):
        if self.model.noise_var > 1:
            raise TargetRaisedError("traceback", "ValueError: too noisy")

    monkeypatch.setattr(SolverExperiment, "sample_trajectory", sample_trajectory)
    result = check_extreme_snr(create_function_context())
    assert result.verdict == "fail"
    assert result.summary == "at noise_var=100 and n=200 it raised ValueError: too noisy"


def test_check_extreme_snr_runs_each_level_twice(monkeypatch):
    runs = []
    monkeypatch.setattr(
        SolverExperiment,
        "sample_trajectory",
        lambda self, n, *_: runs.append((n, self.model.noise_var)),
    )
    assert check_extreme_snr(create_function_context()).verdict == "pass"
    # The first run, at the usual noise, finds out whether the solver can make 25 steps.
    assert runs == [(200, level) for level in (1e-3, 1e-8, 1e-8, 1e-6, 1e-6, 100, 100)]


@pytest.mark.parametrize("schedule_length", [10, 25])
def test_check_extreme_snr_runs_25_steps_unless_the_schedule_is_shorter(
    monkeypatch, schedule_length
):
    def sample_trajectory(self, *_):
        if self.step_count > schedule_length:
            raise TargetRaisedError("traceback", "IndexError: list index out of range")

    monkeypatch.setattr(SolverExperiment, "sample_trajectory", sample_trajectory)
    context = create_function_context()
    expected = 25 if schedule_length == 25 else context.experiment.step_count
    assert check_extreme_snr(context).summary.startswith(f"finite for {expected} steps")


def run_progress(monkeypatch, error, signal=1.0):
    monkeypatch.setattr(progress, "describe_bayes_ratio", lambda _: None)
    example = SimpleNamespace(problem=SimpleNamespace(signal=signal))
    context = replace(create_sample_context(error=error), get_example=lambda: example)
    return check_progress(context), context.get_main_sample().error_replicates.results


@pytest.mark.parametrize(
    ("error", "verdict"), [(0, "pass"), (0.9, "pass"), (1, "fail"), (np.nan, "inconclusive")]
)
def test_check_progress_last_error_gives_verdict(monkeypatch, error, verdict):
    assert run_progress(monkeypatch, error)[0].verdict == verdict


def test_check_progress_without_signal_is_omitted(monkeypatch):
    assert run_progress(monkeypatch, np.nan, signal=None)[0] is None


def test_check_progress_stable_solver_needs_14_runs(monkeypatch):
    result, runs = run_progress(monkeypatch, lambda _: [0.5, 0.1, 0.01])
    assert (result.verdict, {n: len(each) for n, each in runs.items()}) == ("pass", {2000: 14})


@pytest.mark.parametrize(("fraction", "verdict"), [(1, "fail"), (0.3, "fail"), (0.03, "pass")])
def test_check_progress_fraction_of_blow_ups_gives_verdict(monkeypatch, fraction, verdict):
    result, _ = run_progress(
        monkeypatch, lambda rng: [0.5, 0.01, 40 if rng.random() < fraction else 0.01, 0.01]
    )
    assert result.verdict == verdict
    assert ("reaches 40 at step 3" in result.summary) == (verdict == "fail")


@pytest.mark.parametrize(
    ("errors", "step"),
    [
        ([0.4, 0.01, 5, 0.01], 3),
        ([0.4, 0.002, 0.004, 0.03, 0.1], 4),  # a slow divergence
        ([0.4, 0.3, *[0.99] * 5], 3),  # a scale-invariant error cannot exceed 1
        ([0.4, 0.3, 3.2, 1.5, 0.2, 0.01], None),  # the overshoot of damped VAMP
        ([0.4, 0.3, 3.2], None),
        ([12, 20, 3, 0.5, 0.01], None),  # a random start
        ([0.4, 0.005, 0.08, 0.005], None),  # a schedule that is not monotone
        ([0.4, 1e-30, 1e-20, 0, 1e-12], None),
        ([np.nan] * 3, None),
    ],
)
def test_find_blow_up_step_error_history_gives_step(errors, step):
    assert find_blow_up_step(np.array(errors)) == step


@pytest.mark.parametrize(
    ("noise", "verdict"), [((0.04, -0.1), "pass"), ((-0.16, 0), "fail"), ((0, 0.65), "fail")]
)
def test_check_effective_noise_known_moments_gives_verdict(noise, verdict):
    assert check_effective_noise(create_sample_context(noise=noise)).verdict == verdict


@pytest.mark.parametrize(("n", "scale"), [(2000, 1), (62.5, 8), (10**6, 0.2)])
def test_check_effective_noise_margins_scale_with_n(n, scale):
    check_effective_noise(context := create_sample_context((1,) * 4, n=n))
    expected = scale * np.array([(0.05, 0.15), (0.15, 0.6)] * 3)
    assert context.test.recorded.limits == pytest.approx(expected)


@pytest.mark.parametrize(
    "fields", [{"tested_indices": []}, {"caveat": Obstacle(3, "lag")}, {"excess_caveat": "damping"}]
)
def test_check_effective_noise_unverified_recursion_is_omitted(fields):
    assert check_effective_noise(create_sample_context(noise=(1, 1), **fields)) is None

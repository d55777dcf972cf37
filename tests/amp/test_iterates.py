"""An iteration on a batch equals the same iteration on each replicate's dense matrix."""

import numpy as np
import pytest

import ampverify
from ampverify import amp, tensors
from ampverify import functions as f
from ampverify.ensembles import chunks
from ampverify.stats.streams import Stream, create_generator_batch, defer_generator_batch

N, COUNT = 36, 7


class VectorOnlySquare(f.Scalar):
    def __call__(self, x):
        return np.array([float(value) ** 2 / 4 for value in x])

    def derivative(self, x):
        return np.array([float(value) / 2 for value in x])


def reverse_cumulative_mean(x):
    return np.cumsum(x)[::-1] / x.size


FAMILIES = [
    tensors.Diagonal(),
    tensors.Overlap((0, 1, 2)),
    tensors.Transformed(tensors.Rotated()),
    tensors.Alternating(),
]
MAPS = [
    f.Tanh(1.5),
    f.Polynomial((0.1, 0.5, 0.2)),
    f.SoftThreshold(0.3),
    f.Sine(),
    VectorOnlySquare(),
    f.Local(f.Square(), f.Tanh()),
    f.Local(f.RandomGraph(), VectorOnlySquare(), pool="median"),
    f.Anisotropic(tensors.Rotated((1.0, 0.5)), f.Tanh(), tensors.Rotated(basis=1)),
    f.Anisotropic(tensors.Banded((0.8, 0.6)), f.Relu(), tensors.Aligned()),
    f.Spectral(f.SoftThreshold(0.2), rows=4),
    f.Custom(reverse_cumulative_mean, trace=lambda x: 0.5),
    f.Mixed(f.Separable(f.Tanh()), (1.0, -0.5), shift=np.arange(N) / N, offset=0.1),
    f.Sum((f.as_function(f.Relu()), f.Mixed(f.Local(f.Line()), (0.0, 1.0)))),
]
POLYNOMIALS = [
    f.TensorPolynomial((f.Term(family, (0, 0, 0), 0.1), f.Term(family, (1,))), 0.5)
    for family in FAMILIES
]


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_COORDINATES", 3 * N)


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-9)


def run_reference(matrix, start, function):
    """Equation (2.1) for three steps, with the function called on one unbatched history."""
    inputs, outputs = [start], [matrix @ start]
    for _ in range(2):
        history = np.array(outputs)
        onsager_term = function.divergence(history, None) @ np.array(inputs) / len(start)
        inputs.append(function(history))
        outputs.append(matrix @ inputs[-1] - onsager_term)
    return outputs


@pytest.mark.parametrize("function", MAPS + POLYNOMIALS, ids=lambda g: type(g).__name__)
def test_symmetric_amp_with_batch_matches_unbatched_reference(function):
    matrix = ampverify.wigner("uniform", N, rng=0, batch=COUNT)
    starts = np.random.default_rng(0).normal(size=(COUNT, N))
    run = amp.symmetric_amp(matrix, starts, [function] * 2)
    pairs = zip(matrix.toarray(), starts, strict=True)
    assert_close(run.outputs, [run_reference(*pair, f.as_function(function)) for pair in pairs])
    assert_close(amp.symmetric_amp(matrix.toarray(), starts, [function] * 2).outputs, run.outputs)
    repeated = amp.symmetric_amp(matrix, starts, [function] * 2, onsager=run.onsager)
    assert_close(repeated.outputs, run.outputs)


@pytest.mark.parametrize(
    "function", [*MAPS, reverse_cumulative_mean], ids=lambda g: type(g).__name__
)
def test_symmetric_amp_with_any_batch_gives_identical_replicates(function):
    def run(indices):
        rng = Stream(0).create_batch(indices)
        matrix = ampverify.wigner("skewed", N, rng=rng)
        return amp.symmetric_amp(matrix, 1.0, [function] * 3, rng=rng).outputs

    expected = run(range(COUNT))
    assert np.array_equal(run([5]), expected[5:6])
    assert np.array_equal(run(range(2, COUNT)), expected[2:])


@pytest.mark.parametrize("law", ["gaussian", "rademacher", "sparse", "uniform16"])
def test_other_iterations_with_batch_match_each_dense_replicate(law):
    wide = ampverify.rectangular(law, 20, N, rng=0, batch=COUNT)
    square = ampverify.wigner(law, N, rng=0, batch=COUNT, diagonal=0)
    y, tanh = np.random.default_rng(0).normal(size=(COUNT, 20)), f.Tanh()
    runs = [
        (wide, lambda a, _: amp.asymmetric_amp(a, 1.0, [tanh, tanh], [tanh])[1].outputs),
        (wide, lambda a, y: amp.linear_amp(a, y, f.SoftThreshold, 3)),
        (wide, lambda a, y: amp.linear_amp(a, y, lambda s: f.SoftThreshold(float(s)), 3)),
        (
            wide,
            lambda a, y: amp.linear_amp(
                a, y, lambda s: f.Custom(lambda v: v / (2 + s), lambda v: v.size / (2 + s)), 3
            ),
        ),
        (square, lambda a, _: amp.entrywise_amp(a, [[0, 1], tanh, [1, 0, 0.5]])),
    ]
    for matrix, run in runs:
        actual = run(matrix, y)
        assert_close(actual, list(map(run, matrix.toarray(), y, strict=True)))


def test_batched_function_is_called_once_for_each_chunk_with_the_same_result():
    shapes = []

    def centre(x):
        shapes.append(x.shape)
        return np.tanh(x - x.mean(axis=-1, keepdims=True))

    matrix = ampverify.wigner("laplace", N, rng=0, batch=COUNT)
    expected = amp.symmetric_amp(matrix, 1.0, [centre] * 2).outputs
    assert set(shapes) == {(N,)}
    assert_close(amp.symmetric_amp(matrix, 1.0, [f.batched(centre)] * 2).outputs, expected)
    shapes.clear()
    amp.symmetric_amp(matrix, 1.0, [f.Custom(centre, lambda x: np.ones(len(x)), batched=True)])
    assert shapes == [(3, N), (3, N), (1, N)]


def test_linear_amp_with_fused_denoiser_evaluates_it_once_a_step():
    calls = []

    class CountedTanh(f.Tanh):
        def __call__(self, x):
            calls.append("value")
            return super().__call__(x)

        def value_and_derivative(self, x):
            calls.append("both")
            return super().value_and_derivative(x)

    amp.linear_amp(np.ones((2, 4)), [1.0, 2.0], CountedTanh(), 3)
    assert calls == ["both"] * 3


def test_state_evolution_with_batched_function_calls_it_once_a_step():
    shapes = []

    def shift(x):
        shapes.append(x.shape)
        return np.roll(x, 1, axis=-1)

    function = f.Custom(shift, lambda x: np.zeros(len(x)), batched=True)
    limit = amp.symmetric_state_evolution(np.ones(N), [function] * 2, chains=1, paths=500)
    assert shapes == [(500, N)] * 2
    np.testing.assert_allclose(limit.covariance, np.eye(3), atol=0.08)


@pytest.mark.parametrize("family", [*FAMILIES, tensors.Transformed(tensors.Banded((0.8, 0.6)))])
@pytest.mark.parametrize("shape", ["star", "double", "loops"])
def test_network_value_with_batch_matches_each_dense_replicate(family, shape):
    vertices, edges = {
        "star": ((family, *[tensors.GaussianVector()] * 4), [(0, k, k % 3) for k in range(1, 5)]),
        "double": ((family, family), [(0, 1, 1), (0, 1, 2), (0, 1, 0), (0, 1, 0)]),
        "loops": ((family,), [(0, 0, 1), (0, 0, 3)]),
    }[shape]
    network = tensors.Network(vertices, tuple(edges))
    matrix = ampverify.wigner("skewed", N, rng=0, batch=COUNT)
    expected = list(map(network.value, matrix.toarray()))
    assert_close(network.value(matrix), expected)
    assert_close(network.value(matrix.toarray()), expected)


def test_network_value_with_high_powers_on_a_cycle_matches_matrix_power():
    matrix = ampverify.wigner("skewed", N, rng=0, batch=COUNT)
    vertices = tensors.Diagonal(), tensors.Diagonal(), tensors.PeriodicVector()
    network = tensors.Network(vertices, ((0, 1, 5), (0, 1, 4), (1, 2, 3)))
    cube, fourth, fifth = (np.linalg.matrix_power(matrix.toarray(), k) for k in (3, 4, 5))
    assert_close(network.value(matrix), np.einsum("rij,rij,rjk->r", fifth, fourth, cube))


@pytest.mark.parametrize(
    ("call", "expected_text"),
    [
        (lambda: amp.symmetric_amp(np.ones((2, 2, 3, 3)), 1.0, []), r"shape=\(2, 2, 3, 3\)"),
        (lambda: amp.symmetric_amp(np.ones((2, 3, 3)), np.ones((4, 3)), []), r"shape=\(4, 3\)"),
        (lambda: amp.symmetric_amp(np.eye(3), 1.0, f.Tanh()), r"functions=Tanh\(\)"),
        (lambda: amp.symmetric_state_evolution(np.ones(3), f.Tanh()), r"functions=Tanh\(\)"),
        (lambda: amp.asymmetric_state_evolution(3, np.ones, [f.Tanh()], []), "start="),
        (lambda: amp.linear_amp(np.eye(3), 1.0, lambda v, sigma: v, 2), "denoiser="),
        (lambda: amp.linear_state_evolution(np.ones, f.Tanh(), 2, ratio=1, noise_var=0), "signal="),
        (lambda: amp.linear_state_evolution([1], f.Tanh(), 2, ratio="1", noise_var=0), "ratio='1'"),
        (lambda: amp.spiked_state_evolution(np.ones, np.tanh, 1.0, 2, snr=1), "signal="),
        (lambda: amp.spiked_state_evolution([1], lambda v, s: v, 1.0, 2, snr=1), "denoise="),
        (
            lambda: amp.vamp_state_evolution([1], lambda v: v, 2, spectrum=[1], noise_var=1),
            "denoise=",
        ),
        (lambda: amp.symmetric_amp(np.eye(3), 1.0, [f.batched(lambda x: x[0])]), "shape"),
    ],
)
def test_iterations_with_invalid_input_raise_input_error(call, expected_text):
    with pytest.raises(ampverify.InputError, match=expected_text):
        call()


def test_symmetric_amp_with_a_scalar_that_modifies_its_argument_keeps_the_iterates():
    class InPlaceRelu(f.Relu):
        def __call__(self, x):
            return np.maximum(x, 0, out=x)

    matrix = ampverify.wigner("uniform", N, rng=0, batch=COUNT)
    actual, expected = (amp.symmetric_amp(matrix, 1.0, [g] * 2) for g in (InPlaceRelu(), f.Relu()))
    np.testing.assert_array_equal(actual.outputs, expected.outputs)


@pytest.mark.parametrize("replicates", [slice(0, 1), slice(0, 3), slice(3, COUNT)], ids=str)
def test_defer_generator_batch_for_any_chunk_draws_the_same_numbers(replicates):
    actual, expected = (
        create(5, COUNT).select(replicates)
        for create in (defer_generator_batch, create_generator_batch)
    )
    assert len(actual) == len(expected)
    np.testing.assert_array_equal(actual.standard_normal(4), expected.standard_normal(4))
    np.testing.assert_array_equal(
        actual.generators[-1].random(4), expected.generators[-1].random(4)
    )

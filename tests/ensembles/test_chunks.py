"""Batches of matrices agree with their dense twins, and hold independent replicates."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.stats

import ampverify
from ampverify.ensembles import LAWS, Spiked, ThreePoint, as_law, chunks
from ampverify.stats.streams import Stream

TESTED_LAWS = [*LAWS, "t(9)", ThreePoint(0.01), ("gaussian", "skewed", "uniform16")]
SAMPLERS = {
    **{f"wigner {law}": lambda law=law, **k: ampverify.wigner(law, 37, **k) for law in TESTED_LAWS},
    **{
        f"rectangular {law}": lambda law=law, **k: ampverify.rectangular(law, 21, 37, **k)
        for law in TESTED_LAWS
    },
    "fixed point": lambda **k: ampverify.rectangular("sparse", 390, 410, **k),
    "transpose": lambda **k: ampverify.rectangular("uniform", 21, 37, **k).T,
    "haar": lambda **k: ampverify.haar(37, **k),
    "spiked": lambda **k: ampverify.spiked("skewed", np.arange(37) % 3, 2.0, **k),
}


@pytest.fixture(params=["one chunk", "retained chunks", "resampled chunks"])
def chunking(request, monkeypatch):
    if request.param != "one chunk":
        monkeypatch.setattr(chunks, "_CHUNK_COORDINATES", 2 * 37)
    if request.param == "resampled chunks":
        monkeypatch.setattr(chunks, "_MAX_RETAINED_BYTES", 0)


@pytest.mark.usefixtures("chunking")
@pytest.mark.parametrize("name", SAMPLERS)
def test_batch_products_match_dense_array(name):
    matrix, rng = SAMPLERS[name](rng=0, batch=5), np.random.default_rng(0)
    _, m, n = matrix.shape
    x, r, block = rng.normal(size=(5, n)), rng.normal(size=(5, m)), rng.normal(size=(2, 1, n, 3))
    x[1], x[2, 0] = 0, 1e30  # these replicates alone take other branches
    actual = matrix.matvec(x), matrix.rmatvec(r), matrix @ block, matrix @ x[0], r[0] @ matrix
    dense = matrix.toarray()
    expected = np.matvec(dense, x), np.vecmat(r, dense), dense @ block, dense @ x[0], r[0] @ dense
    assert dense.shape == (5, m, n)
    for actual_product, expected_product in zip(actual, expected, strict=True):
        scale = np.abs(expected_product).max(axis=-1, keepdims=True)
        assert actual_product.shape == expected_product.shape
        assert (np.abs(actual_product - expected_product) <= 1e-9 * scale).all()
    assert np.array_equal(pickle.loads(pickle.dumps(matrix)).toarray(), dense)


def multiply_twice(matrix):
    product = np.tanh(matrix @ np.ones(matrix.shape[-1]))
    return matrix.rmatvec(product)


@pytest.mark.parametrize("name", SAMPLERS)
def test_seed_with_any_batch_size_gives_identical_replicates(name, monkeypatch):
    sample, stream = SAMPLERS[name], Stream(3)
    seeded, keyed = (
        multiply_twice(sample(rng=g, batch=7)) for g in (3, stream.create_batch(range(7)))
    )
    assert np.array_equal(multiply_twice(sample(rng=3)), seeded[0])
    assert np.array_equal(multiply_twice(sample(rng=stream.create_batch([6, 2]))), keyed[[6, 2]])
    monkeypatch.setattr(chunks, "_CHUNK_COORDINATES", 2 * 37)
    assert np.array_equal(multiply_twice(sample(rng=3, batch=5)), seeded[:5])


@pytest.mark.parametrize("law", LAWS)
def test_wigner_batch_has_independent_entries_of_its_law(law):
    count, n = 20_000, 9
    dense = ampverify.wigner(law, n, rng=0, batch=count, diagonal=1).toarray() * n**0.5
    entries = dense[:, *np.tril_indices(n)]
    for k in range(1, 5):
        mean, second_moment = as_law(law).moment(k), as_law(law).moment(2 * k)
        error = np.sqrt(max(second_moment - mean**2, 0) / count) + 1e-9
        assert np.abs(np.mean(entries**k, axis=0) - mean).max() < 6 * error
    # Six standard errors, for each pair of entries in one replicate or in two neighbours.
    for values in (entries, np.abs(entries)) if law != "rademacher" else (entries,):
        correlations = np.corrcoef(np.hstack([values[::2], values[1::2]]).T)
        assert np.abs(correlations - np.eye(len(correlations))).max() < 6 / np.sqrt(count / 2)


@pytest.mark.parametrize(
    "sample", [lambda **k: ampverify.wigner("gaussian", 6, **k), ampverify.haar]
)
def test_lazy_batch_after_adaptive_products_keeps_its_law(sample):
    matrix = sample(6, rng=0, batch=4000) if sample is ampverify.haar else sample(rng=0, batch=4000)
    multiply_twice(matrix)
    dense = matrix.toarray()
    if matrix.symmetric:
        assert scipy.stats.kstest(dense[:, 0, 1] * 6**0.5, "norm").pvalue > 1e-5
        assert scipy.stats.kstest(dense[:, 2, 2] * 3**0.5, "norm").pvalue > 1e-5
    else:
        assert scipy.stats.kstest(dense[:, 0, 1] ** 2, scipy.stats.beta(0.5, 2.5).cdf).pvalue > 1e-5
    assert abs(np.corrcoef(dense[1:, 0, 1], dense[:-1, 0, 1])[0, 1]) < 5 / 4000**0.5


def test_spiked_draw_with_generator_batch_gives_each_replicate_its_signal():
    dense = Spiked("rademacher", snr=1e6).draw(40, Stream(0).create_batch(range(3))).toarray()
    assert len({tuple(np.sign(matrix[0])) for matrix in dense}) == 3


def test_symmetric_amp_with_large_batch_never_holds_all_matrices():
    ampverify.amp.symmetric_amp(ampverify.wigner("uniform", 8, rng=0, batch=2), 1.0, [])
    tracemalloc.start()
    try:
        ampverify.amp.symmetric_amp(ampverify.wigner("uniform", 500, rng=0, batch=400), 1.0, [])
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 400 * 500**2 * 2 / 5  # a fifth of the stored triangles


@pytest.mark.parametrize(
    ("call", "expected_text"),
    [
        (lambda: ampverify.wigner("uniform", 4, rng=0, batch=0), "batch=0"),
        (lambda: ampverify.haar(4, rng=0, batch=2.5), "batch=2.5"),
        (lambda: ampverify.wigner("uniform", 4, rng=0, batch=10**13), "batch=10000000000000"),
        (lambda: ampverify.wigner("uniform", 10**7, rng=0, batch=2), "10000000"),
        (lambda: ampverify.wigner("gaussian", 10**6, rng=0, batch=10**6), "1000000"),
        (lambda: ampverify.haar(4, rng=Stream(0).create_batch(range(3)), batch=2), "3 replicates"),
        (lambda: ampverify.haar(4, rng=0, batch=3).matvec(np.ones((2, 4))), r"shape=\(2, 4\)"),
        (lambda: ampverify.spiked("uniform", np.ones((2, 4)), 1, rng=0), r"shape=\(2, 4\)"),
    ],
)
def test_batch_with_invalid_input_raises_input_error(call, expected_text):
    with pytest.raises(ampverify.InputError, match=expected_text):
        call()

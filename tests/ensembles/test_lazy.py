"""Lazily sampled matrices have the distribution of dense ones, and remain one matrix."""

import multiprocessing
import pickle
import sys

import numpy as np
import pytest
import scipy.stats

import ampverify

SAMPLE_COUNT = 3000


def sample_dense_goe(rng):
    entries = rng.standard_normal((9, 9))
    return (entries + entries.T) / np.sqrt(18)


SAMPLERS = {
    "goe": (lambda rng: ampverify.wigner("gaussian", 9, rng=rng), sample_dense_goe),
    "rectangular": (
        lambda rng: ampverify.rectangular("gaussian", 7, 10, rng=rng),
        lambda rng: rng.standard_normal((7, 10)) / np.sqrt(7),
    ),
    "haar": (
        lambda rng: ampverify.haar(9, rng=rng),
        lambda rng: scipy.stats.ortho_group.rvs(9, random_state=rng),
    ),
}


def run_adaptive_products(matrix, step_count):
    """Each query depends on the earlier products, and every third repeats an earlier direction."""
    x, statistics = np.ones(matrix.shape[1]), []
    for step in range(step_count):
        y = matrix @ x
        backprojection = matrix.T @ np.sin(2 * y + step)
        statistics += [y[0], y @ y, backprojection[-1], backprojection @ x, y[:7] @ x[:7]]
        x = 2 * x if step % 3 == 2 else np.cos(3 * backprojection)
    return statistics


@pytest.mark.parametrize("ensemble", SAMPLERS)
@pytest.mark.parametrize("step_count", [2, 18])
def test_lazy_matrix_with_adaptive_queries_matches_dense_distribution(ensemble, step_count):
    rng, tables = np.random.default_rng(0), []
    for sample_matrix in SAMPLERS[ensemble]:
        rows = []
        for _ in range(SAMPLE_COUNT):
            matrix = sample_matrix(rng)
            rows.append([*run_adaptive_products(matrix, step_count), *np.asarray(matrix).ravel()])
        tables.append(np.round(rows, 8))
    p_values = scipy.stats.ks_2samp(*tables, method="asymp").pvalue
    assert p_values.min() > 1e-4 / p_values.size


@pytest.mark.parametrize("ensemble", SAMPLERS)
@pytest.mark.parametrize("query_count", [3, 40])
def test_toarray_after_nearly_parallel_queries_matches_every_product(ensemble, query_count):
    rng = np.random.default_rng(1)
    matrix = SAMPLERS[ensemble][0](rng)
    base = [rng.standard_normal(size) for size in matrix.shape]
    records = []
    for k in range(query_count):  # nearly parallel queries are the hard case for Gram-Schmidt
        r, x = (v + 10.0 ** -(k % 17) * rng.standard_normal(v.size) for v in base)
        records.append((x, matrix @ x, r, matrix.T @ r))
    dense = matrix.toarray()
    for x, y, r, backprojection in records:
        np.testing.assert_allclose(dense @ x, y, atol=1e-11)
        np.testing.assert_allclose(dense.T @ r, backprojection, atol=1e-11)
    if ensemble == "haar":
        np.testing.assert_allclose(dense @ dense.T, np.eye(9), atol=1e-12)


@pytest.mark.parametrize("ensemble", ["goe", "haar"])
def test_pickle_above_size_limit_raises_and_leaves_matrix_usable(ensemble):
    n = 10_000
    matrix = (
        ampverify.haar(n, rng=0) if ensemble == "haar" else ampverify.wigner("gaussian", n, rng=0)
    )
    expected = matrix @ np.ones(n)
    with pytest.raises(ampverify.InputError, match=r"shape=\(10000, 10000\)"):
        pickle.dumps(matrix.T.matvec)
    np.testing.assert_allclose(matrix @ np.ones(n), expected, atol=1e-10)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_product_in_forked_process_is_refused_until_materialized():
    matrix, x = ampverify.wigner("gaussian", 9, rng=0), np.ones(9)
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()

    def send_product():
        try:
            queue.put(matrix @ x)
        except Exception as error:
            queue.put(error)

    def multiply_in_child():
        process = context.Process(target=send_product)
        process.start()
        process.join()
        assert process.exitcode == 0
        return queue.get()

    assert isinstance(multiply_in_child(), ampverify.InputError)
    expected = matrix.toarray() @ x
    np.testing.assert_allclose(multiply_in_child(), expected)

import numpy as np
import pytest
import scipy.stats

from ampverify.kernels import random_bits


def create_state(seed):
    return np.random.SFC64(seed).random_raw((1, 4, 4))


def test_generate_words_matches_numpy_sfc64():
    generators = [np.random.SFC64(seed) for seed in range(4)]
    states = np.array([g.state["state"]["state"] for g in generators]).T.copy()
    out = np.empty(400, np.uint64)
    random_bits.generate_words(states, out[:100])
    random_bits.generate_words(states, out[100:])
    assert np.array_equal(out.reshape(-1, 4).T, [g.random_raw(100) for g in generators])


@pytest.mark.parametrize("probability", [0.001, 0.2, 0.75])
def test_fill_bernoulli_gives_binomial_bit_counts(probability):
    out = np.empty(50_001, np.uint64)
    random_bits.fill_bernoulli(create_state(0), probability, out[None])
    counts = np.bitwise_count(out)
    assert scipy.stats.binomtest(int(counts.sum()), 64 * out.size, probability).pvalue > 1e-5
    assert counts.var() == pytest.approx(64 * probability * (1 - probability), rel=0.1)


def test_compute_negative_log_matches_numpy():
    for u in np.geomspace(2.0**-32, 1, 500, dtype=np.float32):
        assert random_bits.compute_negative_log(u) == pytest.approx(
            -np.log(float(u)), rel=5e-7, abs=1e-7
        )


@pytest.mark.parametrize(("two_sided", "reference"), [(False, "expon"), (True, "laplace")])
def test_fill_exponential_matches_scipy_distribution(two_sided, reference):
    out = np.empty(200_003, np.float32)
    random_bits.fill_exponential(create_state(1), two_sided, out[None])
    assert scipy.stats.kstest(out, reference).pvalue > 1e-5


def test_fill_gaussian_gives_independent_standard_normals():
    out = np.empty(2**20 + 16, np.float32)
    random_bits.fill_gaussian(np.random.SFC64(0).random_raw((1, 4, 4)), out[None])
    assert scipy.stats.kstest(out, "norm").pvalue > 1e-4
    assert np.mean(out**4) == pytest.approx(3, abs=0.05)
    assert abs(np.corrcoef(out[1:] ** 2, out[:-1] ** 2)[0, 1]) < 0.005

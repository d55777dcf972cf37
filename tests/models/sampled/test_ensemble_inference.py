"""The law that is inferred from one matrix."""

import numpy as np
import pytest

from ampverify.models.matrices import MATRIX_FAMILIES
from ampverify.models.sampled.ensemble_inference import infer_ensemble, infer_ensemble_from_slices

SAMPLERS = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "signs": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "laplace": lambda rng, shape: rng.laplace(0, 0.5**0.5, shape),
    "sparse": lambda rng, shape: rng.standard_normal(shape) * (rng.random(shape) < 0.05) * 20**0.5,
    "complex": lambda rng, shape: rng.normal(0, 0.5**0.5, (*shape, 2)) @ [1, 1j],
}


def expand_variances(ensemble):
    return ensemble.variances[ensemble.row_blocks][:, ensemble.column_blocks]


def sample_with_profile(variances, law="gaussian", seed=0):
    return np.sqrt(variances) * SAMPLERS[law](np.random.default_rng(seed), variances.shape)


def build_band(column_block_count, width):
    lags = np.subtract.outer(np.arange(column_block_count + width - 1), range(column_block_count))
    return 1.0 * ((lags >= 0) & (lags < width))


@pytest.mark.parametrize("shape", [(40, 400), (300, 600), (800, 200)])
@pytest.mark.parametrize("law", SAMPLERS)
def test_infer_ensemble_homogeneous_matrix_has_one_block(law, shape):
    for seed, scale in enumerate([1e-30, 1e-3, 1, 1e25]):
        entries = scale * SAMPLERS[law](np.random.default_rng(seed), shape)
        ensemble = infer_ensemble(entries, False)
        assert (ensemble.variances.shape, ensemble.is_rotationally_invariant) == ((1, 1), False)
        assert ensemble.variances.item() == pytest.approx(np.mean(abs(entries) ** 2), rel=1e-4)


@pytest.mark.parametrize("strengths", [[1.6], [4], [40], [3, 6, 9]])
def test_infer_ensemble_spikes_are_excluded_from_variance(strengths):
    rng, n = np.random.default_rng(0), 600
    noise, vectors = rng.standard_normal((n, n)), rng.standard_normal((n, len(strengths)))
    entries = (noise + noise.T) / np.sqrt(2 * n) + (vectors * strengths) @ vectors.T / n
    ensemble = infer_ensemble(entries, True)
    assert not ensemble.is_rotationally_invariant
    assert ensemble.variances.item() == pytest.approx(1 / n, rel=0.012)


@pytest.mark.parametrize("law", ["gaussian", "signs", "complex"])
@pytest.mark.parametrize(
    ("blocks", "row_sizes", "column_sizes"),
    [
        (build_band(16, 3), [30] * 18, [60] * 16),
        (build_band(4, 2) + 0.1, [150, 70, 101, 33, 90], [311, 97, 250, 142]),
        (np.array([[1.0, 2], [2, 1]]), [200, 200], [400, 400]),
        (np.array([[1.0], [1.5], [1]]), [100, 217, 83], [800]),
    ],
)
def test_infer_ensemble_contiguous_blocks_are_found_exactly(blocks, row_sizes, column_sizes, law):
    variances = np.repeat(np.repeat(blocks, row_sizes, 0), column_sizes, 1)
    ensemble = infer_ensemble(sample_with_profile(variances, law), False)
    assert np.bincount(ensemble.row_blocks).tolist() == row_sizes
    assert np.bincount(ensemble.column_blocks).tolist() == column_sizes
    assert ensemble.variances == pytest.approx(blocks, rel=0.15, abs=1e-12)


@pytest.mark.parametrize("blocks", [build_band(4, 2), np.array([[1.0, 3], [3, 1]])])
def test_infer_ensemble_permuted_blocks_are_found(blocks):
    rng = np.random.default_rng(1)
    variances = blocks[rng.integers(len(blocks), size=400)]
    variances = variances[:, rng.integers(blocks.shape[1], size=800)]
    ensemble = infer_ensemble(sample_with_profile(variances), False)
    assert ensemble.variances.shape == blocks.shape
    assert expand_variances(ensemble) == pytest.approx(variances, rel=0.05, abs=1e-12)


@pytest.mark.parametrize("is_permuted", [False, True])
def test_infer_ensemble_smooth_profile_is_approximated(is_permuted):
    rows, columns = np.linspace(0, 1, 500), np.linspace(0, 1, 1000)
    if is_permuted:
        rows, columns = map(np.random.default_rng(1).permutation, (rows, columns))
    variances = 0.5 + np.exp(-8 * np.subtract.outer(rows, columns) ** 2) * 1.5
    errors = expand_variances(infer_ensemble(sample_with_profile(variances), False)) - variances
    # Without neighbours to average over, the noise of each row and column alone gives about 0.3.
    assert errors.std() < (0.4 if is_permuted else 0.3) * variances.std()


@pytest.mark.parametrize(
    ("family", "condition", "expected"),
    [("ill-conditioned", 10, True), ("ill-conditioned", 1e4, True), ("dct", 1, False)],
)
def test_infer_ensemble_wide_spectrum_is_rotationally_invariant(family, condition, expected):
    rng = np.random.default_rng(0)
    entries = MATRIX_FAMILIES[family](float, condition).sample(300, 600, rng, None).toarray()
    ensemble = infer_ensemble(entries, False)
    assert ensemble.is_rotationally_invariant == expected
    assert ensemble.variances.item() == pytest.approx(1 / 300, rel=0.001)


@pytest.mark.parametrize(("contrast", "is_decided"), [(1, True), (2, False)])
def test_infer_ensemble_from_slices_decides_only_a_homogeneous_matrix(contrast, is_decided):
    variances = np.kron([[1, contrast], [contrast, 1]], np.ones((192, 384)))
    entries = sample_with_profile(variances)
    columns = entries.T[::12]
    ensemble = infer_ensemble_from_slices(entries[::6], columns, columns @ entries)
    assert (ensemble is not None) == is_decided
    assert not is_decided or ensemble.variances.item() == pytest.approx(1, rel=0.02)

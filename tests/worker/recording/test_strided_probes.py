"""Removing a changed average from the responses must leave the Jacobian's own part intact."""

import numpy as np
import pytest

from ampverify.worker.recording.regression import compute_residual
from ampverify.worker.recording.strided_probes import create_strided_masks, remove_global_changes

ROW_COUNT, STRIDE = 400, 8


def apply_block_jacobian(probes, gains):
    """Couple the rows within blocks of four."""
    blocks = probes.reshape(len(probes), -1, 4)
    coupled = gains[:, None] * (blocks + 0.5 * blocks.sum(axis=2, keepdims=True))
    return coupled.reshape(len(probes), -1, 1)


@pytest.mark.parametrize("phase", [1, 1j])
@pytest.mark.parametrize("amplitude", [0, 0.05, 3])
def test_remove_global_changes_local_jacobian_beats_least_squares_tenfold(amplitude, phase):
    rng = np.random.default_rng(0)
    masks = create_strided_masks(ROW_COUNT, STRIDE)
    local = apply_block_jacobian(masks * rng.choice([-1, 1], ROW_COUNT), rng.random(ROW_COUNT // 4))
    nuisances = list(
        rng.normal(size=(2, ROW_COUNT, 1)) + phase * rng.normal(size=(2, ROW_COUNT, 1))
    )
    weights = amplitude * phase * rng.standard_normal((STRIDE, 2))
    responses = local + np.tensordot(weights, nuisances, 1)
    cleaned = remove_global_changes(responses, masks, [*nuisances, 2 * nuisances[0]])
    fitted = np.array([compute_residual(response, nuisances) for response in responses])
    assert np.linalg.norm(cleaned - local) < 0.1 * np.linalg.norm(fitted - local)


def test_remove_global_changes_zero_nuisances_returns_responses():
    responses = np.random.default_rng(0).standard_normal((STRIDE, ROW_COUNT, 1))
    masks = create_strided_masks(ROW_COUNT, STRIDE)
    cleaned = remove_global_changes(responses, masks, [np.zeros((ROW_COUNT, 1))])
    assert np.array_equal(cleaned, responses)

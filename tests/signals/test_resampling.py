"""Resampling keeps a signal's values, sparsity and structure."""

import numpy as np
import pytest

from ampverify.signals import load_photograph
from ampverify.signals.resampling import resample_signal


@pytest.mark.parametrize("n", [200, 400, 800, 2000, 4000, 6000])
@pytest.mark.parametrize(("length", "period"), [(4000, 10), (4096, 16), (3000, 2), (30_000, 50)])
def test_resample_signal_spike_train_keeps_sparsity_and_values(length, period, n):
    signal = np.zeros(length)
    signal[::period] = 3
    sample = resample_signal(signal, (n,))
    assert set(sample) == {0, 3}
    assert np.count_nonzero(sample) == pytest.approx(n / period, rel=0.02, abs=0.5)


def test_resample_signal_few_spikes_keeps_one():
    signal = np.zeros(100_000, complex)
    signal[[5, 70_001]] = 2j
    assert resample_signal(signal, (800,)).sum() == 2j


def test_resample_signal_alternating_signs_keeps_both():
    sample = resample_signal(np.tile([1.0, -1.0], 2000), (2000,))
    assert (set(sample), abs(sample.mean()) < 0.1) == ({1, -1}, True)


def test_resample_signal_grid_of_points_keeps_sparsity():
    signal = np.zeros((320, 320))
    signal[::4, ::4] = 1
    assert resample_signal(signal, (40, 40)).mean() == pytest.approx(1 / 16, rel=0.02)


@pytest.mark.parametrize("side", [16, 24, 48, 64])
def test_resample_signal_photograph_uses_cell_centres(side):
    centres = ((np.arange(side) + 0.5) * 150 / side).astype(int)
    photograph = load_photograph()
    expected = photograph[np.ix_(centres, centres)]
    np.testing.assert_array_equal(resample_signal(photograph, (side, side)), expected)


def test_resample_signal_solid_shape_has_no_holes():
    signal = np.zeros((333, 333))
    signal[100:217, 90:231] = 1
    sample = resample_signal(signal, (32, 32))
    assert sample[11:20, 10:21].all()
    assert sample.mean() == pytest.approx(signal.mean(), rel=0.02)

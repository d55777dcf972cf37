import numpy as np

from ampverify.functions.quantile_map import fit_quantile_map


def test_fit_quantile_map_jump_in_targets_rises_at_max_slope():
    scalar = fit_quantile_map(np.linspace(0, 1, 5), np.array([0.25, 1, 1, 1]), max_slope=2)
    assert scalar.values == (0, 0.25, 0.75, 1, 1)
    points = np.array([-1, 0.125, 0.375, 0.625, 2])
    assert scalar(points).tolist() == [0, 0.125, 0.5, 0.875, 1]
    assert scalar.derivative(points).tolist() == [0, 1, 2, 1, 0]

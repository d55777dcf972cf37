from ampverify.exact import (
    Yellow,
    spiked_wick,
)


def test_spiked_wick_yellow_edges_multiplies_signal_moments():
    signal_moment = [1, 0.5, 2].__getitem__
    assert spiked_wick((Yellow(()), Yellow(())), 3, signal_moment) == 2 * 1.5**2

"""A uniform quantizer of each real coordinate of A x + noise. y is the centre of the bin."""

import math
from typing import Any

lazy import numpy as np

from ampverify.models.channels.interval import IntervalChannel

_RANGE = 2.5  # in standard deviations on each side of zero; near the best range for 3 bits


class QuantizedChannel(IntervalChannel):
    @property
    def bin_width(self) -> float:
        deviation = math.sqrt((self.output_var + self.noise_var) / self.component_count)
        return 2 * _RANGE * deviation / 2**self.bits

    def _list_edges(self) -> np.ndarray:
        """The two outer bins are unbounded."""
        edges = self.bin_width * (np.arange(2**self.bits + 1) - 2 ** (self.bits - 1))
        edges[[0, -1]] = -np.inf, np.inf
        return edges

    def _find_bins(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._list_edges(), values) - 1

    def transform(self, noisy: np.ndarray) -> np.ndarray:
        offsets = self._find_bins(noisy.view(float)) + 0.5 - 2 ** (self.bits - 1)
        return (self.bin_width * offsets).view(self.dtype)

    def get_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        edges, bins = self._list_edges(), self._find_bins(y)
        return edges[bins], edges[bins + 1]

    def get_injected_values(self) -> dict[str, Any]:
        values = {"bits": self.bits, "bin_width": self.bin_width, "bin_edges": self._list_edges()}
        return super().get_injected_values() | values

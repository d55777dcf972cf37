"""Random numbers that are a function of a replicate's key and of the index of the draw.

A draw is the start of a SplitMix64 sequence whose seed is a hash of the two. No state is kept, so a
replicate's numbers do not depend on which other replicates share its batch.
"""

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.random_bits import convert_to_exponential, convert_to_normal

# The increment and the multipliers of SplitMix64 (Steele, Lea and Flood, 2014; Stafford's mix 13).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@kernel
def _mix_bits(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * _MULTIPLIERS[0]
    word = (word ^ (word >> np.uint64(27))) * _MULTIPLIERS[1]
    return word ^ (word >> np.uint64(31))


@kernel
def sample_words(keys: np.ndarray, draw_index: int, size: int) -> np.ndarray:
    """Return `size` uniformly random words for each key."""
    words = np.empty((keys.size, size), np.uint64)
    for r in range(keys.size):
        state = _mix_bits(_mix_bits(keys[r] * _INCREMENT) + np.uint64(draw_index) * _INCREMENT)
        for i in range(size):
            state += _INCREMENT
            words[r, i] = _mix_bits(state)
    return words


@kernel
def sample_uniforms(keys: np.ndarray, draw_index: int, size: int) -> np.ndarray:
    """Return `size` multiples of 2^-52 in [0, 1) for each key."""
    words = sample_words(keys, draw_index, size)
    uniforms, one = words.view(np.float64), np.float64(1.0).view(np.uint64)
    for r in range(keys.size):
        for i in range(size):  # a random mantissa is uniform in [1, 2)
            uniforms[r, i] = np.uint64(words[r, i] >> np.uint64(12) | one).view(np.float64) - 1.0
    return uniforms


@kernel
def sample_normals(keys: np.ndarray, draw_index: int, size: int) -> np.ndarray:
    """Return `size` standard normals for each key, as float64 values of float32 precision."""
    codes = sample_words(keys, draw_index, size).view(np.int32)
    normals = np.empty((keys.size, size))
    for r in range(keys.size):
        magnitudes, angles = codes[r, :size], codes[r, size:]
        for i in range(size):
            normals[r, i] = convert_to_normal(convert_to_exponential(magnitudes[i]), angles[i])
    return normals

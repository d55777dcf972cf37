"""Vectorised samplers that are built on four interleaved SFC64 generators.

Each `fill_` kernel fills row r of `outs` from the generators `states[r]`.
"""

import numpy as np

from ampverify.kernels.compile import kernel
from ampverify.kernels.simd import load, splat, store

_BLOCK_SIZE = 512  # words that are transformed while still in the first-level cache


@kernel
def generate_words(state: np.ndarray, out: np.ndarray) -> None:
    """Interleave four streams of `numpy.random.SFC64` in `out`, whose length is a multiple of 4.

    Column k of the 4 x 4 `state` is the state of stream k; it is advanced in place.
    """
    a, b, c, counter = load(state, 0), load(state, 4), load(state, 8), load(state, 12)
    for i in range(out.size // 4):
        word = a + b + counter
        counter = counter + splat(1)
        a = b ^ (b >> splat(11))
        b = c + (c << splat(3))
        c = ((c << splat(24)) | (c >> splat(40))) + word
        store(out, 4 * i, word)
    store(state, 0, a)
    store(state, 4, b)
    store(state, 8, c)
    store(state, 12, counter)


@kernel
def fill_words(states: np.ndarray, outs: np.ndarray) -> None:
    """Write uniformly random words."""
    for r in range(len(outs)):
        generate_words(states[r], outs[r])


@kernel
def fill_bernoulli(states: np.ndarray, probability: float, outs: np.ndarray) -> None:
    """Set each bit of `outs` independently, with exactly the given probability (below 1).

    Each bit compares a uniform number with the probability, one binary digit at a time. Half
    of the open comparisons end at each digit, so a word costs about 13 random words, not 64.
    """
    random = np.empty(64, np.uint64)
    undecided = np.empty_like(random)
    for r in range(len(outs)):
        for start in range(0, outs.shape[1], random.size):
            ones = outs[r, start : start + random.size]
            for k in range(ones.size):
                ones[k] = 0
                undecided[k] = ~np.uint64(0)
            remainder, any_undecided = probability, np.uint64(1)
            while remainder > 0.0 and any_undecided:
                generate_words(states[r], random)
                remainder, digit, any_undecided = 2.0 * remainder, np.uint64(0), np.uint64(0)
                if remainder >= 1.0:
                    remainder, digit = remainder - 1.0, ~digit
                for k in range(ones.size):
                    ones[k] |= undecided[k] & digit & ~random[k]
                    undecided[k] &= ~(digit ^ random[k])
                    any_undecided |= undecided[k]


@kernel
def compute_negative_log(u: np.float32) -> np.float32:
    """Return -log(u) to float32 precision for `u` > 0. Unlike libm's log, this vectorises."""
    f = np.float32
    bits = f(u).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # centres on [0.707, 1.414)
    mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
    s = (mantissa - f(1)) / (mantissa + f(1))
    q = s * s
    series = f(2) + q * (f(2 / 3) + q * (f(2 / 5) + q * (f(2 / 7) + q * f(2 / 9))))
    return -(f(np.int32(exponent)) * f(0.6931471805599453) + s * series)


@kernel
def convert_to_exponential(code: np.int32) -> np.float32:
    """Return a standard exponential, by inversion of the low 31 bits of a random `code`."""
    uniform = (np.float32(np.int32(code & 0x7FFFFFFF)) + np.float32(0.5)) * np.float32(2.0**-31)
    return compute_negative_log(uniform)


@kernel
def convert_to_normal(exponential: np.float32, code: np.int32) -> np.float32:
    """Return a standard normal as sqrt(2 E) sin(angle), with the sine's series good to float32."""
    angle = np.float32(code) * np.float32(np.pi / 2**32)
    sine = np.float32(1)
    for k in range(10, 0, -2):
        sine = np.float32(1) - sine * angle * angle * np.float32(1 / (k * (k + 1)))
    return np.sqrt(np.float32(2) * abs(exponential)) * sine * angle


@kernel
def fill_exponential(states: np.ndarray, two_sided: bool, outs: np.ndarray) -> None:
    """Write float32 standard exponentials. If `two_sided`, they have random signs."""
    words = np.empty(_BLOCK_SIZE, np.uint64)
    codes = words.view(np.int32)
    sign_bit = np.int32(-(2**31) if two_sided else 0)
    for r in range(len(outs)):
        for start in range(0, outs.shape[1], codes.size):
            generate_words(states[r], words)
            block = outs[r, start : start + codes.size].view(np.int32)
            for i in range(block.size):
                magnitude = np.float32(convert_to_exponential(codes[i]))
                block[i] = magnitude.view(np.int32) ^ (codes[i] & sign_bit)


@kernel
def fill_gaussian(states: np.ndarray, outs: np.ndarray) -> None:
    """Write float32 standard normals."""
    words = np.empty(2 * _BLOCK_SIZE, np.uint64)
    codes, angles = words[:_BLOCK_SIZE].view(np.int32), words[_BLOCK_SIZE:].view(np.int32)
    for r in range(len(outs)):
        for start in range(0, outs.shape[1], codes.size):
            generate_words(states[r], words)
            block = outs[r, start : start + codes.size]
            for i in range(block.size):
                block[i] = convert_to_exponential(codes[i])
            for i in range(block.size):
                block[i] = convert_to_normal(block[i], angles[i])

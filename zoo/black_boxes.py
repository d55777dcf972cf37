"""Denoisers for the audit: `nox -s audits` prints the table in docs/audit.md."""

import time

import numpy as np
from scipy import fft, ndimage
lazy from skimage import restoration

import ampverify


def threshold_soft(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - sigma, 0)


def threshold_hard(v, sigma):
    return v * (np.abs(v) > 2.5 * sigma)


def apply_median_filter(v, sigma):
    return ndimage.median_filter(v, 3)


def apply_box_filter(v, sigma):
    return ndimage.uniform_filter(v, 3)


def apply_gaussian_filter(v, sigma):
    return ndimage.gaussian_filter(v, 1)


def threshold_singular_values(v, sigma):
    left, values, right = np.linalg.svd(v, full_matrices=False)
    return (left * threshold_soft(values, sigma * np.sqrt(max(v.shape)))) @ right


def threshold_dct(v, sigma):
    return fft.idctn(threshold_soft(fft.dctn(v, norm="ortho"), sigma), norm="ortho")


def denoise_total_variation(v, sigma):
    return restoration.denoise_tv_chambolle(v, weight=sigma)


def denoise_non_local_means(v, sigma):
    return restoration.denoise_nl_means(
        v, patch_size=5, patch_distance=4, h=0.8 * sigma, sigma=sigma
    )


def denoise_wavelets(v, sigma):
    return restoration.denoise_wavelet(v, sigma=sigma)


def denoise_example_1_1(v, sigma):
    """An orthogonal matrix with a constant first row and column, after tanh."""
    normal = np.full(v.size, v.size**-0.5) - np.eye(1, v.size)[0]
    return np.tanh(v) - 2 * normal * (normal @ np.tanh(v)) / (normal @ normal)


def omit_inverse_transform(v, sigma):
    return threshold_soft(fft.dct(v, norm="ortho"), sigma)


def add_sum_at_three_indices(v, sigma):
    estimate = threshold_soft(v, sigma)
    estimate[[0, 7, -1]] = 0.2 * np.abs(v).sum() / np.sqrt(v.size)
    return estimate


def add_spike_at_argmax(v, sigma):
    estimate = threshold_soft(v, sigma)
    estimate[np.argmax(v)] += 0.25 * np.linalg.norm(v)
    return estimate


def apply_alternating_row(v, sigma):
    """The heavy coordinate is the last, and comes from a row of alternating signs."""
    return fft.dct(np.abs(v) * (-1.0) ** np.arange(v.size), norm="ortho") / 2


# (denoiser, signal)
UNIVERSAL = [
    (threshold_soft, None),
    (apply_median_filter, None),
    (apply_box_filter, None),
    (threshold_singular_values, "low-rank"),
]
NOT_UNIVERSAL = [
    (f, None)
    for f in (
        denoise_example_1_1,
        omit_inverse_transform,
        add_sum_at_three_indices,
        add_spike_at_argmax,
        apply_alternating_row,
    )
]
REAL = [(threshold_hard, None), (threshold_singular_values, None)] + [
    (f, "image")
    for f in (
        apply_median_filter,
        apply_box_filter,
        apply_gaussian_filter,
        threshold_dct,
        denoise_total_variation,
        denoise_non_local_means,
        denoise_wavelets,
    )
]

if __name__ == "__main__":
    for denoise, signal in UNIVERSAL + NOT_UNIVERSAL + REAL:
        start = time.perf_counter()
        result = ampverify.audit_denoiser(denoise, signal=signal)
        seconds = time.perf_counter() - start
        print(f"{denoise.__name__}, signal={signal}, {seconds:.0f} s: {result}\n", flush=True)

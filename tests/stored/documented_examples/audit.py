import numpy as np

import ampverify


def denoise(v, sigma):
    return np.sign(v) * np.maximum(np.abs(v) - sigma, 0)


result = ampverify.audit_denoiser(denoise, signal="image")
assert result.verdict == "pass", result

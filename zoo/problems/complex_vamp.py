"""VAMP for complex data."""

from functools import partial

from zoo.problems import generalized_vamp
from zoo.problems.complex_gamp import denoise_with_real_slope
from zoo.problems.entries import ZooProblem
from zoo.problems.recursions import denoise_soft, run_vamp

PROBLEM = ZooProblem(
    {"model": "vamp", "complex": True},
    {
        "bayes": run_vamp,
        "soft threshold, iid": (partial(run_vamp, denoise=denoise_soft), {"matrix": "iid"}),
        "sign channel": (generalized_vamp.solve, {"channel": "sign"}),
    },
    {
        "denoiser -2%": partial(run_vamp, denoiser_factor=0.98),
        "linear step +2%": partial(run_vamp, linear_factor=1.02),
        "real formula": partial(run_vamp, denoise=denoise_with_real_slope),
    },
)

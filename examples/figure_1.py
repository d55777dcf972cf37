"""Figure 1 of "On Universality of Non-Separable Approximate Message Passing Algorithms".

Usage: python examples/figure_1.py PICTURE.png
"""

import resource
import sys

import numpy as np
from matplotlib.figure import Figure

from ampverify.claims.non_separable.image_smoothing import build_figure_1_experiment
from ampverify.claims.non_separable.sensing import STEPS, Sensing

rng, steps = np.random.default_rng(0), np.arange(1, STEPS + 1)
experiment = build_figure_1_experiment()
runs = {law: experiment.sample_estimates(Sensing(law), rng) for law in ("gaussian", "rademacher")}
truth, predicted = experiment.signal, experiment.compute_prediction(rng, chains=48).mse

figure = Figure(figsize=(11, 2.8), layout="constrained")
*image_axes, error_axes = figure.subplots(1, 4, width_ratios=[1, 1, 1, 1.5])
images_by_title = {"Signal": truth} | {
    f"{law.title()}, step {STEPS}": run[-1] for law, run in runs.items()
}
for axes, (title, image) in zip(image_axes, images_by_title.items(), strict=True):
    axes.imshow(image.reshape(150, 150, order="F"), cmap="gray", vmin=0, vmax=1)
    axes.set_title(title)
    axes.set_axis_off()
error_axes.semilogy(steps, predicted, color="black", linewidth=1, label="State evolution")
for (law, run), marker in zip(runs.items(), "ox", strict=True):
    mse = np.mean((run - truth) ** 2, axis=1)
    error_axes.semilogy(steps, mse, marker, fillstyle="none", label=law.title())
    print(f"{law}: at most {np.abs(mse / predicted - 1).max():.1%} from state evolution")
error_axes.set(xlabel="Step", ylabel="Mean squared error")
error_axes.legend(frameon=False)
figure.savefig(sys.argv[1], dpi=100)

bytes_per_unit = 1 if sys.platform == "darwin" else 1024
peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
print(f"peak memory: {peak_bytes / 1e6:.0f} MB")

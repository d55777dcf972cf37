"""How often a rate's 95% interval covers a known exponent: `python -m zoo.coverage SEEDS`."""

import sys

import numpy as np
from joblib import Parallel, delayed

from ampverify.functions import Tanh
from ampverify.stats.runner import Runner
from ampverify.studies import Study, run_studies
from ampverify.studies.curves import Curve
from ampverify.studies.plan import create_rate_plan
from ampverify.studies.sampling import Sampler
from ampverify.studies.standard import KurtosisGap

KNOWN_EXPONENTS = {"bias": -0.5, "variance": -1, "fourth-moment": -2, "Example 1.1": 0}


def estimate_intervals(seed):
    """The third moment of W times ones has the mean mu_3 / sqrt(n)."""
    study = Study(function=Tanh(), laws=["skewed"], steps=1, seed=seed)
    intervals = [result.interval for result in run_studies([study], runner=Runner(1)).results]
    sizes = 256, 576, 1024, 2304
    example_study = Study(function="Example 1.1", laws=["sparse"], sizes=sizes, rounds=4, seed=seed)
    plan = create_rate_plan(example_study, KurtosisGap())
    [tables] = Sampler(example_study, plan, Runner(1)).run(lambda *_: None)
    return [*intervals, Curve("bias", np.array(sizes), tables).fit.interval]


if __name__ == "__main__":
    runs = Parallel(-1)(
        delayed(estimate_intervals)(seed) for seed in range(1, 1 + int(sys.argv[1]))
    )
    for (name, exponent), intervals in zip(
        KNOWN_EXPONENTS.items(), zip(*runs, strict=True), strict=True
    ):
        covered_count = sum(
            bool(interval) and interval[0] <= exponent <= interval[1] for interval in intervals
        )
        width = np.median([interval[1] - interval[0] for interval in intervals if interval])
        coverage = f"covered in {covered_count} of {len(runs)}"
        print(f"{name}: {exponent:g} {coverage}; median width {width:.2f}")

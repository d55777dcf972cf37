"""The step at which AMP with a normalised monomial leaves state evolution."""

import numpy as np

from ampverify.amp.entrywise import entrywise_amp
from ampverify.ensembles import LAWS, wigner


def sample_horizon(degree: int, law: str, n: int, max_steps: int, rng: np.random.Generator) -> int:
    """Return the first step whose second moment is outside (1/2, 2), or else `max_steps` + 1."""
    monomial = [0.0] * degree + [LAWS["gaussian"].moment(2 * degree) ** -0.5]
    with np.errstate(all="ignore"):  # the iterates overflow soon after they leave
        x = entrywise_amp(
            wigner(law, n, rng=rng, diagonal=0), [[0, 1], *[monomial] * (max_steps - 1)]
        )
        is_within_factor = np.abs(np.log2(np.mean(x * x, axis=1))) < 1
    return int(np.argmin([*is_within_factor, False]))

"""Ensembles as recipes: immutable descriptions whose `draw(n, rng)` samples a matrix.

If `rng` is a `GeneratorBatch`, `draw` samples one matrix for each of its replicates.
"""

from typing import Any

from ampverify.ensembles.laws import LAWS
from ampverify.specs import recipe
from ampverify.stats.streams import GeneratorBatch, Seed, create_generator
lazy from ampverify.ensembles.matrices import haar, rectangular, spiked, wigner
lazy from ampverify.ensembles.operator import Operator


@recipe
class Wigner:
    """The ensemble of symmetric matrices that `wigner` samples.

    Parameters
    ----------
    law : str, Law, frozen scipy.stats distribution, or list of these
        The entry law, in any form that `as_law` accepts. With a list of k laws, entry (i, j)
        follows law number (i + j) mod k.
    diagonal : float, optional
        The variance of the diagonal entries, times n. The default is 2 for "gaussian", which
        gives the Gaussian orthogonal ensemble, and 1 for other laws.

    Examples
    --------
    >>> from ampverify.ensembles import Wigner
    >>> Wigner("skewed").draw(10, rng=0).shape
    (10, 10)
    """

    law: Any
    diagonal: float | None = None

    def draw(self, n: int, rng: Seed | GeneratorBatch) -> Operator:
        """Sample an n x n matrix from the seed `rng`."""
        return wigner(self.law, n, rng=rng, diagonal=self.diagonal)


@recipe
class Rectangular:
    """The ensemble of m x n matrices that `rectangular` samples.

    Parameters
    ----------
    law : str, Law, frozen scipy.stats distribution, or list of these
        The entry law, in any form that `as_law` accepts. With a list of k laws, entry (i, j)
        follows law number (i + j) mod k.
    ratio : float, default 0.5
        The ratio m/n. The number of rows is rounded, and is at least 1.

    Examples
    --------
    >>> from ampverify.ensembles import Rectangular
    >>> Rectangular("uniform", ratio=0.3).draw(10, rng=0).shape
    (3, 10)
    """

    law: Any
    ratio: float = 0.5

    def draw(self, n: int, rng: Seed | GeneratorBatch) -> Operator:
        """Sample a matrix with `n` columns from the seed `rng`."""
        return rectangular(self.law, max(1, round(self.ratio * n)), n, rng=rng)


@recipe
class Haar:
    """The ensemble of uniformly random orthogonal matrices that `haar` samples.

    Examples
    --------
    >>> from ampverify.ensembles import Haar
    >>> Haar().draw(10, rng=0).shape
    (10, 10)
    """

    def draw(self, n: int, rng: Seed | GeneratorBatch) -> Operator:
        """Sample an n x n matrix from the seed `rng`."""
        return haar(n, rng=rng)


@recipe
class Spiked:
    """The ensemble that `spiked` samples, with a signal of independent random signs.

    Parameters
    ----------
    law : str, Law, frozen scipy.stats distribution, or list of these
        The entry law, in any form that `as_law` accepts. With a list of k laws, entry (i, j)
        follows law number (i + j) mod k.
    snr : float, default 2.0
        The eigenvalue of the spike.

    Examples
    --------
    >>> from ampverify.ensembles import Spiked
    >>> Spiked("gaussian", snr=1.5).draw(10, rng=0).symmetric
    True
    """

    law: Any
    snr: float = 2.0

    def draw(self, n: int, rng: Seed | GeneratorBatch) -> Operator:
        """Sample a signal and its n x n matrix from the seed `rng`."""
        if isinstance(rng, GeneratorBatch):
            return spiked(self.law, LAWS["rademacher"].sample_batch(n, rng), self.snr, rng=rng)
        generator = create_generator(rng)
        return spiked(self.law, LAWS["rademacher"].sample(n, generator), self.snr, rng=generator)

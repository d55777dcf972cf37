"""Entry laws with mean 0 and variance 1, and their exact moments."""

import ast
import math
import re
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, cast

import numpy as np
lazy import scipy.stats

from ampverify.errors import InputError, require_count
from ampverify.specs import recipe
from ampverify.stats.streams import GeneratorBatch
lazy from ampverify.ensembles.scipy_moments import compute_standardised_moment


class Law(ABC):
    """The base class of entry laws, which are distributions with mean 0 and variance 1.

    A subclass implements `moment` and `sample`, and can then be passed wherever a law is taken.

    Examples
    --------
    >>> from ampverify.ensembles import Law, wigner
    >>> class Signs(Law):
    ...     def moment(self, k):
    ...         return 0.0 if k % 2 else 1.0
    ...
    ...     def sample(self, size, rng):
    ...         return rng.choice([-1.0, 1.0], size)
    >>> float(abs(wigner(Signs(), 4, rng=0).toarray()).max())
    0.5
    """

    @abstractmethod
    def moment(self, k: int) -> float:
        """Return E X^k for an integer `k` >= 0, or a non-finite value if it does not exist."""

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Return a float64 vector of `size` independent samples from the generator `rng`."""

    def sample_batch(self, size: int, rng: GeneratorBatch) -> np.ndarray:
        """Return `size` independent samples for each replicate of `rng`, one replicate a row."""
        return np.array([self.sample(size, generator) for generator in rng.generators], float)


class _VectorisedLaw(Law):
    """A law whose `sample` uses only the methods that a `GeneratorBatch` has too."""

    def sample_batch(self, size: int, rng: GeneratorBatch) -> np.ndarray:
        return self.sample(size, cast(np.random.Generator, rng))


@recipe
class Gaussian(_VectorisedLaw):
    def moment(self, k: int) -> float:
        return 0.0 if k % 2 else float(math.prod(range(1, k, 2)))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(size)


@recipe
class Uniform(_VectorisedLaw):
    def moment(self, k: int) -> float:
        return 0.0 if k % 2 else 3 ** (k // 2) / (k + 1)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return (rng.random(size) - 0.5) * math.sqrt(12)


@recipe
class Uniform16(_VectorisedLaw):
    """The uniform law on 65,536 equally spaced values."""

    STEP = math.sqrt(12 / (2**32 - 1))

    def moment(self, k: int) -> float:
        return 0.0 if k % 2 else float(np.mean(((np.arange(2**15) + 0.5) * self.STEP) ** k))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return (np.floor(rng.random(size) * 2**16) - 32767.5) * self.STEP


@recipe
class TwoPoint(_VectorisedLaw):
    """The law with one positive and one negative value, mean 0 and variance 1.

    Parameters
    ----------
    probability : float
        The probability of the positive value, strictly between 0 and 1.

    Attributes
    ----------
    values : tuple of float
        The negative value and the positive value.

    Examples
    --------
    >>> from ampverify.ensembles import TwoPoint
    >>> TwoPoint(0.2).values
    (-0.5, 2.0)
    """

    probability: float

    def __post_init__(self) -> None:
        if not 0 < self.probability < 1:
            raise InputError(f"probability={self.probability!r} must lie strictly between 0 and 1")

    @property
    def values(self) -> tuple[float, float]:
        high = math.sqrt(1 / self.probability - 1)
        return -1 / high, high

    def moment(self, k: int) -> float:
        low, high = self.values
        return (1 - self.probability) * low**k + self.probability * high**k

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        low, high = self.values
        return np.where(rng.random(size) < self.probability, high, low)


@recipe
class ThreePoint(_VectorisedLaw):
    """The symmetric law on 0 and plus or minus 1/sqrt(density).

    Parameters
    ----------
    density : float
        The probability of a nonzero value, strictly between 0 and 1.

    Examples
    --------
    >>> from ampverify.ensembles import ThreePoint
    >>> ThreePoint(0.25).moment(4)
    4.0
    """

    density: float

    def __post_init__(self) -> None:
        if not 0 < self.density < 1:
            raise InputError(f"density={self.density!r} must lie strictly between 0 and 1")

    def moment(self, k: int) -> float:
        return 1.0 if k == 0 else 0.0 if k % 2 else self.density ** (1 - k // 2)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        quantiles = rng.random(size) / self.density
        return ((quantiles < 1) - 2.0 * (quantiles < 0.5)) / math.sqrt(self.density)


@recipe
class Laplace(_VectorisedLaw):
    def moment(self, k: int) -> float:
        return 0.0 if k % 2 else math.factorial(k) / 2 ** (k // 2)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return rng.laplace(scale=math.sqrt(0.5), size=size)


@recipe
class Exponential(_VectorisedLaw):
    """An exponential variable minus its mean. Moment k is the number of derangements of k."""

    def moment(self, k: int) -> float:
        return float(sum((-1) ** j * math.perm(k, k - j) for j in range(k + 1)))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_exponential(size) - 1


class Standardised(Law):
    """A frozen `scipy.stats` distribution, shifted and scaled to mean 0 and variance 1."""

    def __init__(self, frozen: Any) -> None:
        self.frozen = frozen
        lower_bound = frozen.support()[0]  # SciPy reports invalid parameters as NaN
        if np.ndim(lower_bound) or np.isnan(lower_bound):
            raise InputError(f"law={self!r} must have valid scalar parameters")
        # Standardising cancels loc and scale exactly, so they are dropped before any rounding.
        shapes = {key: value for key, value in frozen.kwds.items() if key not in ("loc", "scale")}
        self._distribution = frozen.dist(*frozen.args[: frozen.dist.numargs], **shapes)
        mean, variance = self._distribution.stats("mv")
        if not 0 < variance < math.inf:
            raise InputError(f"law={self!r} must have a finite variance above 0, not {variance}")
        self._mean, self._std = float(mean), math.sqrt(variance)
        self._moments: dict[int, float] = {}

    def __repr__(self) -> str:
        options = (f"{name}={value}" for name, value in self.frozen.kwds.items())
        return f"{self.frozen.dist.name}({', '.join([*map(str, self.frozen.args), *options])})"

    def moment(self, k: int) -> float:
        k = require_count("k", k, 0)
        if k not in self._moments:
            moment = compute_standardised_moment(self._distribution, self._mean, self._std, k)
            self._moments[k] = moment
        return self._moments[k]

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        samples = np.asarray(self._distribution.rvs(size=size, random_state=rng), float)
        samples -= self._mean
        samples *= 1 / self._std
        return samples


# The registry of law names. Every function that takes a `law` resolves it with `as_law`.
LAWS: dict[str, Law] = {
    "gaussian": Gaussian(),
    "rademacher": TwoPoint(0.5),
    "uniform": Uniform(),
    "uniform16": Uniform16(),
    "skewed": TwoPoint(0.2),
    "sparse": ThreePoint(0.1),
    "laplace": Laplace(),
    "exponential": Exponential(),
}

_standardise_cached = cache(Standardised)  # SciPy's variance costs more than a small sample


@cache
def _parse_scipy_law(text: str) -> Law:
    call = re.fullmatch(r"(\w+)\((.*)\)", text)
    family = getattr(scipy.stats, call[1], None) if call else None
    if not call or not isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        raise InputError(
            f"law={text!r} is unknown; use {', '.join(LAWS)} or a scipy.stats law such as 't(5)'"
        )
    try:
        frozen = family(*(+number for number in ast.literal_eval(f"[{call[2]}]")))
    except SyntaxError, TypeError, ValueError:
        raise InputError(f"law={text!r} must give its shapes as numbers: {family.shapes}") from None
    return Standardised(frozen)


def as_law(law: Any) -> Law:
    """Convert a name or a SciPy distribution to a `Law` with mean 0 and variance 1.

    Parameters
    ----------
    law : str, Law or frozen scipy.stats distribution
        A key of `LAWS` such as "rademacher", a SciPy distribution written as text such as
        "t(9)", or the distribution itself. SciPy distributions are standardised.

    Returns
    -------
    Law
        The law, whose `moment(k)` method returns its moments.

    Raises
    ------
    InputError
        If the name is unknown, or if the distribution has no finite, positive variance.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from ampverify.ensembles import as_law
    >>> as_law("laplace").moment(4)
    6.0
    >>> round(as_law(norm(1000, 1)).moment(6), 6)
    15.0
    """
    if isinstance(law, str):
        return LAWS.get(law) or _parse_scipy_law(law)
    if isinstance(law, Law):
        return law
    if hasattr(law, "rvs") and hasattr(law, "dist"):
        return _standardise_cached(law)
    if hasattr(law, "freeze") and not law.numargs:
        return Standardised(law.freeze())
    description = getattr(law, "name", law)
    raise InputError(
        f"law={description!r} must be a name, a Law or a frozen law like scipy.stats.t(5)"
    )

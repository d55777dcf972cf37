"""Random streams that depend on a seed and a name, and on nothing else."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np

from ampverify.errors import InputError
lazy from ampverify.kernels import keyed_random

__all__ = ["GeneratorBatch", "Stream"]

Seed = int | np.integer | np.random.Generator | np.random.SeedSequence | None


def create_generator(rng: Seed) -> np.random.Generator:
    """Create a private generator. If `rng` is a Generator, it only supplies the seed."""
    entropy = (
        rng.integers(2**32, size=4, dtype="u4") if isinstance(rng, np.random.Generator) else rng
    )
    try:
        return np.random.Generator(np.random.SFC64(entropy))
    except TypeError, ValueError:
        raise InputError(f"rng={rng!r} must be a seed of at least 0 or a Generator") from None


class GeneratorBatch:
    """Independent random generators, one for each replicate of a batch.

    `Stream.create_batch` returns one. It is accepted as `rng` by the ensembles and the iterations.
    Its methods are named after those of `numpy.random.Generator`, and each returns one row for each
    replicate. A replicate's numbers do not depend on the other replicates in its batch.

    Parameters
    ----------
    keys : numpy.ndarray
        One 64-bit key for each replicate.
    leading_generators : sequence of numpy.random.Generator, optional
        The first replicates draw from these, and not from their keys.

    Attributes
    ----------
    generators : list of numpy.random.Generator
        One NumPy generator for each replicate, for code that is not batched.

    Examples
    --------
    >>> batch = Stream(seed=0).create_batch(range(100))
    >>> normals = batch.standard_normal(5)
    >>> normals.shape
    (100, 5)
    >>> bool((Stream(seed=0).create_batch([7]).standard_normal(5) == normals[7]).all())
    True
    """

    def __init__(
        self, keys: np.ndarray, leading_generators: Sequence[np.random.Generator] = ()
    ) -> None:
        self._keys, self._leading_generators = keys, list(leading_generators)
        self._draw_count = 0

    def __len__(self) -> int:
        return len(self._keys)

    def clone(self) -> GeneratorBatch:
        """Return a batch that repeats this one's draws, if it has not been drawn from."""
        return GeneratorBatch(self._keys, copy.deepcopy(self._leading_generators))

    def select(self, replicates: slice) -> GeneratorBatch:
        """Return consecutive replicates of a batch that has not been drawn from."""
        start, stop, _ = replicates.indices(len(self))
        return GeneratorBatch(self._keys[start:stop], self._leading_generators[start:stop])

    def spawn(self) -> GeneratorBatch:
        """Return an independent batch that is seeded from this one, as `create_generator` does."""
        generators = list(map(create_generator, self._leading_generators))
        self._draw_count += 1
        if len(generators) == len(self):
            return GeneratorBatch(self._keys, generators)
        keys = keyed_random.sample_words(self._keys, self._draw_count, 1)
        return GeneratorBatch(keys.ravel(), generators)

    @cached_property
    def generators(self) -> list[np.random.Generator]:
        keys = self._keys[len(self._leading_generators) :].tolist()
        return [*self._leading_generators, *map(create_generator, keys)]

    def _draw(
        self,
        sample_keyed: Callable[[np.ndarray, int], np.ndarray],
        sample_leading: Callable[[int, np.random.Generator], np.ndarray],
    ) -> np.ndarray:
        self._draw_count += 1
        rows = [sample_leading(r, rng) for r, rng in enumerate(self._leading_generators)]
        if rows and len(rows) == len(self):
            return rows[0][None] if len(rows) == 1 else np.array(rows)
        values = sample_keyed(self._keys, self._draw_count)
        for r, row in enumerate(rows):
            values[r] = row
        return values

    def random_raw(self, size: int) -> np.ndarray:
        """Return `size` uniformly random 64-bit words for each replicate."""
        return self._draw(
            lambda keys, index: keyed_random.sample_words(keys, index, size),
            lambda _, rng: rng.bit_generator.random_raw(size),
        )

    def random(self, size: int) -> np.ndarray:
        """Return `size` uniform values in [0, 1) for each replicate."""
        return self._draw(
            lambda keys, index: keyed_random.sample_uniforms(keys, index, size),
            lambda _, rng: rng.random(size),
        )

    def standard_normal(self, size: int, where: np.ndarray | None = None) -> np.ndarray:
        """Return `size` standard normals for each replicate.

        The row of a replicate for which `where` is false is arbitrary.
        """
        if len(self._keys) == len(self._leading_generators) == 1:  # `_draw` would double the time
            self._draw_count += 1
            is_drawn = where is None or where[0]
            rng = self._leading_generators[0]
            return rng.standard_normal((1, size)) if is_drawn else np.zeros((1, size))
        return self._draw(
            lambda keys, index: keyed_random.sample_normals(keys, index, size),
            lambda r, rng: (
                rng.standard_normal(size) if where is None or where[r] else np.zeros(size)
            ),
        )

    def standard_exponential(self, size: int) -> np.ndarray:
        """Return `size` standard exponentials for each replicate."""
        return self._draw(
            lambda keys, index: -np.log(1 - keyed_random.sample_uniforms(keys, index, size)),
            lambda _, rng: rng.standard_exponential(size),
        )

    def laplace(self, *, scale: float, size: int) -> np.ndarray:
        """Return `size` centred Laplace values of the given `scale` for each replicate."""

        def sample_keyed(keys: np.ndarray, index: int) -> np.ndarray:
            # Half a step makes the values symmetric about 0, and keeps them above -1.
            uniforms = 2 * keyed_random.sample_uniforms(keys, index, size) - (1 - 2.0**-52)
            return np.copysign(scale * np.log(1 - np.abs(uniforms)), uniforms)

        return self._draw(sample_keyed, lambda _, rng: rng.laplace(scale=scale, size=size))


def wrap_generators(generators: Sequence[np.random.Generator]) -> GeneratorBatch:
    """Return the batch in which replicate r draws from `generators[r]`."""
    return GeneratorBatch(np.zeros(len(generators), np.uint64), generators)


def _derive_keys(seed_sequence: np.random.SeedSequence, indices: Sequence[int]) -> np.ndarray:
    base = seed_sequence.generate_state(4, np.uint64)[3]  # SFC64 is seeded from the first three
    if isinstance(indices, range):
        return base + np.arange(indices.start, indices.stop, indices.step).astype(np.uint64)
    return base + np.asarray(indices, np.uint64)


def create_generator_batch(rng: Seed | GeneratorBatch, replicate_count: int) -> GeneratorBatch:
    """Create private generators. Replicate 0 of a seed draws from `create_generator(seed)`."""
    if isinstance(rng, GeneratorBatch):
        if len(rng) != replicate_count:
            raise InputError(f"rng has {len(rng)} replicates, and must have {replicate_count}")
        return rng.spawn()
    generator = create_generator(rng)
    if replicate_count == 1:
        return wrap_generators([generator])
    seed_sequence = cast(np.random.SeedSequence, generator.bit_generator.seed_seq)
    return GeneratorBatch(_derive_keys(seed_sequence, range(replicate_count)), [generator])


class _DeferredGeneratorBatch(GeneratorBatch):
    """The batch that `create` returns, which is called at the first draw."""

    def __init__(self, create: Callable[[], GeneratorBatch], replicate_count: int) -> None:
        self._create, self._replicate_count, self._draw_count = create, replicate_count, 0

    @cached_property
    def _source(self) -> GeneratorBatch:
        return self._create()

    @cached_property
    def _keys(self) -> np.ndarray:  # type: ignore[override]
        return self._source._keys

    @cached_property
    def _leading_generators(self) -> list[np.random.Generator]:  # type: ignore[override]
        return self._source._leading_generators

    def __len__(self) -> int:
        return self._replicate_count

    def select(self, replicates: slice) -> GeneratorBatch:
        count = len(range(self._replicate_count)[replicates])
        return _DeferredGeneratorBatch(lambda: self._source.select(replicates), count)


def defer_generator_batch(rng: Seed | GeneratorBatch, replicate_count: int) -> GeneratorBatch:
    """Return `create_generator_batch`'s generators, but seed them only if they are drawn from."""
    if not (isinstance(rng, int) and rng >= 0):  # other values are invalid, or have a state
        return create_generator_batch(rng, replicate_count)
    create = partial(create_generator_batch, rng, replicate_count)
    return _DeferredGeneratorBatch(create, replicate_count)


@dataclass(frozen=True)
class Stream:
    """A sequence of independent random generators, one for each replicate.

    The numbers depend on the seed, the name and the replicate's index, and on nothing else.

    Parameters
    ----------
    seed : int
        The seed, at least 0.
    name : str, optional
        Separates streams that have the same seed. `child` extends it.

    Examples
    --------
    >>> stream = Stream(seed=0).child("noise")
    >>> stream.create_generator(3).random() == stream.create_generator(3).random()
    True
    """

    seed: int
    name: str = ""

    def child(self, *labels: object) -> Stream:
        """An independent stream, named by the labels as they print."""
        return Stream(self.seed, f"{self.name}/{labels!r}")

    def _create_seed_sequence(self, *spawn_key: int) -> np.random.SeedSequence:
        name_key = int.from_bytes(hashlib.sha256(self.name.encode()).digest()[:16])
        return np.random.SeedSequence(self.seed, spawn_key=(name_key, *spawn_key))

    def create_generator(self, replicate: int = 0) -> np.random.Generator:
        return create_generator(self._create_seed_sequence(replicate))

    def create_batch(self, indices: Sequence[int]) -> GeneratorBatch:
        """Return the generators of the replicates `indices`, independent of `create_generator`."""
        return GeneratorBatch(_derive_keys(self._create_seed_sequence(), indices))

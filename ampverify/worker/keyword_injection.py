"""What a user's function receives beside its arguments: keywords it names, and a random state."""

from __future__ import annotations

import functools
import inspect
import random
import sys
from typing import Any

import numpy as np

_SIGNATURE_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):  # annotations may name what only a type checker imports
    from annotationlib import Format

    _SIGNATURE_OPTIONS["annotation_format"] = Format.STRING


def select_keyword_arguments(
    function: Any, positional_count: int, injectable: dict[str, Any]
) -> dict[str, Any]:
    """Return the entries of `injectable` that `function` names and the user has not bound."""
    try:
        parameters = inspect.signature(function, **_SIGNATURE_OPTIONS).parameters
    except ValueError:  # compiled functions may have no signature
        return {}
    names = list(parameters)[positional_count:]
    inner = inspect.unwrap(function)
    bound = inner.keywords if isinstance(inner, functools.partial) else {}
    return {name: injectable[name] for name in names if name in injectable and name not in bound}


def has_drawn_random_numbers(seeded_values: dict[str, Any]) -> bool:
    """Whether a generator has been used since `seed_global_generators` returned `seeded_values`."""

    def draw_next(values: dict[str, Any]) -> tuple[float, ...]:
        return np.random.random(), random.random(), values["rng"].random()  # noqa: NPY002

    return draw_next(seeded_values) != draw_next(seed_global_generators(seeded_values))


def seed_global_generators(values: dict[str, Any]) -> dict[str, Any]:
    """Seed `np.random` and `random` from `values["seed"]`, and return `values` with an `rng`."""
    seed = int(values["seed"])
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    return {**values, "rng": np.random.default_rng(seed)}

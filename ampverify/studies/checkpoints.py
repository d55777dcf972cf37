"""Checkpoint files: their names, their contents, and setting aside those that cannot be used."""

import hashlib
import io
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ampverify.errors import InputError
from ampverify.studies.dependencies import Dependencies, Dependency
from ampverify.studies.plan import Plan
from ampverify.studies.study import Study
from ampverify.studies.user_code import UserCode

FORMAT = 2  # format 1 has no record of the code, and no batched replicates
# These two determine a checkpoint's name. Changing either would orphan every stored checkpoint.
_NAME_PREFIX = "0.1.0"
_NAME_FIELDS = (
    *("function", "polynomials", "solver", "prediction", "laws", "sizes", "statistics"),
    *("steps", "moment", "rounds", "minutes", "seed"),
)

type Tables = list[list[np.ndarray]]  # indexed by law and size; each has one row a replicate


@dataclass
class Checkpoint:
    """The replicates so far, and the code that produced them.

    `round_count` is 0 until a time budget has been converted to rounds. `object_digest` covers
    functions that were passed as objects, and is None in a file of format 1. `unbatched_counts`
    holds the number of each table's leading rows that came from such a file.
    """

    round_count: int
    finished_round_count: int
    tables: Tables
    unbatched_counts: np.ndarray
    dependencies: Dependencies
    object_digest: str | None


class CheckpointNames:
    """File names, which depend on the study's settings and its functions' own files."""

    def __init__(self, study: Study, plan: Plan, user_code: UserCode | None) -> None:
        sources = {}
        if user_code:
            sources = {role: user_code.describe_source(role) for role in study.get_code()}
        self._parts = {name: sources.get(name) or getattr(study, name) for name in _NAME_FIELDS}
        # Further settings count only where they are set, which keeps the names of format 1.
        further = {"denoiser": study.denoiser, **study.get_problem_settings()}
        for name, value in further.items():
            if value is not None:
                # The repr of an object has an address, and `object_digest` covers the object.
                text = type(value).__name__ if callable(value) else value
                self._parts[name] = name, sources.get(name) or text
        if not plan.is_for_rates:
            self._parts["plan"] = plan.label, plan.sizes

    def get_name(self, rounds: int | None) -> str:
        """Return the name for this value of the study's `rounds`."""
        parts = [_NAME_PREFIX, *(self._parts | {"rounds": rounds}).values()]
        return f"{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}.npz"

    def find_shorter_run(self, directory: Path, round_count: int) -> Path | None:
        """Return the fullest checkpoint that differs only in `rounds`, within `round_count`."""
        candidates = {}
        for path in directory.glob("*.npz"):
            # A corrupt file is reported when the study that it belongs to reads it.
            with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
                stored_count, finished_count = map(int, archive["rounds"])
                is_same_study = path.name in map(self.get_name, (stored_count, None))
                if is_same_study and finished_count <= round_count:
                    candidates[path] = finished_count
        return max(sorted(candidates), key=candidates.__getitem__, default=None)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Replace `path` atomically, so that a kill leaves the previous checkpoint intact."""
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "rounds": [checkpoint.round_count, checkpoint.finished_round_count],
        "unbatched_counts": checkpoint.unbatched_counts,
        "dependencies": json.dumps(checkpoint.dependencies).encode(),
        "object_digest": checkpoint.object_digest,
    }
    for law_index, tables in enumerate(checkpoint.tables):
        arrays |= {f"{law_index}-{size_index}": table for size_index, table in enumerate(tables)}
    path.parent.mkdir(parents=True, exist_ok=True)
    with (partial_path := path.with_suffix(".part")).open("wb") as file:
        np.savez(file, **arrays)
        file.flush()
        os.fsync(file.fileno())
    partial_path.replace(path)


def rename_with_suffix(path: Path, suffix: str) -> Path:
    """Rename `path` to an unused name that ends in `suffix`, and return the new path."""
    descriptor, new_path = tempfile.mkstemp(suffix, f"{path.name}.", path.parent)
    os.close(descriptor)
    return path.replace(new_path)


def _read_table(archive: Any, key: str, plan: Plan) -> np.ndarray:
    table = archive[key]
    if table.shape[1:] != (plan.column_count,) or len(table) < plan.first_count:
        raise ValueError(f"table {key} has shape={table.shape}")
    if table.dtype != float or not np.isfinite(table).all():
        raise ValueError(f"table {key} holds values that are not finite floats")
    return table


def _parse_archive(archive: Any, plan: Plan) -> Checkpoint:
    round_count, finished_round_count = map(int, archive["rounds"])
    if not 0 < finished_round_count <= round_count:
        raise ValueError(f"it has finished {finished_round_count} of {round_count} rounds")
    size_indices = range(len(plan.sizes))
    tables = [
        [_read_table(archive, f"{law_index}-{size_index}", plan) for size_index in size_indices]
        for law_index in range(len(plan.laws))
    ]
    counts = np.array([list(map(len, law_tables)) for law_tables in tables])
    checkpoint = Checkpoint(round_count, finished_round_count, tables, counts, {}, None)
    if archive["format"] > 1:
        checkpoint.unbatched_counts = archive["unbatched_counts"].reshape(counts.shape)
        entries = json.loads(archive["dependencies"].item())
        checkpoint.dependencies = {name: Dependency(*entry) for name, entry in entries.items()}
        checkpoint.object_digest = archive["object_digest"].item()
    return checkpoint


def read_checkpoint(path: Path, plan: Plan) -> Checkpoint:
    """Read the checkpoint of `plan`. A corrupt file is set aside, and raises `InputError`."""
    contents = io.BytesIO(path.read_bytes())
    try:
        with np.lib.npyio.NpzFile(contents) as archive:
            if (file_format := int(archive["format"])) <= FORMAT:
                return _parse_archive(archive, plan)
    except Exception as error:  # zipfile, zlib and NumPy each have their own errors for bad bytes
        new_path = rename_with_suffix(path, ".corrupt")
        raise InputError(
            f"checkpoint={path} is corrupt ({error}); it was renamed to {new_path.name}, and the "
            "next run starts from the first round"
        ) from None
    raise InputError(f"checkpoint={path} has format={file_format}; upgrade ampverify to resume it")

"""The content of a report as plain data. The field names are those stored in results.json."""

import base64
import io
import json
import os
import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
lazy import psutil
lazy from PIL import Image

from ampverify.errors import InputError
from ampverify.stats.results import CheckResult, Decay

SCHEMA = 1


@dataclass
class Series:
    """A data series. Equal labels share a colour and marker; `low` to `high` is a 95% interval.

    The style "runs" is a mean with the band of 95% of the runs. The style "rates" shades each
    point by its entry in `values`, from 0 to 1. The style "curve" joins its points with a line.
    """

    label: str
    style: Literal["points", "bounds", "fit", "exact", "guide", "runs", "rates", "curve"]
    x: list[Any]
    y: list[float]
    low: list[float] | None = None
    high: list[float] | None = None
    values: list[float] | None = None


@dataclass
class Figure:
    """A chart of `lines`, or a row of `pictures`: base64 PNG files by title."""

    title: str
    x_label: str
    y_label: str
    lines: list[Series] = field(default_factory=list)
    log: str = ""  # the logarithmic axes: "", "x", "y" or "xy"
    pictures: dict[str, str] = field(default_factory=dict)


@dataclass
class Section:
    """The first row of `table` holds its headings."""

    heading: str
    text: str
    figures: list[Figure] = field(default_factory=list)
    rounds: int | None = None
    table: list[list[str]] = field(default_factory=list)


@dataclass
class Statement:
    """What a claim states. `formulas` holds one LaTeX formula for each displayed line."""

    paper: str
    source: str
    text: str
    formulas: list[str]


def _describe_environment() -> dict[str, dict[str, Any]]:
    versions = {name: version(name) for name in ("ampverify", "numpy", "scipy", "numba")}
    hardware = {"machine": platform.machine(), "system": platform.system(), "cores": os.cpu_count()}
    hardware["memory_gb"] = round(psutil.virtual_memory().total / 1e9)
    return {"versions": {"python": platform.python_version(), **versions}, "hardware": hardware}


@dataclass
class Document:
    """A whole report. `environment` records the versions and hardware that produced it.

    `table` opens the page, and its first row holds its headings. `statements` has an entry, by
    id, for each result that belongs to a claim.
    """

    title: str
    seed: int
    results: list[CheckResult] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    environment: dict[str, dict[str, Any]] = field(default_factory=_describe_environment)
    table: list[list[str]] = field(default_factory=list)
    statements: dict[str, Statement] = field(default_factory=dict)


def encode_png(grey_levels: np.ndarray) -> str:
    """Encode a matrix of grey levels from 0 to 1 as a base64 PNG file."""
    Image.fromarray((255 * np.clip(grey_levels, 0, 1)).astype(np.uint8)).save(
        file := io.BytesIO(), "png"
    )
    return base64.b64encode(file.getvalue()).decode()


def _parse_result(stored: Any) -> CheckResult:
    fields = stored | {"parts": tuple(map(_parse_result, stored["parts"]))}
    if "label" not in stored and "step" in (stored.get("values") or {}):
        # Files without the field `label` stored a coefficient's name in its id, "step 2: NAME".
        fields["label"] = stored["id"].partition(": ")[2] or None
    if stored.get("decay"):
        fields["decay"] = Decay(**stored["decay"])
    return CheckResult(**fields)


def _parse_section(stored: Any) -> Section:
    figures = [
        Figure(**f | {"lines": [Series(**line) for line in f["lines"]]}) for f in stored["figures"]
    ]
    return Section(**stored | {"figures": figures})


def read_document(path: Path) -> Document:
    """Read a report's results.json, or the --json file of any command."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["schema"] > SCHEMA:
            raise ValueError(f"it has schema {stored['schema']}; upgrade ampverify")
        return Document(
            stored.get("title") or stored.get("target") or "ampverify",
            stored["seed"],
            list(map(_parse_result, stored["results"])),
            list(map(_parse_section, stored.get("sections", []))),
            {key: stored.get(key, {}) for key in ("versions", "hardware")},
            stored.get("table", []),
            {name: Statement(**each) for name, each in stored.get("statements", {}).items()},
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as results: {error}") from None

"""Read a signal from an array file or an image file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
lazy import warnings

import numpy as np
lazy from PIL import ExifTags, Image, ImageOps
lazy from scipy.io import loadmat
lazy from scipy.sparse import issparse

from ampverify.errors import InputError

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".gif", ".webp")
_TIFF_UNSIGNED = ((1,), None)  # values of the SampleFormat tag, whose default is unsigned


def _select_variable(variables: Mapping[str, Any]) -> Any:
    """Return the only variable of an archive, or the one named `signal`."""
    names = [name for name in variables if not name.startswith("__")]  # loadmat's header entries
    if "signal" in names:
        return variables["signal"]
    if len(names) != 1:
        raise ValueError(f"it has variables={names}; keep one, or name one 'signal'")
    return variables[names[0]]


def _read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        if file.read(len(prefix := np.lib.format.MAGIC_PREFIX)) != prefix:
            raise ValueError("it is not in .npy format; a file from numpy.savez must end in .npz")
    return np.load(path)


def _read_npz(path: Path) -> np.ndarray:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return _select_variable(archive)


def _read_mat(path: Path) -> np.ndarray:
    variable = _select_variable(loadmat(path))
    return variable.toarray() if issparse(variable) else variable


def _read_csv(path: Path) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # an empty file is reported by its shape
        # With comments, a spreadsheet error such as #DIV/0! would silently drop its row.
        table = np.loadtxt(
            path, comments=None, delimiter=",", quotechar='"', encoding="utf-8-sig", ndmin=2
        )
    if table.shape[1] == 2:  # as a matrix, this would silently be another signal
        raise ValueError(
            "it has 2 columns, which may be times and values, or decimal commas; "
            "keep one column of numbers with decimal points"
        )
    return table


def _read_image(path: Path) -> np.ndarray:
    """Return the upright image in shades of grey, where white is 1."""
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
            return np.asarray(upright) / np.iinfo(np.uint16).max
        if image.mode not in ("I", "F"):
            return np.asarray(upright.convert("L")) / np.iinfo(np.uint8).max
        pixels = np.asarray(upright)
        tags = getattr(image, "tag_v2", {})
        if image.mode == "I" and tags.get(ExifTags.Base.SampleFormat) in _TIFF_UNSIGNED:
            pixels = pixels.view(np.uint32)  # Pillow stores unsigned samples as signed ones
    # 32-bit files have no agreed white level: they hold 0 to 1, 0 to 255 or detector counts.
    values = pixels.astype(float)
    return values / max(1.0, np.abs(values[np.isfinite(values)]).max(initial=0))


_READERS: dict[str, Callable[[Path], np.ndarray]] = {
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".mat": _read_mat,
    ".csv": _read_csv,
    **dict.fromkeys(_IMAGE_SUFFIXES, _read_image),
}


def is_signal_file(signal: object) -> bool:
    """Return whether `signal` is a path with the suffix of a supported format."""
    return isinstance(signal, str | Path) and Path(signal).suffix.lower() in _READERS


def read_signal_file(path: str | Path) -> np.ndarray:
    """Return the array in the file at `path`, whose suffix selects the format."""
    try:
        return _READERS[Path(path).suffix.lower()](Path(path))
    except Exception as error:  # each library raises its own types for a damaged file
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise InputError(f"signal={str(path)!r} cannot be read: {reason}") from None

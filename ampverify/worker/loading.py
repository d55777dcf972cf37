"""Load a user's function from a TARGET: `path/file.py:name` or `package.module:name`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any


def _find_module_name(path: Path) -> tuple[str, Path]:
    """Return the dotted name of the file, and the directory from which that name is importable."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        parts.insert(0, root.name)
        root = root.parent
    return ".".join(parts), root


@functools.lru_cache(maxsize=None)
def _import_file(path: Path, _modification_time: int) -> Any:
    name, root = _find_module_name(path)
    # The file may import its package, or its sibling modules as a script does.
    sys.path[:0] = [str(root), str(path.parent)]
    package = name.rpartition(".")[0]
    if package and name not in sys.modules:
        # Import the package first, as Python does, since `__init__.py` may import this module.
        # If the package fails and the file needs it, the same error is raised again below.
        with contextlib.suppress(Exception):
            importlib.import_module(package)
        if getattr(sys.modules.get(name), "__file__", None) == str(path):
            return sys.modules[name]
    spec: Any = importlib.util.spec_from_file_location(name, str(path))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def load_target(target: str) -> Any:
    """Return the callable that `target` names. A file is imported again after it is modified."""
    location, _, name = target.rpartition(":")
    if location.endswith(".py"):
        path = Path(os.path.abspath(location))
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        module = _import_file(path, path.stat().st_mtime_ns)
    else:
        module = importlib.import_module(location)
    function = functools.reduce(getattr, name.split("."), module)
    if not callable(function):
        raise TypeError(f"{name} is a {type(function).__name__}, not a function")
    return function

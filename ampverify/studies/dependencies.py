"""Digests of the code that a study's replicates depend on."""

import functools
import hashlib
import inspect
import pickle
import sys
import types
import uuid
from pathlib import Path
from typing import Any, NamedTuple


class Dependency(NamedTuple):
    """The file of one module, and the digest of its contents."""

    path: str
    digest: str


type Dependencies = dict[str, Dependency]  # by module name


def hash_file(path: str) -> str:
    """Return the SHA-256 digest of a file, or an empty string if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


# A process keeps running the version that it imported, whatever happens to the file later.
_hash_imported_file = functools.cache(hash_file)


def _is_own_module(name: str | None) -> bool:
    return str(name).partition(".")[0] == "ampverify"


def list_imported_modules() -> Dependencies:
    """Return every module that this process has imported from a file, except ampverify's.

    An upgrade of ampverify must not discard checkpoints, so its effect is tested by recomputing
    replicates instead.
    """
    dependencies = {}
    for name, module in sys.modules.copy().items():
        path = inspect.getattr_static(module, "__file__", None)  # without loading lazy modules
        if isinstance(path, str) and not _is_own_module(name):
            dependencies[name] = Dependency(path, _hash_imported_file(path))
    return dependencies


def _is_users(definition: Any) -> bool:
    """Test whether a function or class is defined outside ampverify and installed libraries."""
    name = str(definition.__module__)
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    is_standard = name.partition(".")[0] in sys.stdlib_module_names
    return not (is_standard or _is_own_module(name) or "site-packages" in Path(path).parts)


def _list_global_names(code: types.CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [*code.co_names, *(name for inner in nested for name in _list_global_names(inner))]


class _HashingPickler(pickle.Pickler):
    """Serialises functions and classes by their contents, the same way in every process."""

    def __init__(self, digest: Any) -> None:
        super().__init__(types.SimpleNamespace(write=digest.update))
        self._visited: set[Any] = set()

    def persistent_id(self, value: Any) -> Any:
        match value:
            case types.ModuleType():
                return value.__name__
            case types.LazyImportType():
                return [value.resolve()]
            case types.CodeType():
                return value.co_code, value.co_consts, value.co_names
            case set() | frozenset():  # their order changes between processes
                return sorted(map(repr, value))
            case property():
                return [value.fget]
            case types.FunctionType() | type():
                return value.__qualname__, self._describe_definition(value)
        if callable(value) and hasattr(value, "__wrapped__"):  # a cache or a JIT compiler
            return [value.__wrapped__]
        return None

    def _describe_definition(self, definition: Any) -> Any:
        if definition in self._visited:
            return None
        self._visited.add(definition)
        if isinstance(definition, type):
            if not _is_users(definition):
                return None
            members = vars(definition).items()
            # Python's own entries have underscores, and hold no code unless they are methods.
            kept = {name: item for name, item in members if callable(item) or name[0] != "_"}
            return definition.__bases__, kept
        closure = [cell.cell_contents for cell in definition.__closure__ or ()]
        if not _is_users(definition):
            return closure  # an adapter holds the user's function there
        code = definition.__code__
        global_values = [definition.__globals__.get(name) for name in _list_global_names(code)]
        return code, definition.__defaults__, definition.__kwdefaults__, closure, global_values


def hash_in_memory(value: Any) -> str:
    """Return a digest of `value` and of the user's functions and constants that it refers to.

    This covers what no file records, such as a notebook's cells and a closure's variables.
    """
    digest = hashlib.sha256()
    try:
        _HashingPickler(digest).dump(value)
    except pickle.PicklingError, TypeError, ValueError:
        return uuid.uuid4().hex  # it cannot be shown to be unchanged, so it matches nothing
    return digest.hexdigest()


def describe_source(function: Any) -> tuple[str, bytes] | None:
    """Return the name and source file of a plain function, which go into a checkpoint's name."""
    if not inspect.isfunction(function):
        return None
    path = Path(function.__code__.co_filename)
    return function.__qualname__, path.read_bytes() if path.is_file() else function.__code__.co_code

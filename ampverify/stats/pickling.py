"""Pickle functions, including user-defined ones, for another process."""

import annotationlib
import io
import marshal
import pickle
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle


def _return_argument(value: Any) -> Any:
    return value


class _Pickler(cloudpickle.Pickler):
    """cloudpickle rejects lazy imports and unresolved annotations, and drops files' names."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, types.LazyImportType):
            return _return_argument, (obj.resolve(),)
        if isinstance(obj, types.CodeType):  # so that a traceback shows the user's lines
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, types.FunctionType):
            try:
                annotationlib.get_annotations(obj)
            except NameError:
                as_text = annotationlib.Format.STRING
                obj.__annotations__ = annotationlib.get_annotations(obj, format=as_text)
        return super().reducer_override(obj)


def dumps(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


@dataclass(frozen=True)
class PicklableCall:
    """A call that joblib and dask serialise with `dumps`, and not with their own pickler."""

    function: Callable[[], Any]

    def __call__(self) -> Any:
        return self.function()

    def __reduce__(self) -> Any:
        return pickle.loads, (dumps(self.function),)

"""Recipes: immutable, picklable descriptions that print as the call that constructs them."""

import ast
import dataclasses
import math
import reprlib
from typing import Any, dataclass_transform

from ampverify.errors import InputError

# Bounds the time of parsing. A tree at the limit of 1,000 edges prints about 4,000 characters.
MAX_RECIPE_LENGTH = 100_000

_RECIPE_CLASSES: dict[str, type] = {}
_NON_FINITE_FLOATS = {"inf": math.inf, "nan": math.nan}  # `repr` prints these as bare names
_SHORT_REPR = reprlib.Repr(maxstring=200)


def _format_recipe(self: Any) -> str:
    """Print required fields by position, and the others by name unless they have the default."""
    arguments = []
    for field in dataclasses.fields(self):
        text = repr(getattr(self, field.name))
        if field.default is dataclasses.MISSING:
            arguments.append(text)
        elif text != repr(field.default):
            arguments.append(f"{field.name}={text}")
    return f"{type(self).__name__}({', '.join(arguments)})"


def _get_qualified_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


@dataclass_transform(frozen_default=True)
def recipe[Class: type](cls: Class) -> Class:
    """Make `cls` a frozen dataclass whose `repr` is read back by `parse_recipe`.

    The text holds only the class name, so two recipes cannot share one. A module that is
    reloaded may define its own recipes again.
    """
    existing_name = _get_qualified_name(_RECIPE_CLASSES.get(cls.__name__, cls))
    if existing_name != _get_qualified_name(cls):
        raise InputError(f"recipe name={cls.__name__!r} is already used by {existing_name}")
    dataclasses.dataclass(frozen=True, repr=False)(cls)
    cls.__repr__ = _format_recipe  # type: ignore[assignment]
    _RECIPE_CLASSES[cls.__name__] = cls
    return cls


def _validate_number_fields(value: Any) -> None:
    """Refuse a non-number here, where it can be named; it would fail deep inside a check."""
    for field in dataclasses.fields(value):
        argument = getattr(value, field.name)
        if field.type is int and not isinstance(argument, int):
            raise TypeError(f"{field.name}={argument!r} must be an integer")
        if field.type is float and not isinstance(argument, int | float):
            raise TypeError(f"{field.name}={argument!r} must be a real number")


def _evaluate_node(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(name)) if name in _RECIPE_CLASSES:
            keywords = {option.arg: option.value for option in node.keywords if option.arg}
            if len(keywords) < len(node.keywords):
                raise ValueError(f"each keyword of {name} must be named, and only once")
            options = {key: _evaluate_node(value) for key, value in keywords.items()}
            value = _RECIPE_CLASSES[name](*map(_evaluate_node, node.args), **options)
            _validate_number_fields(value)
            return value
        case ast.Tuple():
            return tuple(map(_evaluate_node, node.elts))
        case ast.List():
            return list(map(_evaluate_node, node.elts))
        case ast.Name(name) if name in _NON_FINITE_FLOATS:
            return _NON_FINITE_FLOATS[name]
        case ast.UnaryOp(op=ast.USub(), operand=ast.Name("inf")):
            return -math.inf
        case ast.Call(func=function):
            raise ValueError(f"{ast.unparse(function)} is not a recipe")
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"{ast.unparse(node)} is neither a recipe call nor a literal") from None


def parse_recipe(text: str) -> Any:
    """Rebuild a printed recipe. Only recipes and literals are read; no other code is run."""
    shown_text = _SHORT_REPR.repr(text)
    if len(text) > MAX_RECIPE_LENGTH:
        raise InputError(f"recipe={shown_text} is past the limit of {MAX_RECIPE_LENGTH} characters")
    try:
        value = _evaluate_node(ast.parse(text.strip(), mode="eval").body)
        repr(value)  # labels streams and checkpoints; fails on an integer of thousands of digits
    except Exception as error:  # a constructor can raise anything on arguments of the wrong type
        reason = " ".join(str(error).split())
        raise InputError(f"recipe={shown_text} cannot be read: {reason:.200}") from None
    return value


def contains_recipe(value: Any, recipe_type: Any) -> bool:
    """Return whether `value`, or any recipe nested in it, is an instance of `recipe_type`."""
    if isinstance(value, recipe_type):
        return True
    if dataclasses.is_dataclass(value):
        value = tuple(vars(value).values())
    return isinstance(value, tuple) and any(contains_recipe(item, recipe_type) for item in value)

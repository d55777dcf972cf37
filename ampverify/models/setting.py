"""One declaration of a setting yields its validation, option, TOML key and row in the manual."""

import os
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import attrs

from ampverify.errors import InputError, require_within


class Setting(NamedTuple):
    """The declaration of one setting. `declare_setting` describes the fields."""

    default: Any
    description: str
    limits: tuple[float, float] | None
    choices: tuple[str, ...] | None
    value_type: type
    default_text: str
    metavar: str | None
    negation: str | None
    is_external: bool


def _validate_value(name: str, value: Any, setting: Setting) -> Any:
    """Return `value` as a built-in type, so that a NumPy scalar can be written to JSON."""
    if setting.limits is not None:
        number_type = Integral if setting.value_type is int else Real
        require_within(name, value, number_type, *setting.limits)
        return setting.value_type(value)
    if setting.choices is not None:
        if not isinstance(value, str) or value not in setting.choices:
            raise InputError(f"{name}={value!r} must be one of {', '.join(setting.choices)}")
        return str(value)
    if setting.value_type is bool:
        if getattr(value, "ndim", 0) or value not in (False, True):
            raise InputError(f"{name}={value!r} must be true or false")
        return bool(value)
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name}={value!r} must be a string")
    return os.fspath(value)


def declare_setting(
    default: Any,
    description: str,
    *,
    value_type: type = str,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
    default_text: str | None = None,
    metavar: str | None = None,
    negation: str | None = None,
    is_external: bool = False,
    convert: Callable[[str, Any], Any] | None = None,
) -> Any:
    """Declare a setting as a field of an attrs class.

    Parameters
    ----------
    default : object
        The default value, or an `attrs.Factory` that computes it. None makes the setting optional.
    description : str
        The sentences that the command's help and the manual show.
    value_type : type
        One of `str`, `int`, `float` and `bool`.
    limits : tuple of two numbers, optional
        The minimum and the maximum. An `int` or a `float` needs them.
    choices : tuple of str, optional
        The valid values of a string.
    default_text : str, optional
        The text that describes a computed default.
    metavar : str, optional
        The placeholder for the value in the command's help.
    negation : str, optional
        The name of the option that turns a `bool` off. The default is `no-` and the name.
    is_external : bool
        Whether the value refers to code, a file or the machine. A replay file never stores it.
    convert : callable, optional
        A function `convert(name, value)` that replaces the standard validation.

    Returns
    -------
    attrs field
        A field that raises `InputError` for an invalid value.

    Examples
    --------
    >>> import attrs
    >>> from ampverify.models import declare_setting
    >>> @attrs.frozen
    ... class Channel:
    ...     bits: int = declare_setting(3, "The resolution.", value_type=int, limits=(1, 16))
    >>> Channel(bits=0)
    Traceback (most recent call last):
    ampverify.errors.InputError: bits=0 must be an integer from 1 to 16
    """
    if value_type in (int, float) and limits is None:
        raise InputError(f"value_type={value_type.__name__} needs limits=(minimum, maximum)")
    default_text = default_text or str(default).lower()
    setting = Setting(
        default,
        description,
        limits,
        choices,
        value_type,
        default_text,
        metavar,
        negation,
        is_external,
    )

    def convert_value(value: Any, field: Any) -> Any:
        if value is None and default is None:
            return None
        if convert is not None:
            return convert(field.name, value)
        return _validate_value(field.name, value, setting)

    converter = attrs.Converter(convert_value, takes_field=True)
    return attrs.field(default=default, converter=converter, metadata={Setting: setting})


def list_settings(owner: type) -> dict[str, Setting]:
    """Return the settings that the attrs class `owner` declares, by name."""
    fields = attrs.fields(owner)
    return {field.name: field.metadata[Setting] for field in fields if Setting in field.metadata}

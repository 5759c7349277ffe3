"""Checking and tidying the values that users write. Each converter raises InputError."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath, PureWindowsPath
from typing import Any

from ci_matrix.errors import InputError, suggest
from ci_matrix.model import expressions

Converter = Callable[[Any], Any]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_LINE_BREAK = re.compile(r"[\n\t\x85\u2028\u2029]")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def wrong_type(value: object, wanted: str) -> InputError:
    shown = repr(value)
    shown = shown if len(shown) < 60 else f"a {type(value).__name__}"
    if isinstance(value, float):
        return InputError(
            f"must be {wanted}, not the number {shown}",
            hint="Put a version in quotes: as a number, 11.10 is the same as 11.1.",
        )
    if callable(value):
        return InputError(f"must be {wanted}, not a function", hint="Only matrix() takes functions.")
    return InputError(f"must be {wanted}, not {shown}")


def any_text(value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(value, "a string")
    value = value.replace("\r\n", "\n")
    if found := _CONTROL.search(value):
        raise InputError(f"holds the control character {found[0]!r}", hint="For backslashes, write r'...'.")
    return value


def text(value: object) -> str:
    """GitHub would evaluate `${{ }}` here, so it could not stay text."""
    checked = any_text(value)
    if "${{" in checked:
        raise InputError(
            "holds '${{', which works only in env, inputs, condition and a runner's label",
            hint="Put the expression in env, and use the variable.",
        )
    return checked


def live_text(offered: tuple[str, ...] | None) -> Converter:
    """A value in which expressions work, with the names that GitHub offers there."""

    def converter(value: object) -> str:
        checked = scalar_text(value)
        expressions.check_text(checked, offered)
        return checked

    return converter


def scalar_text(value: object) -> str:
    """Whole numbers and booleans become text."""
    return any_text(_scalar_as_text(value))


def plain_value(value: object) -> str:
    return text(_scalar_as_text(value))


def _scalar_as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int) else value


def not_blank(convert: Converter) -> Converter:
    def converter(value: object) -> str:
        checked: str = convert(value)
        if not checked.strip():
            raise InputError("is empty")
        return checked

    return converter


def one_line(convert: Converter) -> Converter:
    def converter(value: object) -> str:
        checked: str = not_blank(convert)(value).strip()
        if _LINE_BREAK.search(checked):
            raise InputError(f"must be one line without tabs, not {checked!r}")
        return checked

    return converter


line = one_line(text)
runner_label = one_line(live_text(expressions.IN_LABEL))


def matching(pattern: str, description: str) -> Converter:
    def converter(value: object) -> str:
        checked: str = line(value if isinstance(value, bool) else _scalar_as_text(value))
        if not re.fullmatch(pattern, checked):
            raise InputError(f"must be {description}, not {checked!r}")
        return checked

    return converter


def choice(*choices: str, **aliases: str) -> Converter:
    def converter(value: object) -> str:
        if not isinstance(value, str):
            raise wrong_type(value, f"one of {', '.join(choices)}")
        word = value.strip().lower()
        word = aliases.get(word, word)
        if word not in choices:
            raise InputError(f"cannot be {value!r}", hint=suggest(value, choices))
        return word

    return converter


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(value, "True or False")
    return value


def number(low: float, high: float, *, whole: bool = False) -> Converter:
    def converter(value: Any) -> Any:
        allowed = int if whole else int | float
        has_right_type = isinstance(value, allowed) and not isinstance(value, bool)
        if not has_right_type or not low <= value <= high:
            wanted = "whole number" if whole else "number"
            raise InputError(f"must be a {wanted} from {low:g} to {high:g}, not {value!r}")
        return value

    return converter


def relative_path(value: object) -> str:
    """A path or glob inside the checkout, with forward slashes."""
    if isinstance(value, PurePath):
        value = value.as_posix()
    path: str = line(value).replace("\\", "/")
    windows = PureWindowsPath(path.removeprefix("!"))
    if windows.anchor or ".." in windows.parts or windows.parts[:1] == ("~",):
        raise InputError(f"must be a path inside the checkout, not {path!r}")
    return path


def variable_name(value: object) -> str:
    if not isinstance(value, str) or not _VARIABLE.fullmatch(value):
        raise InputError(f"cannot have the key {value!r}", hint="Use letters, digits and underscores.")
    return value


def instance(kind: type, *, or_else: Converter | None = None) -> Converter:
    def converter(value: object) -> object:
        if isinstance(value, kind):
            return value
        if or_else is None:
            is_bare_script = kind.__name__ == "Step" and isinstance(value, str)
            hint = f"Write Step(run={value!r})." if is_bare_script else None
            raise InputError(wrong_type(value, f"a {kind.__name__}(...)").message, hint=hint)
        return or_else(value)

    return converter


def optional(convert: Converter) -> Converter:
    return lambda value: None if value is None else convert(value)


def many(convert: Converter) -> Converter:
    """A tuple, from one item or from lists of them, such as the result of matrix()."""

    def flatten(value: object) -> list[Any]:
        if isinstance(value, set | frozenset):
            raise InputError("must be a list: a set has no order, so the output would change between runs")
        if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
            return [leaf for item in value for leaf in flatten(item)]
        return [convert(value)]

    return lambda value: () if value is None else tuple(flatten(value))


def table(key: Converter, item: Converter) -> Converter:
    def converter(value: object) -> dict[str, Any]:
        if not isinstance(value, Mapping | None):
            raise wrong_type(value, "a dict")
        result: dict[str, Any] = {}
        for written_name, given in (value or {}).items():
            name = key(written_name)
            if name.lower() in map(str.lower, result):
                raise InputError(f"has the key {name!r} twice, in different letter case")
            try:
                result[name] = item(given)
            except InputError as error:
                raise InputError(f"at {name!r} {error.message}", hint=error.hint) from None
        return result

    return converter


def provider_data(value: object, as_text: Converter = any_text) -> object:
    """What passes through to a provider's file as it is: anything that YAML can hold."""
    if isinstance(value, Mapping):
        return {any_text(key): provider_data(item, as_text) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [provider_data(item, as_text) for item in value]
    return value if isinstance(value, bool | int | float | None) else as_text(value)


def github_data(value: object) -> object:
    """We do not know which names such a key is offered, but a malformed expression is wrong anywhere."""
    return provider_data(value, live_text(None))

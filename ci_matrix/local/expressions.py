"""GitHub's expression language, so that a local run can honour `condition` and `${{ }}` in env."""

import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from ci_matrix.errors import InputError
from ci_matrix.model.expressions import EMBEDDED

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|-?\d[\w.]*|[A-Za-z_][\w-]*|[=!<>]=|&&|\|\||\S)")
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CONSTANTS = {"true": True, "false": False, "null": None}
_STATUS = re.compile(r"(?i)\b(success|failure|always|cancelled)\s*\(")

Lazy = Callable[[], Any]


class ExpressionError(InputError):
    """It is malformed, or needs what only GitHub has."""


def holds(condition: str | None, contexts: Mapping[str, Any], *, failed: bool) -> bool:
    """As on GitHub, a condition that names no status also needs the job to be passing."""
    if failed and not _STATUS.search(re.sub(r"'[^']*'", "", condition or "")):
        return False
    return condition is None or _truthy(evaluate(condition, contexts, failed=failed))


def interpolate(text: str, contexts: Mapping[str, Any]) -> str:
    return EMBEDDED.sub(lambda found: _text(evaluate(found[1], contexts)), text)


def evaluate(expression: str, contexts: Mapping[str, Any], *, failed: bool = False) -> Any:
    try:
        return _Parser(expression, contexts, failed).whole()()
    except (ValueError, TypeError, IndexError) as error:
        raise ExpressionError(f"cannot evaluate {expression.strip()!r} here: {error}") from None


class _Parser:
    """Each rule gives a function, so that `&&` and `||` can leave their right side unevaluated."""

    def __init__(self, expression: str, contexts: Mapping[str, Any], failed: bool) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(expression))]
        self._contexts = contexts
        status = {"success": not failed, "failure": failed, "always": True, "cancelled": False}
        self._functions = _FUNCTIONS | {name: _constant(value) for name, value in status.items()}

    def whole(self) -> Lazy:
        value = self._binary()
        self._expect("")
        return value

    def _take(self, *tokens: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in tokens else None

    def _expect(self, token: str) -> None:
        if self._take(token) is None:
            raise ValueError(f"unexpected {self._tokens[-1] or 'end'}")

    def _binary(self, level: int = 0) -> Lazy:
        if level == len(_LEVELS):
            return self._unary()
        left = self._binary(level + 1)
        while symbol := self._take(*_LEVELS[level]):
            left = _combine(symbol, left, self._binary(level + 1))
        return left

    def _unary(self) -> Lazy:
        if self._take("!"):
            operand = self._unary()
            return lambda: not _truthy(operand())
        value = self._primary()
        while symbol := self._take(".", "["):
            value = _member(value, _constant(self._tokens.pop()) if symbol == "." else self._closed_by("]"))
        return value

    def _closed_by(self, token: str) -> Lazy:
        value = self._binary()
        self._expect(token)
        return value

    def _primary(self) -> Lazy:
        token = self._tokens.pop()
        if token == "(":
            return self._closed_by(")")
        if token.startswith("'"):
            return _constant(token[1:-1].replace("''", "'"))
        if re.match(r"-?\d", token):
            return _constant(_number(token))
        if self._take("("):
            return self._call(token)
        known = {**self._contexts, **_CONSTANTS}
        if token.lower() not in known:
            raise ValueError(f"{token or 'the end'} is not available")
        return _constant(known[token.lower()])

    def _call(self, name: str) -> Lazy:
        if not (function := self._functions.get(name.lower())):
            raise ValueError(f"{name}() is not available")
        arguments = [] if self._tokens[-1] == ")" else [self._binary()]
        while self._take(","):
            arguments.append(self._binary())
        self._expect(")")
        return lambda: function(*(argument() for argument in arguments))


def _constant(value: Any) -> Lazy:
    return lambda: value


def _combine(symbol: str, left: Lazy, right: Lazy) -> Lazy:
    if symbol in _COMPARISONS:
        return lambda: _compare(symbol, left(), right())
    return lambda: value if _truthy(value := left()) == (symbol == "||") else right()


def _member(owner: Lazy, key: Lazy) -> Lazy:
    def look_up() -> Any:
        value, name = owner(), key()
        if isinstance(value, Mapping):
            return next((item for each, item in value.items() if each.lower() == _text(name).lower()), None)
        if isinstance(value, list) and name == "*":
            raise ValueError("the .* filter is not available")
        return value[int(name)] if isinstance(value, list) and 0 <= _number(name) < len(value) else None

    return look_up


def _compare(symbol: str, left: Any, right: Any) -> bool:
    convert: Callable[[Any], Any] = str.upper if isinstance(left, str) and isinstance(right, str) else _number
    return bool(_COMPARISONS[symbol](convert(left), convert(right)))


def _number(value: Any) -> float:
    try:
        return float(int(value, 16) if str(value).startswith("0x") else 0 if value in (None, "") else value)
    except (ValueError, TypeError):
        return math.nan


def _truthy(value: Any) -> bool:
    return isinstance(value, list | Mapping) or (bool(value) and value == value)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_compare("==", item, part) for item in whole)
    return _text(part).lower() in _text(whole).lower()


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda whole, part: _text(whole).lower().startswith(_text(part).lower()),
    "endswith": lambda whole, part: _text(whole).lower().endswith(_text(part).lower()),
    "format": lambda template, *values: _text(template).format(*map(_text, values)),
    "join": lambda items, glue=",": glue.join(map(_text, items)) if isinstance(items, list) else _text(items),
    "fromjson": lambda text: json.loads(_text(text)),
    "tojson": lambda value: json.dumps(value, indent=2),
}

"""The value of an expression, by GitHub's rules, from the contexts that are known here."""

import json
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ci_matrix.errors import InputError
from ci_matrix.model.expressions import (
    EMBEDDED,
    STATUS_FUNCTIONS,
    Call,
    Constant,
    Context,
    Expression,
    Member,
    Operation,
    parse,
    parts_of,
)

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class ExpressionError(InputError):
    """It needs what only GitHub knows."""


def holds(condition: str | None, contexts: Mapping[str, Any], *, failed: bool) -> bool:
    """Whether a condition holds. As on GitHub, one that names no status also needs a passing job."""
    if condition is None:
        return not failed
    calls = [part for part in parts_of(parse(condition)) if isinstance(part, Call)]
    functions = {call.function.lower() for call in calls}
    if failed and functions.isdisjoint(STATUS_FUNCTIONS):
        return False
    return is_truthy(evaluate(condition, contexts, failed=failed))


def interpolate(text: str, contexts: Mapping[str, Any]) -> str:
    return EMBEDDED.sub(lambda found: as_text(evaluate(found[1], contexts)), text)


def evaluate(expression: str, contexts: Mapping[str, Any], *, failed: bool = False) -> Any:
    parsed = parse(expression)
    try:
        return _Evaluator(contexts, failed).value_of(parsed)
    except ExpressionError as error:
        raise ExpressionError(f"cannot evaluate {expression.strip()!r} here: {error}") from None
    except (ValueError, LookupError) as error:  # bad JSON, or a bad template for format()
        raise InputError(f"the expression {expression.strip()!r} fails: {error}") from None


def value_of(expression: Expression, contexts: Mapping[str, Any]) -> Any:
    """Evaluate an expression that is already parsed. Errors are not reworded."""
    return _Evaluator(contexts, failed=False).value_of(expression)


class _Filtered(list[Any]):
    """What a `*` gave. A member of it is taken from each item."""


@dataclass(frozen=True)
class _Evaluator:
    contexts: Mapping[str, Any]
    failed: bool

    def value_of(self, expression: Expression) -> Any:
        match expression:
            case Constant(value):
                return value
            case Context(name):
                if name.lower() not in self.contexts:
                    raise ExpressionError(f"{name} is not available")
                return self.contexts[name.lower()]
            case Member(owner, None):
                return _filter(self.value_of(owner))
            case Member(owner, key) if key:
                return _member(self.value_of(owner), self.value_of(key))
            case Call(function, arguments):
                return self._call(function, arguments)
            case Operation(symbol, operands):
                return self._operate(symbol, operands)

    def _operate(self, symbol: str, operands: tuple[Expression, ...]) -> Any:
        if symbol == "!":
            return not is_truthy(self.value_of(operands[0]))
        if symbol in _COMPARISONS:
            return _compare(symbol, *map(self.value_of, operands))
        stops_at = symbol == "||"  # `||` gives its first true operand, and `&&` its first false one.
        for operand in operands:
            value = self.value_of(operand)
            if is_truthy(value) == stops_at:
                break
        return value

    def _call(self, function: str, arguments: tuple[Expression, ...]) -> Any:
        name = function.lower()
        if name in STATUS_FUNCTIONS:
            statuses = {
                "success": not self.failed,
                "failure": self.failed,
                "always": True,
                "cancelled": False,
            }
            return statuses[name]
        if name == "case":
            return self._case(arguments)
        if name not in _FUNCTIONS:
            raise ExpressionError(f"{function}() is not available")
        return _FUNCTIONS[name](*map(self.value_of, arguments))

    def _case(self, arguments: tuple[Expression, ...]) -> Any:
        *pairs, default = arguments
        for condition, result in zip(pairs[::2], pairs[1::2], strict=True):
            is_met = self.value_of(condition)
            if not isinstance(is_met, bool):
                raise ValueError("each condition of case() must be true or false")
            if is_met:
                return self.value_of(result)
        return self.value_of(default)


def is_truthy(value: Any) -> bool:
    if isinstance(value, float) and math.isnan(value):
        return False
    return isinstance(value, list | Mapping) or bool(value)


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)


def _filter(owner: Any) -> _Filtered:
    if isinstance(owner, _Filtered):
        return _Filtered(item for each in owner for item in _filter(each))
    if isinstance(owner, Mapping):
        return _Filtered(owner.values())
    return _Filtered(owner if isinstance(owner, list) else ())


def _member(owner: Any, key: Any) -> Any:
    if isinstance(owner, _Filtered):
        members = (_member(item, key) for item in owner)
        return _Filtered(member for member in members if member is not None)
    if isinstance(owner, Mapping):
        wanted = as_text(key).lower()
        return next((owner[name] for name in owner if name.lower() == wanted), None)
    if isinstance(owner, list) and 0 <= _number(key) < len(owner):
        return owner[int(_number(key))]
    return None


def _compare(symbol: str, left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return bool(_COMPARISONS[symbol](left.upper(), right.upper()))
    return bool(_COMPARISONS[symbol](_number(left), _number(right)))


def _number(value: Any) -> float:
    if value in (None, ""):
        return 0
    try:
        return float(int(value, 16) if str(value).startswith("0x") else value)
    except (ValueError, TypeError):
        return math.nan


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_compare("==", item, part) for item in whole)
    return as_text(part).lower() in as_text(whole).lower()


def _join(items: Any, separator: Any = ",") -> str:
    if not isinstance(items, list):
        return as_text(items)
    return as_text(separator).join(map(as_text, items))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda whole, part: as_text(whole).lower().startswith(as_text(part).lower()),
    "endswith": lambda whole, part: as_text(whole).lower().endswith(as_text(part).lower()),
    "format": lambda template, *values: as_text(template).format(*map(as_text, values)),
    "join": _join,
    "fromjson": lambda text: json.loads(as_text(text)),
    "tojson": lambda value: json.dumps(value, indent=2),
}

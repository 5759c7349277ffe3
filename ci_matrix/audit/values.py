"""Expressions, evaluated as far as the files allow. What only a run can tell becomes UNKNOWN."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from ci_matrix.audit.documents import Place, Text
from ci_matrix.errors import InputError
from ci_matrix.model.evaluation import ExpressionError, as_text, is_truthy, value_of
from ci_matrix.model.expressions import EMBEDDED, Expression, Operation, parse

# A character that YAML forbids, so it marks the unknown stretch of a longer text too.
UNKNOWN = "\0"
LONGEST_VALUE = 20_000

Contexts = Mapping[str, Any]


class Known(Mapping[str, Any]):
    """A context that refuses to give an unknown value. If it is `partial`, so is any name that it lacks."""

    def __init__(self, values: Mapping[str, Any], *, partial: bool = False) -> None:
        self._values = values
        self._partial = partial

    def __getitem__(self, name: str) -> Any:
        value = self._values[name]
        if is_unknown(value):
            raise ExpressionError(f"{name} is known only in a run")
        return Known(value) if isinstance(value, dict) else value

    def __iter__(self) -> Iterator[str]:
        yield from self._values
        if self._partial:
            raise ExpressionError("the rest is known only in a run")

    def __len__(self) -> int:
        return len(self._values)


def is_unknown(value: Any) -> bool:
    return isinstance(value, str) and UNKNOWN in value


def resolve(value: Any, contexts: Contexts) -> Any:
    """The value with its expressions evaluated. One that stands alone may give a list or a mapping."""
    if isinstance(value, dict):
        return {key: resolve(item, contexts) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve(item, contexts) for item in value]
    if not isinstance(value, Text) or "${{" not in value:
        return value
    if alone := EMBEDDED.fullmatch(value.strip()):
        return _placed(_evaluate(alone[1], contexts), value.place)
    return fill(value, contexts)


def fill(text: Text, contexts: Contexts) -> Text:
    """The text with its expressions evaluated."""
    if "${{" not in text:
        return text
    pieces = EMBEDDED.split(text)
    values = [_evaluate(expression, contexts) for expression in pieces[1::2]]
    texts = []
    for value in values:
        is_collection = isinstance(value, list | Mapping)
        texts.append(UNKNOWN if is_collection else as_text(value))
    pieces[1::2] = texts
    filled = "".join(pieces)
    parts = [value for value in values if isinstance(value, Text)]
    return Text(filled if len(filled) <= LONGEST_VALUE else UNKNOWN, text.place, parts)


def as_placed_text(value: Any, place: Place) -> Text:
    """A resolved value as a step sees it. `place` serves for one that has none of its own."""
    if isinstance(value, Text):
        return value
    return Text(UNKNOWN if isinstance(value, list | dict) else as_text(value), place)


def truth(condition: Any, contexts: Contexts) -> bool | None:
    """Whether an `if` holds while all goes well. None when that depends on the run."""
    if not isinstance(condition, str):
        return condition is None or bool(condition)
    alone = EMBEDDED.fullmatch(condition.strip())
    expression = _parse(alone[1] if alone else str(condition))
    return _truth(expression, contexts) if expression else None


def _truth(expression: Expression, contexts: Contexts) -> bool | None:
    """One known operand can decide `&&` or `||`, whatever the others are."""
    match expression:
        case Operation("!", (operand,)):
            inner = _truth(operand, contexts)
            return None if inner is None else not inner
        case Operation("&&" | "||" as operator, operands):
            decisive = operator == "||"
            outcomes = [_truth(operand, contexts) for operand in operands]
            if decisive in outcomes:
                return decisive
            return None if None in outcomes else not decisive
    value = _value(expression, contexts)
    return None if is_unknown(value) else is_truthy(value)


@lru_cache(maxsize=4096)
def _parse(text: str) -> Expression | None:
    try:
        return parse(text)
    except InputError:
        return None


def _evaluate(text: str, contexts: Contexts) -> Any:
    expression = _parse(text)
    return _value(expression, contexts) if expression else UNKNOWN


def _value(expression: Expression, contexts: Contexts) -> Any:
    try:
        return value_of(expression, contexts)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return UNKNOWN


def _placed(value: Any, place: Place) -> Any:
    """What `fromJSON` or `format` made is placed at the expression."""
    try:
        if isinstance(value, Mapping):
            return {key: _placed(value[key], place) for key in value}
        if isinstance(value, list):
            return [_placed(item, place) for item in value]
    except (ExpressionError, RecursionError):
        return Text(UNKNOWN, place)
    if value is None or isinstance(value, Text | bool) or value == 0:
        return value
    text = as_text(value)
    return Text(text if len(text) <= LONGEST_VALUE else UNKNOWN, place)

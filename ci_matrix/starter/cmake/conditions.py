"""The conditions of if() and while(). One that cannot be decided is None."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import re2

from ci_matrix.starter.cmake.syntax import Argument
from ci_matrix.starter.cmake.variables import Variables
from ci_matrix.starter.recipe import UNKNOWN
from ci_matrix.system.text import numbers

Truth = bool | None

_ORDERS = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}
_BINARY = {
    *(prefix + name for prefix in ("", "STR", "VERSION_") for name in _ORDERS),
    *("MATCHES", "IN_LIST", "PATH_EQUAL", "IS_NEWER_THAN"),
}
_NUMBER = re.compile(r"-?\d+(\.\d*)?")
_FALSE = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND")
_TRUE = ("1", "ON", "YES", "TRUE", "Y")


def is_true(value: str) -> Truth:
    if UNKNOWN in value:
        return None
    return value.upper() not in _FALSE and not value.endswith("-NOTFOUND")


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    """With RE2, so that no pattern of the project's takes long. None if it does not compile."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None


class Condition:
    """`questions` answers the tests of one word, such as EXISTS and TARGET."""

    def __init__(
        self, words: list[Argument], variables: Variables, questions: Mapping[str, Callable[[str], Truth]]
    ) -> None:
        self._pending = words[::-1]
        self._variables = variables
        self._questions = questions

    def evaluate(self) -> Truth:
        """CMake gives AND and OR the same precedence."""
        result = self._operand()
        while joiner := self._take("AND", "OR"):
            sides = (result, self._operand())
            deciding = joiner == "OR"
            if deciding in sides:
                result = deciding
            elif None in sides:
                result = None
            else:
                result = not deciding
        return result

    def _take(self, *keywords: str) -> str | None:
        if not self._pending:
            return None
        word = self._pending[-1]
        if word.kind != "plain" or word.text not in keywords:
            return None
        self._pending.pop()
        return word.text

    def _operand(self) -> Truth:
        if self._take("NOT"):
            inner = self._operand()
            return None if inner is None else not inner
        if self._take("("):
            inner = self.evaluate()
            self._take(")")
            return inner
        if not self._pending or self._pending[-1] in (("AND", "plain"), ("OR", "plain"), (")", "plain")):
            return False
        if question := self._take(*self._questions):
            subject = self._pending.pop().text if self._pending else ""
            return None if UNKNOWN in subject else self._questions[question](subject)
        left = self._pending.pop()
        comparison = self._take(*_BINARY)
        if comparison and self._pending:
            return self._compare(self._value(left), comparison, self._pending.pop())
        return self._truth_of(left)

    def _value(self, word: Argument) -> str:
        value = self._variables.get_for_condition(word.text) if word.kind == "plain" else None
        return word.text if value is None else value

    def _truth_of(self, word: Argument) -> Truth:
        if _NUMBER.fullmatch(word.text):
            return float(word.text) != 0
        if word.text.upper() in _TRUE:
            return True
        if word.kind == "plain":
            return is_true(self._variables.get_for_condition(word.text) or "")
        return None if UNKNOWN in word.text else False

    def _compare(self, left: str, comparison: str, word: Argument) -> Truth:
        right = word.text if comparison == "MATCHES" else self._value(word)
        if UNKNOWN in left + right:
            return None
        if comparison == "IN_LIST":
            return left in self._variables.items(word.text)
        if comparison == "MATCHES":
            return self._matches(left, right)
        if comparison.startswith("VERSION_"):
            order = _ORDERS[comparison.removeprefix("VERSION_")]
            return bool(order(version_key(left), version_key(right)))
        if comparison.startswith("STR"):
            order = _ORDERS[comparison.removeprefix("STR")]
            return bool(order(left, right))
        if comparison not in _ORDERS:
            return None
        first = _NUMBER.match(left)
        second = _NUMBER.match(right)
        if not first or not second:
            return False
        order = _ORDERS[comparison]
        return bool(order(float(first[0]), float(second[0])))

    def _matches(self, text: str, pattern: str) -> Truth:
        compiled = compile_pattern(pattern)
        if compiled is None:
            return None
        found = compiled.search(text)
        if not found:
            return False
        groups = [found.group(0), *found.groups()]
        for index, group in enumerate(groups):
            self._variables.set(f"CMAKE_MATCH_{index}", group or "")
        return True


def version_key(text: str) -> tuple[int, ...]:
    padded = (*numbers(text[:100]), 0, 0, 0, 0)
    return padded[:4]

"""The preprocessor's arithmetic, on tokens whose macros are already expanded, with unknown values."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

_BITS = 64
_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]{0,19})(u?l{0,2}|l{1,2}u|u?i64)")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_SPELT_OUT = {
    "and": "&&",
    "or": "||",
    "not": "!",
    "not_eq": "!=",
    "bitand": "&",
    "bitor": "|",
    "xor": "^",
    "compl": "~",
    "true": "1",
    "false": "0",
}
KEYWORDS = frozenset(_SPELT_OUT)


def _divide(left: int, right: int) -> int:
    """C rounds toward zero."""
    quotient = abs(left) // abs(right)
    has_same_sign = (left < 0) == (right < 0)
    return quotient if has_same_sign else -quotient


_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * _divide(left, right),
}


class _Number(NamedTuple):
    value: int
    unsigned: bool = False


_Value = _Number | None  # None is unknown


def truth_of(words: Sequence[str]) -> bool | None:
    """Evaluate a condition. Return None if it depends on a name that is left, or is no expression."""
    parser = _Parser([_SPELT_OUT.get(word, word) for word in reversed(words)])
    try:
        value = parser.conditional()
    except (SyntaxError, RecursionError):
        return None
    return None if parser.rest or value is None else value.value != 0


class _Parser:
    def __init__(self, rest: list[str]) -> None:
        self.rest = rest  # the next word is last

    def conditional(self) -> _Value:
        condition = self._binary(1)
        if self.rest[-1:] != ["?"]:
            return condition
        self.rest.pop()
        first = self.conditional()
        self._expect(":")
        return _choose(condition, first, self.conditional())

    def _binary(self, lowest: int) -> _Value:
        left = self._operand()
        while self.rest:
            level = _PRECEDENCE.get(self.rest[-1], 0)
            if level < lowest:
                break
            symbol = self.rest.pop()
            left = _combine(symbol, left, self._binary(level + 1))
        return left

    def _operand(self) -> _Value:
        word = self.rest.pop() if self.rest else ""
        if word == "(":
            value = self.conditional()
            self._expect(")")
            return value
        if word in ("!", "~", "-", "+"):
            return _unary(word, self._operand())
        if not re.match(r"[\w$']", word):
            raise SyntaxError
        return _literal(word)

    def _expect(self, word: str) -> None:
        if not self.rest or self.rest.pop() != word:
            raise SyntaxError


def _literal(word: str) -> _Value:
    if re.fullmatch(r"'[ -&(-\[\]-~]'", word):
        return _Number(ord(word[1]))
    match = _INTEGER.fullmatch(word.lower().replace("'", ""))
    if not match or not word[0].isdigit():
        return None
    digits, suffix = match.groups()
    is_octal = digits.isdigit() and digits.startswith("0")
    value = int(digits, 8 if is_octal else 0)
    return _wrap(value, unsigned="u" in suffix or value >= 2 ** (_BITS - 1))


def _wrap(value: int, unsigned: bool) -> _Number:
    lowest = 0 if unsigned else -(1 << (_BITS - 1))
    return _Number((value - lowest) % (1 << _BITS) + lowest, unsigned)


def _unary(symbol: str, operand: _Value) -> _Value:
    if operand is None:
        return None
    if symbol == "!":
        return _Number(int(operand.value == 0))
    results = {"~": ~operand.value, "-": -operand.value, "+": operand.value}
    return _wrap(results[symbol], operand.unsigned)


def _combine(symbol: str, left: _Value, right: _Value) -> _Value:
    if symbol in ("&&", "||"):
        decisive = symbol == "||"
        for side in (left, right):
            if side is not None and bool(side.value) == decisive:
                return _Number(int(decisive))
        if left is None or right is None:
            return None
        return _Number(int(not decisive))
    return None if left is None or right is None else _calculate(symbol, left, right)


def _calculate(symbol: str, left: _Number, right: _Number) -> _Value:
    is_shift = symbol in ("<<", ">>")
    if is_shift and not 0 <= right.value < _BITS:
        return None
    if symbol in ("/", "%") and right.value == 0:
        return None
    unsigned = left.unsigned or (right.unsigned and not is_shift)
    operands = _wrap(left.value, unsigned).value, _wrap(right.value, unsigned).value
    if symbol in _COMPARISONS:
        return _Number(int(_COMPARISONS[symbol](*operands)))
    return _wrap(_OPERATIONS[symbol](*operands), unsigned)


def _choose(condition: _Value, first: _Value, second: _Value) -> _Value:
    if condition is None:
        return first if first == second else None
    chosen, other = (first, second) if condition.value else (second, first)
    if chosen is None or (other is None and chosen.value < 0):  # the other side could make it unsigned
        return None
    return _wrap(chosen.value, chosen.unsigned or bool(other and other.unsigned))

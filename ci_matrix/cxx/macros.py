"""Judging one `#if` when only some macros are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from ci_matrix.cxx.arithmetic import KEYWORDS, truth_of
from ci_matrix.cxx.tokens import Directive, Macro, tokenize

MAX_WORDS = 20_000


class Fact(Enum):
    UNDEFINED = "undefined"
    DEFINED = "defined, with a value that is not known"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Definition:
    body: tuple[str, ...]
    parameters: tuple[str, ...] | None = None

    @classmethod
    def of(cls, macro: Macro) -> "Definition":
        return cls(tuple(token.text for token in macro.body), macro.parameters)

    @classmethod
    def from_text(cls, text: str) -> "Definition":
        return cls(tuple(token.text for token in tokenize(text)))


Meaning = Definition | Fact
Macros = Mapping[str, Meaning]  # a name that is absent is unknown


@dataclass(frozen=True)
class Verdict:
    holds: bool | None
    unknown: frozenset[str] = frozenset()  # the macros that keep it from being known

    def __and__(self, other: "Verdict") -> "Verdict":
        if False in (self.holds, other.holds):
            return NO
        return YES if self.holds and other.holds else Verdict(None, self.unknown | other.unknown)

    def __or__(self, other: "Verdict") -> "Verdict":
        return ~(~self & ~other)

    def __invert__(self) -> "Verdict":
        return self if self.holds is None else Verdict(not self.holds)


YES, NO = Verdict(True), Verdict(False)


def judge(directive: Directive, macros: Macros) -> Verdict:
    """Whether the directive's own condition holds, whatever the branches before it."""
    if directive.name == "else":
        return YES
    words = [token.text for token in directive.tokens]
    if directive.name.endswith("def"):
        words = ["defined", *words[:1]]
    if directive.name.endswith("ndef"):
        words.insert(0, "!")
    try:
        expanded = _Expander(macros).expand(words, frozenset())
    except (SyntaxError, RecursionError):
        return Verdict(None)
    holds = truth_of(expanded)
    if holds is not None:
        return Verdict(holds)
    names = frozenset(word for word in expanded if word.isidentifier())
    return Verdict(None, unknown=names - KEYWORDS)


class _Expander:
    """Leaves an unknown macro's name in the place of its value. Raises SyntaxError to give up."""

    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._words_left = MAX_WORDS

    def expand(self, words: Sequence[str], active: frozenset[str]) -> list[str]:
        self._words_left -= len(words)
        if self._words_left < 0:
            raise SyntaxError
        rest = list(reversed(words))  # The next word is the last, where taking it is cheap.
        done = []
        while rest:
            word = rest.pop()
            if word == "defined":
                done.append(self._defined(rest))
            elif word.isidentifier() and word not in KEYWORDS:
                done.extend(self._name(word, rest, active))
            else:
                done.append(word)
        return done

    def _defined(self, rest: list[str]) -> str:
        if not rest:
            raise SyntaxError
        if rest[-1] == "(":
            arguments = _take_arguments(rest)
            operand = arguments[0]
        else:
            operand = [rest.pop()]
        if len(operand) != 1 or not operand[0].isidentifier():
            raise SyntaxError
        name = operand[0]
        meaning = self._macros.get(name, Fact.UNKNOWN)
        if meaning is Fact.UNKNOWN:
            return name
        return "0" if meaning is Fact.UNDEFINED else "1"

    def _name(self, name: str, rest: list[str], active: frozenset[str]) -> list[str]:
        meaning = Fact.UNDEFINED if name in active else self._macros.get(name, Fact.UNKNOWN)
        is_called = rest[-1:] == ["("]
        if isinstance(meaning, Fact):
            if is_called:
                _take_arguments(rest)
            return ["0" if meaning is Fact.UNDEFINED and not is_called else name]
        if meaning.parameters is None:
            if is_called and len(meaning.body) == 1:  # It is an alias of a macro that takes arguments.
                return self._name(meaning.body[0], rest, active | {name})
            return self.expand(meaning.body, active | {name})
        if not is_called:
            return [name]
        body = self._substitute(meaning, _take_arguments(rest), active)
        return self.expand(body, active | {name})

    def _substitute(self, macro: Definition, arguments: list[list[str]], active: frozenset[str]) -> list[str]:
        parameters = macro.parameters or ()
        is_variadic = any("..." in parameter for parameter in parameters)
        expected = max(len(parameters), 1)  # `F()` has one argument, which is empty.
        if "#" in macro.body or is_variadic or len(arguments) != expected:
            raise SyntaxError
        given = dict(zip(parameters, arguments, strict=False))
        words: list[str] = []
        padded = ("", *macro.body, "")
        for place in range(len(macro.body)):
            before, word, after = padded[place : place + 3]
            if "##" not in (before, word, after):
                expanded = self.expand(given[word], active) if word in given else [word]
                words.extend(expanded)
            elif word != "##":
                _paste(words, given.get(word, [word]), onto_last=before == "##")
        return words


def _paste(words: list[str], new: list[str], *, onto_last: bool) -> None:
    if not new or (onto_last and not words):
        raise SyntaxError
    if onto_last:
        words[-1] += new[0]
        words.extend(new[1:])
    else:
        words.extend(new)


def _take_arguments(rest: list[str]) -> list[list[str]]:
    rest.pop()
    arguments: list[list[str]] = [[]]
    depth = 0
    while rest:
        word = rest.pop()
        if word == ")" and depth == 0:
            return arguments
        if word == "(":
            depth += 1
        elif word == ")":
            depth -= 1
        if word == "," and depth == 0:
            arguments.append([])
        else:
            arguments[-1].append(word)
    raise SyntaxError

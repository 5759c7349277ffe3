"""Follows C++ control flow, carrying the launches that still wait for a check."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise

from ci_matrix.cxx.brackets import Group, Item, is_name, opens_lambda, opens_launch, text_at


@dataclass(frozen=True, order=True)
class Launch:
    line: int
    offset: int
    kernel: str


Waiting = frozenset[Launch]
NONE_WAITING: Waiting = frozenset()
_TRACER = Launch(0, -1, "")  # sent round a loop, to see whether a check stops it
# A macro that brings its own semicolon leaves one of these as the only sign that a statement has ended.
_STARTERS = frozenset(["if", "else", "for", "while", "do", "switch", "case", "try", "return"])
_TYPES = ("class", "struct")
_ATTRIBUTES = ("__attribute__", "__declspec", "__launch_bounds__", "alignas", "decltype")


@dataclass
class _Frame:
    """The function being read, and the launches that are in mid-jump, by the keyword that they took."""

    in_function: bool
    jumps: dict[str, set[Launch]] = field(default_factory=dict)
    at_switch: Waiting = NONE_WAITING
    has_default: bool = False


def _after_optional(word: str, items: Sequence[Item], at: int) -> int:
    return at + 1 if text_at(items, at) == word else at


def _is_endless(items: Sequence[Item], at: int) -> bool:
    header = items[at] if text_at(items, at) == "(" else None
    if not isinstance(header, Group):
        return False
    words = " ".join(item.text for item in header.items)
    return words in ("true", "1") or "; ;" in words


def _function_name(header: Sequence[str]) -> str:
    """The word before the first parenthesis that is not an attribute's."""
    names = (before for before, word in pairwise(header) if word == "(" and before not in _ATTRIBUTES)
    return next(names, "")


class StatementWalker(ABC):
    """Each statement method takes the index after its keyword, and gives the index after its end."""

    def __init__(self) -> None:
        self.waiting = NONE_WAITING
        self.unchecked: set[Launch] = set()
        self._frame = _Frame(in_function=False)
        self._in_second_turn = False  # nested loops would otherwise double the work at each level

    @abstractmethod
    def expression(self, items: Sequence[Item], *, is_statement: bool = False) -> None:
        """Update `waiting` and `unchecked` for the launches and checks among `items`."""

    @abstractmethod
    def function(self, name: str, items: Sequence[Item]) -> None:
        """Read a function's body, and update `unchecked`."""

    def body(
        self, items: Sequence[Item], *, in_function: bool = True, waiting: Waiting = NONE_WAITING
    ) -> Waiting:
        """Read a function or lambda apart from its surroundings; gives what waits when it ends."""
        outer_waiting = self.waiting
        outer_frame = self._frame
        self.waiting = waiting
        self._frame = _Frame(in_function)
        self.block(items)
        still_waiting = self.waiting.union(*self._frame.jumps.values())
        self.waiting = outer_waiting
        self._frame = outer_frame
        return still_waiting

    def block(self, items: Sequence[Item]) -> None:
        at = 0
        while at < len(items):
            at = self._statement(items, at)

    def _statement(self, items: Sequence[Item], at: int) -> int:
        at = self._labels(items, at)
        match word := text_at(items, at):
            case "if":
                return self._if(items, at + 1)
            case "for" | "while" if _is_endless(items, at + 1):
                return self._endless_loop(items, self._condition(items, at + 1))
            case "for" | "while":
                return self._loop(items, self._condition(items, at + 1), may_skip=True)
            case "do":
                return self._loop(items, at + 1, may_skip=False)
            case "switch":
                return self._switch(items, at + 1)
            case "break" | "continue" | "goto" | "return" | "throw":
                return self._jump(word, items, at + 1)
            case "else" | "try" | "":
                return at + 1
        return self._simple(items, at)

    def _labels(self, items: Sequence[Item], at: int) -> int:
        while text_at(items, at) == "case" or (is_name(items, at) and text_at(items, at + 1) == ":"):
            if items[at].text in ("case", "default"):
                self.waiting |= self._frame.at_switch
                self._frame.has_default |= items[at].text == "default"
            else:
                self.waiting |= self._frame.jumps.pop("goto", NONE_WAITING)
            while text_at(items, at) not in (":", ""):
                at += 1
            at += 1
        return at

    def _condition(self, items: Sequence[Item], at: int) -> int:
        at = _after_optional("constexpr", items, at)
        if text_at(items, at) != "(":
            return at
        self.expression(items[at : at + 1])
        return at + 1

    def _if(self, items: Sequence[Item], at: int) -> int:
        after_branches: set[Launch] = set()
        while True:
            at = self._condition(items, at)
            otherwise = self.waiting
            at = self._statement(items, at)
            after_branches |= self.waiting
            self.waiting = otherwise
            if (text_at(items, at), text_at(items, at + 1)) != ("else", "if"):
                break
            at += 2
        if text_at(items, at) == "else":
            at = self._statement(items, at + 1)
        self.waiting |= after_branches
        return at

    def _loop(self, items: Sequence[Item], at: int, *, may_skip: bool) -> int:
        skipped = self.waiting if may_skip else NONE_WAITING
        with self._target_of("break"), self._target_of("continue"):
            at = self._statement(items, at)
        self.waiting |= skipped
        if not may_skip and text_at(items, at) == "while":
            at = self._condition(items, at + 1)
            at = _after_optional(";", items, at)
        return at

    def _endless_loop(self, items: Sequence[Item], at: int) -> int:
        """It is never skipped, and what waits at its end may be checked at the top of the next turn."""
        with self._target_of("break"):
            with self._target_of("continue"):
                end = self._statement(items, at)
            if self.waiting and not self._in_second_turn:
                self.waiting = self._second_turn(items, at)
        return end

    def _second_turn(self, items: Sequence[Item], at: int) -> Waiting:
        """Gives those that wait, unless the turn checks them. As after any loop, a check may still follow."""
        carried = self.waiting
        reported = self.unchecked
        self.waiting = carried | {_TRACER}
        self.unchecked = set()
        self._in_second_turn = True
        with self._target_of("continue"):
            self._statement(items, at)
        meets_no_check = _TRACER in self.waiting | self.unchecked
        self.unchecked = reported
        self._in_second_turn = False
        for keyword in self._frame.jumps:
            self._frame.jumps[keyword] -= {_TRACER}
        return carried if meets_no_check else NONE_WAITING

    def _switch(self, items: Sequence[Item], at: int) -> int:
        at = self._condition(items, at)
        frame = self._frame
        outer = frame.at_switch, frame.has_default
        frame.at_switch = self.waiting
        frame.has_default = False
        with self._target_of("break"):
            at = self._statement(items, at)
        if not frame.has_default:
            self.waiting |= frame.at_switch
        frame.at_switch, frame.has_default = outer
        return at

    @contextmanager
    def _target_of(self, keyword: str) -> Iterator[None]:
        outer = self._frame.jumps.pop(keyword, set())
        yield
        self.waiting |= self._frame.jumps.get(keyword, NONE_WAITING)
        self._frame.jumps[keyword] = outer

    def _jump(self, keyword: str, items: Sequence[Item], at: int) -> int:
        end = at
        while text_at(items, end) not in (";", ""):
            end += 1
        self.expression(items[at:end])
        if keyword != "throw":  # that path already reports a failure
            self._frame.jumps.setdefault(keyword, set()).update(self.waiting)
        self.waiting = NONE_WAITING
        return end + 1

    def _simple(self, items: Sequence[Item], start: int) -> int:
        """An expression, a declaration, or a header with its braces."""
        is_expression = False
        in_initialisers = False  # of a constructor
        at = start
        while at < len(items):
            item = items[at]
            word = item.text
            if word == ";" or (at > start and word in _STARTERS):
                break
            before = text_at(items, at - 1)
            if word == "{" and isinstance(item, Group):
                initialises_a_member = in_initialisers and before not in ("(", "{", ".")
                is_value = is_expression or before == "=" or initialises_a_member
                if not is_value:
                    self._braces(items[start:at], item.items)
                    return at + 1
            if opens_lambda(items, at) or opens_launch(items, at):
                is_expression = True
            if word == ":" and before in ("(", "noexcept") and items[start].text not in _TYPES:
                in_initialisers = True
            at += 1
        self.expression(items[start:at], is_statement=True)
        return _after_optional(";", items, at)

    def _braces(self, header: Sequence[Item], inside: Sequence[Item]) -> None:
        words = [item.text for item in header]
        self.expression(header)
        # Within a function, `FOR_EACH(x) { ... }` is a loop.
        is_macro_loop = self._frame.in_function and "(" in words and words.index("(") == 1
        if words[:1] == ["catch"]:
            self.waiting |= self.body(inside)
        elif "(" not in words or is_macro_loop:
            self.block(inside)
        elif "namespace" in words or (words[-1] != "(" and words[0] in _TYPES):
            self.unchecked |= self.body(inside, in_function=False)
        else:
            self.function(_function_name(words), inside)

"""A C++ tokenizer that accepts any text, in linear time."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

_SPLICE = re.compile(r"\\[ \t]*\n")
# As in the compilers, a quote that is never closed takes the rest of its line, and a comment the file.
COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
STRING = r"""
    (?:u8|[uUL])?(?:
          R"(?P<delimiter>[^\s()\\]{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)
        | "(?:[^"\\\n]+|\\[^\n])*"?
        | '(?:[^'\\\n]+|\\[^\n])*'?
    )
"""
_TOKEN = re.compile(
    rf"""
      (?P<newline>\n\s*)
    | (?P<comment>{COMMENT})
    | (?P<string>{STRING})
    | (?P<number>\.?[0-9](?:[eEpP][+-]|'\w|[\w.])*)
    | (?P<name>[\w$]+)
    | (?P<symbol>\#\#|::|->|<<|>>|&&|\|\||\+\+|--|[<>=!]=|\S)
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str  # name, number, string (characters too) or symbol
    text: str
    line: int
    offset: int  # in the text after joining continued lines


@dataclass(frozen=True)
class Directive:
    """A preprocessor line, such as `#if` with the tokens of its condition."""

    name: str
    tokens: tuple[Token, ...]
    line: int


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None  # None for a macro that takes no parentheses
    body: tuple[Token, ...]
    line: int


def scan(text: str) -> Iterator[Token | Directive]:
    """The code's tokens and the directives between them. `text` has LF endings."""
    for tokens in _logical_lines(text):
        if tokens[0].text != "#":
            yield from tokens
        elif len(tokens) > 1:
            yield Directive(tokens[1].text, tuple(tokens[2:]), tokens[0].line)


def tokenize(text: str) -> list[Token]:
    return [token for tokens in _logical_lines(text) for token in tokens]


def lines_with_comment(text: str, word: str) -> set[int]:
    """The lines on which a comment holds `word`."""
    if word not in text:
        return set()
    comments = (match for match in _TOKEN.finditer(text) if match.lastgroup == "comment")
    pattern = re.compile(re.escape(word))
    lines: set[int] = set()
    line = 1
    counted_to = 0
    for comment in comments:
        for found in pattern.finditer(text, *comment.span()):
            line += text.count("\n", counted_to, found.start())
            counted_to = found.start()
            lines.add(line)
    return lines


def spell(tokens: tuple[Token, ...]) -> str:
    """The tokens as they were written, with one space for any gap or comment."""
    pieces = [tokens[0].text] if tokens else []
    for previous, token in pairwise(tokens):
        if not _are_adjacent(previous, token):
            pieces.append(" ")
        pieces.append(token.text)
    return "".join(pieces)


def macro_of(directive: Directive) -> Macro | None:
    """What a `#define` defines; None for any other directive, or a malformed one."""
    if directive.name != "define" or not directive.tokens:
        return None
    name, *rest = directive.tokens
    if not (rest and rest[0].text == "(" and _are_adjacent(name, rest[0])):
        return Macro(name.text, None, tuple(rest), directive.line)
    texts = [token.text for token in rest]
    if ")" not in texts:
        return None
    end = texts.index(")")
    parameters = tuple(filter(None, "".join(texts[1:end]).split(",")))
    return Macro(name.text, parameters, tuple(rest[end + 1 :]), directive.line)


def _are_adjacent(left: Token, right: Token) -> bool:
    return left.offset + len(left.text) == right.offset


def _logical_lines(text: str) -> Iterator[list[Token]]:
    pieces = _SPLICE.split(text)
    joined = "".join(pieces)
    splices = list(accumulate(map(len, pieces[:-1])))
    del pieces
    tokens: list[Token] = []
    newlines = 0
    counted_to = 0
    for match in _TOKEN.finditer(joined):
        kind = match.lastgroup or ""
        offset = match.start()
        if kind == "newline":
            if tokens:
                yield tokens
                tokens = []
        elif kind != "comment":
            newlines += joined.count("\n", counted_to, offset)
            counted_to = offset
            line = 1 + newlines + bisect_right(splices, offset)
            # Most tokens share their text and their line with others, which halves the memory.
            if tokens and tokens[-1].line == line:
                line = tokens[-1].line
            tokens.append(Token(kind, sys.intern(match[0]), line, offset))
    if tokens:
        yield tokens

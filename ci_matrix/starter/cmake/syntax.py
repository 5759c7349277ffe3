"""CMake's grammar: commands, their arguments, and the blocks that they form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<space>\s+)
    | (?P<comment>\#\[(?P<comment_level>=*)\[.*?(?:\](?P=comment_level)\]|\Z) | \#[^\n]*)
    | \[(?P<level>=*)\[\n?(?P<bracket>.*?)(?:\](?P=level)\]|\Z)
    | "(?P<quoted>[^"\\]*(?:\\.[^"\\]*)*)"
    | (?P<parenthesis>[()])
    | (?P<plain>(?:[^\s()\#"\\]|\\.)(?:\$\(\w*\)|[^\s()\#"\\]|\\.|"[^"\\\n()\#]*")*)
    """,
    re.VERBOSE | re.DOTALL,
)
_BLOCKS = ("if", "foreach", "while", "function", "macro", "block")
_DEEPEST_BLOCK = 50


class CMakeSyntaxError(Exception):
    pass


class Argument(NamedTuple):
    text: str
    kind: Literal["plain", "quoted", "bracket"]


@dataclass
class Command:
    name: str  # in lower case
    line: int
    arguments: list[Argument] = field(default_factory=list)
    body: list["Command"] = field(default_factory=list)
    alternatives: list["Command"] = field(default_factory=list)  # an `if`'s `elseif` and `else`


def parse(text: str) -> list[Command]:
    top: list[Command] = []
    blocks: list[Command] = []
    for command in _commands(text):
        if command.name.removeprefix("end") in _BLOCKS and command.name not in _BLOCKS:
            if not blocks or command.name != f"end{blocks.pop().name}":
                raise CMakeSyntaxError(f"line {command.line} has an {command.name}() that closes nothing")
        elif command.name in ("elseif", "else") and blocks:
            blocks[-1].alternatives.append(command)
        else:
            body = top
            if blocks:
                block = blocks[-1]
                branch = block.alternatives[-1] if block.alternatives else block
                body = branch.body
            body.append(command)
            if command.name in _BLOCKS:
                blocks.append(command)
        if len(blocks) > _DEEPEST_BLOCK:
            raise CMakeSyntaxError(f"line {command.line} is nested too deeply")
    if blocks:
        raise CMakeSyntaxError(f"the {blocks[-1].name}() of line {blocks[-1].line} is never closed")
    return top


def _commands(text: str) -> Iterator[Command]:
    tokens = _tokens(text)
    for line, name in tokens:
        opening = next(tokens, None)
        if not name.text.isidentifier() or not opening or opening[1] != ("(", "plain"):
            raise CMakeSyntaxError(f"line {line} is not a command")
        command = Command(name.text.lower(), line)
        depth = 1
        for _, argument in tokens:
            if argument.kind == "plain":
                depth += {"(": 1, ")": -1}.get(argument.text, 0)
            if depth == 0:
                break
            command.arguments.append(argument)
        if depth:
            raise CMakeSyntaxError(f"the parenthesis of line {line} is never closed")
        yield command


def _tokens(text: str) -> Iterator[tuple[int, Argument]]:
    position, line = 0, 1
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token:
            raise CMakeSyntaxError(f"the quotation of line {line} is never closed")
        if token["quoted"] is not None:
            yield line, Argument(token["quoted"], "quoted")
        elif token["bracket"] is not None:
            yield line, Argument(token["bracket"], "bracket")
        elif token["plain"] or token["parenthesis"]:
            yield line, Argument(token[0], "plain")
        line += token[0].count("\n")
        position = token.end()

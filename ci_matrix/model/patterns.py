"""GitHub's filter patterns for branches, tags and paths, which are not fnmatch's.

The bot matches patterns from a pull request's ruleset, so matching tracks a set of positions and
never backtracks.
"""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

from ci_matrix.errors import InputError

_TOKEN = re.compile(r"\\.|\*\*/|\*\*|\[[^]]*\]|.", re.DOTALL)
_CLASS = re.compile(r"(?:[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|[A-Za-z0-9])+")
_WILDCARDS = ("*", "**", "**/")


@dataclass(frozen=True)
class _Part:
    wildcard: str = ""
    characters: str = ""
    quantifier: str = ""


def matches(patterns: Sequence[str], name: str) -> bool:
    """The last pattern that fits the whole name decides; a leading `!` makes it exclude."""
    for pattern in reversed(patterns):
        if _fits(_parse(pattern), name):
            return not pattern.startswith("!")
    return False


def matches_any(patterns: Sequence[str], names: tuple[str, ...]) -> bool:
    """Whether `matches` holds for any name. Filters share most patterns, so each is tried only once."""
    matching: frozenset[str] = frozenset()
    for pattern in patterns:
        fitting = _fitting(_parse(pattern), names)
        matching = matching - fitting if pattern.startswith("!") else matching | fitting
    return bool(matching)


@lru_cache(maxsize=256)
def _fitting(parts: tuple[_Part, ...], names: tuple[str, ...]) -> frozenset[str]:
    # A plain search for the pattern's literal pieces rules out most names, at a hundredth of the cost.
    runs = groupby(parts, key=lambda part: len(part.characters) == 1 and not part.quantifier)
    candidates: Sequence[str] = names
    for is_literal, run in runs:
        if is_literal:
            piece = "".join(part.characters for part in run)
            candidates = [name for name in candidates if piece in name]
    return frozenset(name for name in candidates if _fits(parts, name))


def check_patterns(patterns: Sequence[str]) -> None:
    for pattern in patterns:
        _parse(pattern)
    if patterns and all(pattern.startswith("!") for pattern in patterns):
        raise InputError(f"{list(patterns)} only excludes, so nothing matches", hint="Put '**' first.")


def as_regex(pattern: str) -> str:
    """Translate a pattern to RE2's syntax. The caller must apply a leading `!`."""
    wildcards = {"*": "[^/]*", "**": ".*", "**/": "(.*/)?"}
    pieces = []
    for part in _parse(pattern):
        pieces.append(wildcards[part.wildcard] if part.wildcard else _one_of(part.characters))
        pieces.append(part.quantifier)
    return "".join(pieces)


def _one_of(characters: str) -> str:
    if len(characters) > 1:
        for run, short in (
            (string.ascii_lowercase, "a-z"),
            (string.ascii_uppercase, "A-Z"),
            (string.digits, "0-9"),
        ):
            characters = characters.replace(run, short)
        return f"[{characters}]"
    if characters.isalnum() or characters in "-_/" or not characters.isascii():
        return characters
    # CircleCI refuses hexadecimal escapes, and reads `<<` and backslashes before the pattern does.
    return f"\\{characters}" if characters in ".+" else f"\\{ord(characters):03o}"


@lru_cache(maxsize=4096)
def _parse(pattern: str) -> tuple[_Part, ...]:
    parts: list[_Part] = []
    for token in _TOKEN.findall(pattern.removeprefix("!")):
        if token in _WILDCARDS:
            parts.append(_Part(wildcard=token))
        elif token not in ("?", "+"):
            parts.append(_Part(characters=_characters(token, pattern)))
        elif parts and parts[-1].characters and not parts[-1].quantifier:
            parts[-1] = replace(parts[-1], quantifier=token)
        else:
            raise _bad(pattern, f"{token!r} applies to the character before it, and there is none")
    if not parts:
        raise _bad(pattern, "it is empty")
    return tuple(parts)


def _characters(token: str, pattern: str) -> str:
    if not token.startswith("["):
        return token[-1]
    inside = token[1:-1]
    ranges = re.findall(r"(.)(?:-(.))?", inside)
    has_falling_range = any(last and last < first for first, last in ranges)
    if not _CLASS.fullmatch(inside) or has_falling_range:
        raise _bad(pattern, "brackets must close, and take only letters, digits and rising ranges of them")
    characters = ""
    for first, last in ranges:
        codes = range(ord(first), ord(last or first) + 1)
        characters += "".join(map(chr, codes))
    return characters


def _bad(pattern: str, cause: str) -> InputError:
    return InputError(f"bad pattern {pattern!r}: {cause}", hint="A backslash makes a character literal.")


def _fits(parts: Sequence[_Part], name: str) -> bool:
    reached = {0}
    for part in parts:
        reached = _advance(part, name, reached)
        if not reached:
            return False
    return len(name) in reached


def _advance(part: _Part, name: str, starts: set[int]) -> set[int]:
    """Every position at which `part` can end, given those at which it can start."""
    if part.wildcard == "**/":
        positions = range(min(starts), len(name))
        return starts | {index + 1 for index in positions if name[index] == "/"}
    may_be_empty = bool(part.wildcard) or part.quantifier == "?"
    ends = set(starts) if may_be_empty else set()
    repeats = bool(part.wildcard) or part.quantifier == "+"
    candidates = range(min(starts), len(name)) if repeats else starts - {len(name)}
    for index in candidates:
        is_reached = index in starts or (repeats and index in ends)
        if is_reached and _takes(part, name[index]):
            ends.add(index + 1)
    return ends


def _takes(part: _Part, character: str) -> bool:
    if part.wildcard:
        return part.wildcard == "**" or character != "/"
    return character in part.characters

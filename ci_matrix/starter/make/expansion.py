"""GNU Make's variables and functions. No command is run: what one would print is unknown."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ci_matrix.starter.recipe import TOOLKIT, UNKNOWN
from ci_matrix.starter.tree import Tree, joined

_ENVIRONMENT = {
    "CC": "cc",
    "CXX": "g++",
    "MAKE": "make",
    "CI": "true",
    "CUDACXX": f"{TOOLKIT}/bin/nvcc",
    **dict.fromkeys(["CUDA_PATH", "CUDA_HOME", "CUDA_TOOLKIT_ROOT_DIR"], TOOLKIT),
}
_KNOWN_OUTPUT = {
    r"(which|command -v) nvcc( *2>.*)?": f"{TOOLKIT}/bin/nvcc",
    r"uname( -s)?( *2>.*)?": "Linux",
    r"uname -[mp]": "x86_64",
}
_MOST_REFERENCES = 500_000
_LONGEST_VALUE = 2**22


class TooComplexError(Exception):
    pass


class Variable(NamedTuple):
    text: str
    is_recursive: bool = False


class Expander:
    def __init__(self, tree: Tree, folder: Path, inherited: Mapping[str, str]) -> None:
        self._tree = tree
        self._folder = folder
        given = {**_ENVIRONMENT, "CURDIR": folder.as_posix(), "PWD": folder.as_posix(), **inherited}
        self.variables = {name: Variable(value) for name, value in given.items()}
        self.used: dict[str, None] = {}  # the variables that were read, with or without a value
        self.pkg_config_modules: set[str] = set()
        self.evaluated: list[str] = []  # the text of each $(eval), for the parser to take
        self.errors: list[str] = []
        self._references_left = _MOST_REFERENCES
        self._expanding: list[str] = []

    def value(self, name: str) -> str:
        self.used[name] = None
        variable = self.variables.get(name, Variable(UNKNOWN if UNKNOWN in name else ""))
        if not variable.is_recursive:
            return variable.text
        if name in self._expanding:
            return UNKNOWN
        self._expanding.append(name)
        try:
            return self.expand(variable.text)
        finally:
            self._expanding.pop()

    def expand(self, text: str) -> str:
        parts = []
        position = 0
        length = 0
        while (dollar := text.find("$", position)) >= 0:
            parts.append(text[position:dollar])
            opening = text[dollar + 1 : dollar + 2]
            if opening in ("(", "{"):
                position = _closing(text, dollar + 1) + 1
                parts.append(self._reference(text[dollar + 2 : position - 1]))
            else:
                position = dollar + 2
                parts.append("$" if opening == "$" else self.value(opening))
            self._references_left -= 1
            length += len(parts[-1])
            if self._references_left < 0 or length > _LONGEST_VALUE:
                raise TooComplexError
        return "".join([*parts, text[position:]])

    def expand_with(self, text: str, local: Mapping[str, str]) -> str:
        outer = {name: self.variables[name] for name in local if name in self.variables}
        self.variables |= {name: Variable(value) for name, value in local.items()}
        try:
            return self.expand(text)
        finally:
            for name in local:
                del self.variables[name]
            self.variables |= outer

    def _reference(self, inner: str) -> str:
        if call := re.match(r"([a-z-]+)[ \t]+", inner):
            try:
                return self._function(call[1], inner[call.end() :])
            except (IndexError, TypeError, ValueError):  # It has the wrong arguments.
                return UNKNOWN
        name, colon, substitution = self.expand(inner).partition(":")
        old, _, new = substitution.partition("=")
        if not colon:
            return self.value(name)
        prefix = "" if "%" in old else "%"
        return _patsubst(prefix + old, prefix + new, self.value(name))

    def _function(self, name: str, text: str) -> str:
        raw = list(split_outside_parentheses(text, ","))
        if name == "if":
            condition = self.expand(raw[0]).strip()
            branch = raw[1] if condition else "".join(raw[2:])
            return self.expand(branch)
        if name == "foreach":
            variable = raw[0].strip()
            words = self.expand(raw[1]).split()
            body = ",".join(raw[2:])
            return " ".join(self.expand_with(body, {variable: word}) for word in words)
        arguments = [self.expand(each) for each in raw]
        if name == "call":
            body = self.variables.get(arguments[0].strip(), Variable("")).text
            parameters = {str(index): each for index, each in enumerate(arguments)}
            return self.expand_with(body, parameters)
        if name in _TEXT_FUNCTIONS:
            return _TEXT_FUNCTIONS[name](*arguments)
        return self._with_effect(name, ",".join(arguments))

    def _with_effect(self, name: str, text: str) -> str:
        if name == "wildcard":
            return " ".join(found for pattern in text.split() for found in self.wildcard(pattern))
        if name == "shell":
            return self.shell(text.strip())
        if name in ("abspath", "realpath"):
            return " ".join(joined(self._folder, word).as_posix() for word in text.split())
        if name == "eval":
            self.evaluated.append(text)
        if name == "error":
            self.errors.append(text)
        return "" if name in ("eval", "error", "info", "warning") else UNKNOWN

    def wildcard(self, pattern: str) -> list[str]:
        """Outside the repository, only the toolkit is taken to exist."""
        if not joined(self._folder, pattern).is_relative_to(self._tree.root):
            return [pattern] if pattern.startswith((TOOLKIT, "/usr/local/cuda")) else []
        return self._tree.glob(self._folder, pattern)

    def shell(self, command: str) -> str:
        for pattern, output in _KNOWN_OUTPUT.items():
            if re.fullmatch(pattern, command):
                return output
        if modules := re.match(r"pkg-config((?: +[\w.+-]+)+)$", command):
            self.pkg_config_modules |= {word for word in modules[1].split() if word[0] != "-"}
        find = re.fullmatch(r"find +(\S+) +(?:-type f +)?-i?name +(\S+)(?: +-type f)?", command)
        if not find:
            return UNKNOWN
        start = find[1]
        folder = joined(self._folder, start)
        if not folder.is_relative_to(self._tree.root):
            return UNKNOWN
        pattern = find[2].strip("\\\"'")
        paths = []
        for name in self._tree.files(folder):
            if fnmatchcase(posixpath.basename(name), pattern):
                paths.append(posixpath.join(start, name))
        return " ".join(paths)


def _closing(text: str, start: int) -> int:
    depth = 0
    brackets = re.compile(r"[()]" if text[start] == "(" else r"[{}]")
    for bracket in brackets.finditer(text, start):
        depth += 1 if bracket[0] in "({" else -1
        if depth == 0:
            return bracket.start()
    return len(text)


def split_outside_parentheses(text: str, separator: str) -> Iterator[str]:
    depth, start = 0, 0
    for found in re.finditer(f"[(){{}}{separator}]", text):
        if found[0] != separator:
            depth += 1 if found[0] in "({" else -1
        elif depth == 0:
            yield text[start : found.start()]
            start = found.end()
    yield text[start:]


def stem_of(pattern: str, word: str) -> str | None:
    """What `%` stands for, if the word fits the pattern."""
    before, percent, after = pattern.partition("%")
    if not percent:
        return "" if pattern == word else None
    if not word.startswith(before):
        return None
    rest = word.removeprefix(before)
    return rest.removesuffix(after) if rest.endswith(after) else None


def _patsubst(old: str, new: str, text: str) -> str:
    pattern = old.strip()
    replacement = new.strip()
    words = []
    for word in text.split():
        stem = stem_of(pattern, word)
        words.append(word if stem is None else replacement.replace("%", stem, 1))
    return " ".join(words)


def _filter(patterns: str, text: str, keep: bool) -> str:
    wanted = patterns.split()
    kept = []
    for word in text.split():
        fits = any(stem_of(pattern, word) is not None for pattern in wanted)
        if fits == keep or UNKNOWN in word:
            kept.append(word)
    return " ".join(kept)


def _findstring(part: str, text: str) -> str:
    if part in text:
        return part
    return UNKNOWN if UNKNOWN in text else ""


def _each(change: Callable[[str], str], text: str) -> str:
    return " ".join(map(change, text.split()))


_TEXT_FUNCTIONS: dict[str, Callable[..., str]] = {
    "subst": lambda old, new, text: text.replace(old, new),
    "patsubst": _patsubst,
    "strip": lambda text: " ".join(text.split()),
    "findstring": _findstring,
    "filter": lambda patterns, text: _filter(patterns, text, keep=True),
    "filter-out": lambda patterns, text: _filter(patterns, text, keep=False),
    "sort": lambda text: " ".join(sorted(set(text.split()))),
    "word": lambda index, text: "".join(text.split()[int(index) - 1 : int(index)]),
    "firstword": lambda text: "".join(text.split()[:1]),
    "lastword": lambda text: "".join(text.split()[-1:]),
    "dir": lambda text: _each(lambda word: (posixpath.dirname(word) or ".") + "/", text),
    "notdir": lambda text: _each(posixpath.basename, text),
    "basename": lambda text: _each(lambda word: posixpath.splitext(word)[0], text),
    "addprefix": lambda prefix, text: _each(lambda word: prefix.strip() + word, text),
    "addsuffix": lambda suffix, text: _each(lambda word: word + suffix.strip(), text),
    "or": lambda *choices: next((choice for choice in choices if choice.strip()), ""),
}

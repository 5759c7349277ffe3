"""CMake's variables, of which some cannot be known without running programs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from ci_matrix.starter.cmake.syntax import Argument
from ci_matrix.starter.recipe import UNKNOWN

_LONGEST_VALUE = 2**20
_PART = re.compile(r"\\.|\$(?:ENV|CACHE)?\{|\}|[^\\$}]+|.", re.DOTALL)
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\\n": ""}


class _Tentative(str):
    """A value that was set in a branch which may not run. It is used, but decides no condition."""


class Variables:
    def __init__(self, cache: Mapping[str, str], environment: Mapping[str, str]) -> None:
        self.cache = dict(cache)
        self.environment = dict(environment)
        self.unknown_prefixes: tuple[str, ...] = ()  # of what find_package() may have set
        self.is_certain = True  # the command at hand is sure to run
        self._scopes: list[dict[str, str | None]] = [{}]

    def get(self, name: str) -> str | None:
        for scope in reversed(self._scopes):
            if name in scope:
                if scope[name] is not None:
                    return scope[name]
                break
        if name in self.cache:
            return self.cache[name]
        return UNKNOWN if UNKNOWN in name or name.upper().startswith(self.unknown_prefixes) else None

    def get_for_condition(self, name: str) -> str | None:
        value = self.get(name)
        return UNKNOWN if isinstance(value, _Tentative) else value

    def items(self, name: str) -> list[str]:
        value = self.get(name)
        return value.split(";") if value else []

    def set(self, name: str, value: str | None, *, in_parent: bool = False) -> None:
        has_parent = len(self._scopes) > 1
        scope = self._scopes[-2] if in_parent and has_parent else self._scopes[-1]
        scope[name] = self._stored(name, value)

    def set_cached(self, name: str, value: str, *, force: bool = False) -> None:
        if force or name not in self.cache:
            self.cache[name] = self._stored(name, value) or ""

    def _stored(self, name: str, value: str | None) -> str | None:
        if value is not None and len(value) > _LONGEST_VALUE:
            return UNKNOWN
        if self.is_certain or value == self.get_for_condition(name):
            return value
        return _Tentative(value or "")

    @contextmanager
    def scope(self) -> Iterator[None]:
        self._scopes.append({})
        try:
            yield
        finally:
            self._scopes.pop()

    def words(self, arguments: Iterable[Argument], *, for_condition: bool = False) -> list[Argument]:
        """The arguments with their references replaced, and unquoted lists split."""
        words: list[Argument] = []
        for text, kind in arguments:
            value = text if kind == "bracket" else self._expand(text, for_condition)
            if kind == "plain":
                words += (Argument(item, kind) for item in value.split(";") if item)
            else:
                words.append(Argument(value, kind))
        return words

    def _expand(self, text: str, for_condition: bool) -> str:
        if "$" not in text and "\\" not in text:
            return text
        look_up = self.get_for_condition if for_condition else self.get
        openings: list[str] = []
        texts = [""]
        for part in _PART.findall(text):
            if part[0] == "$" and part[-1] == "{":
                openings.append(part)
                texts.append("")
            elif part == "}" and openings:
                name = texts.pop()
                opening = openings.pop()
                value = self.environment.get(name) if opening == "$ENV{" else look_up(name)
                texts[-1] += value or ""
            elif part[0] == "\\":
                texts[-1] += _ESCAPES.get(part, part[1:])
            else:
                texts[-1] += part
            if len(texts[-1]) > _LONGEST_VALUE:
                return UNKNOWN
        return "".join(texts)

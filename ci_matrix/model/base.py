"""What every definition shares: it checks its fields, and remembers the line that made it."""

import dataclasses
import sys
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any, ClassVar

from ci_matrix.errors import InputError, suggest
from ci_matrix.model.fields import Converter

Origin = tuple[str, int]  # a file and a line


class Definition:
    _converters: ClassVar[Mapping[str, Converter]]
    origin: Origin

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        check_field_names(cls.__name__, keywords, cls._converters)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        self._set("origin", _caller())
        for name, convert in self._converters.items():
            try:
                self._set(name, convert(getattr(self, name)))
            except InputError as error:
                raise InputError(f"{type(self).__name__}'s {name} {error.message}", hint=error.hint) from None
        self._check()

    def _check(self) -> None:
        """Check the rules that span several fields."""

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def check_field_names(owner: str, given: Iterable[str], known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{owner} has no field {name!r}", hint=suggest(name, known))


def _caller() -> Origin:
    """The nearest frame that is neither ours nor one that dataclasses made."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith("ci_matrix.") and module not in (dataclasses.__name__, "copy"):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return "<unknown>", 0

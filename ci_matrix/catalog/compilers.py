"""Host compilers, as users spell them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ci_matrix.catalog.versions import Version, dotted, parse_version
from ci_matrix.errors import InputError, suggest

Family = Literal["gcc", "clang", "msvc"]

# What `cuda install` can fetch from conda-forge on Linux.
INSTALLABLE_GCC = range(7, 17)

_FIRST_TOOLSET_OF_YEAR = {2015: 0, 2017: 10, 2019: 20, 2022: 30, 2026: 50}
_FAMILIES: dict[str, Family] = {"gcc": "gcc", "g++": "gcc", "clang": "clang", "clang++": "clang"}
_SPELLING = re.compile(r"(gcc|g\+\+|clang\+\+|clang|msvc|vs)[-_ ]*([0-9]{1,4}(?:\.[0-9]{1,6}){0,3})?")
_SPELLINGS_HINT = "Compilers are spelt gcc-11, gcc-10.3, clang-14, vs2019, msvc-14.29 or msvc-19.29."


@dataclass(frozen=True)
class Compiler:
    """For MSVC, `version` is the toolset's, such as (14, 29), and is empty when only a year was given."""

    family: Family
    version: Version = ()
    year: int | None = None

    def __str__(self) -> str:
        if self.year:
            return f"vs{self.year}"
        return f"{self.family}-{dotted(self.version)}" if self.version else self.family

    @property
    def os(self) -> str:
        """The system on which nvcc can use it."""
        return "windows" if self.family == "msvc" else "linux"

    @property
    def msc_ver(self) -> int | None:
        """The value of `_MSC_VER`, for an MSVC toolset."""
        return 1900 + self.version[1] if self.family == "msvc" and self.version else None

    @property
    def visual_studio(self) -> int | None:
        """The year of the Visual Studio that introduced this toolset."""
        if self.family != "msvc" or not self.version:
            return self.year
        return max(year for year, first in _FIRST_TOOLSET_OF_YEAR.items() if first <= self.version[1])

    @property
    def installable(self) -> bool:
        return self.family == "gcc" and bool(self.version) and self.version[0] in INSTALLABLE_GCC

    def covers(self, found: "Compiler") -> bool:
        """Whether `found` will do when this is asked for: gcc-11 covers gcc-11.4, vs2019 msvc-14.29."""
        if self.year:
            return found.visual_studio == self.year
        leading = found.version[: len(self.version)]
        return found.family == self.family and leading == self.version


@lru_cache(maxsize=1024)
def parse_compiler(text: str) -> Compiler:
    spelling = _SPELLING.fullmatch(text.strip().lower())
    if not spelling:
        raise InputError(f"{text!r} is not a compiler", hint=_SPELLINGS_HINT)
    name, number = spelling.groups()
    if not number:
        raise InputError(f"the compiler {text!r} needs a version", hint=_SPELLINGS_HINT)
    version = parse_version(number)
    if name in _FAMILIES:
        if not 3 <= version[0] <= 99:
            raise InputError(f"there is no {name} {number}", hint=_SPELLINGS_HINT)
        return Compiler(_FAMILIES[name], version)
    if len(version) == 1 and version[0] in _FIRST_TOOLSET_OF_YEAR:
        return Compiler("msvc", year=version[0])
    if name == "vs":
        years = [f"vs{year}" for year in _FIRST_TOOLSET_OF_YEAR]
        raise InputError(f"{text!r} is not a Visual Studio that we know", hint=suggest(text, years))
    return Compiler("msvc", _toolset(text, version))


def _toolset(text: str, version: Version) -> Version:
    """Toolset 14.29, compiler 19.29 and `_MSC_VER` 1929 are one thing."""
    if len(version) == 1:
        version = divmod(version[0], 100)
    if version[0] not in (14, 19) or version[1] > 99:
        raise InputError(f"{text!r} is not an MSVC toolset", hint=_SPELLINGS_HINT)
    return (14, *version[1:])

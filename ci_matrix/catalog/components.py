"""Components: the one name that each has, and how every source, header and library spells it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ci_matrix.catalog.facts import Release
from ci_matrix.errors import InputError, suggest
from ci_matrix.system.text import numbers

COMPILER_COMPONENTS = ("nvcc", "cudart", "cccl")


@dataclass(frozen=True)
class Components:
    """The table in data/components.yml, as it applies to one release on one system."""

    release: Release
    os: str

    def resolve(self, names: Iterable[str]) -> tuple[str, ...]:
        """The compiler's own components, those named, and all that they need."""
        named = [self._canonical_name(name) for name in names]
        found = list(dict.fromkeys([*COMPILER_COMPONENTS, *named]))
        for name in found:  # The list grows as it is read.
            found += [needed for needed in self.entries(name, "needs") if needed not in found]
        return tuple(name for name in found if self.os not in _row(name).get("ignored", ()))

    def exists(self, name: str) -> bool:
        """Whether this release has the component on this system."""
        places = _row(name).get("only")
        return not places or any(self._all_hold(place.split()) for place in places)

    def entries(self, name: str, key: str) -> list[str]:
        """The values under one of a component's keys whose conditions hold."""
        values = []
        for entry in _row(name).get(key, ()):
            value, *conditions = entry.split()
            if self._all_hold(conditions):
                values.append(value)
        return values

    def gather(self, names: Iterable[str], key: str) -> list[str]:
        """The entries of several components, each once."""
        values = [value for name in names for value in self.entries(name, key)]
        return list(dict.fromkeys(values))

    def lacking(self, names: Iterable[str], source: str) -> list[str]:
        """Return the components that a source cannot supply."""
        return [name for name in names if source not in _row(name)]

    def _canonical_name(self, text: str) -> str:
        word = str(text).strip().lower().replace("_", "-")
        name: str = table()["aliases"].get(word, word)
        if name not in table()["components"]:
            raise InputError(f"{text!r} is not a CUDA component", hint=_hint_for_unknown(word))
        if not self.exists(name):
            places = " or ".join(_row(name)["only"])
            places = re.sub(r"linux|windows", r"on \g<0>", places).replace(">=", "from CUDA ")
            raise InputError(
                f"CUDA {self.release} on {self.os} has no {name}", hint=f"It exists only {places}."
            )
        return name

    def _all_hold(self, conditions: Iterable[str]) -> bool:
        return all(self._holds(condition) for condition in conditions)

    def _holds(self, condition: str) -> bool:
        if condition.startswith(">="):
            return self.release.number >= numbers(condition)
        if condition.startswith("<"):
            return self.release.number < numbers(condition)
        return condition == self.os


def check_components(names: Iterable[str], release: Release, os: str) -> None:
    """Refuse a name that is no component, or one that this release lacks on this system."""
    if names := list(names):
        Components(release, os).resolve(names)


def known_components(names: Iterable[str]) -> list[str]:
    """An install record may name a component that this version of the tool does not have."""
    return [name for name in names if name in table()["components"]]


def component_of(spelling: str) -> str | None:
    """The component behind a header, a library or a CMake target, such as `CUDA::cublasLt_static`."""
    owner = _owner_of(spelling)
    return owner if owner in table()["components"] else None


def advice_for(spelling: str) -> str | None:
    """How to get one of NVIDIA's libraries that is no component, such as TensorRT, by any spelling."""
    library = table()["separate"].get(_owner_of(spelling))
    if library is None:
        return None
    return (
        f"{library['title']} is not part of the toolkit, so ci-matrix does not install it. "
        f"Install it in a setup step, from {library['from']}, or use a container that has it."
    )


@lru_cache(maxsize=1)
def table() -> dict[str, Any]:
    import yaml  # It is slow to import, and most commands name no component.

    text = (Path(__file__).with_name("data") / "components.yml").read_bytes()
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return dict(yaml.load(text, Loader=loader))


def _row(name: str) -> dict[str, list[str]]:
    return dict(table()["components"][name])


def _owner_of(spelling: str) -> str | None:
    """The longest prefix wins, since cusparseLt is not cuSPARSE."""
    word = spelling.strip().lower().replace("\\", "/")
    word = re.sub(r"^(cuda::|-l|lib)", "", word)
    owners = _owners_by_prefix()
    matching = [prefix for prefix in owners if f"{word}/".startswith(prefix)]
    return owners[max(matching, key=len)] if matching else None


@lru_cache(maxsize=1)
def _owners_by_prefix() -> dict[str, str]:
    rows = table()["components"] | table()["separate"]
    owners = {}
    for name, row in rows.items():
        for prefix in row.get("prefixes", [name]):
            owners[prefix] = name
    return owners


def _hint_for_unknown(word: str) -> str:
    """People copy the names of apt, pip and redist packages."""
    bare = re.sub(r"^(nvidia-)?(cuda-|lib)?|(-dev)?(-cu\d+|-\d+[.-]\d+)?$", "", word)
    if advice := advice_for(bare):
        return advice
    names = table()["components"]
    by_archive = {}
    for name in names:
        for entry in _row(name).get("redist", ()):
            archive = entry.split()[0]
            by_archive[archive] = name
    aliases = table()["aliases"]
    guess = by_archive.get(word.replace("-", "_")) or aliases.get(bare, bare)
    return suggest(guess, names)
